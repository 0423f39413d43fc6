//! Runs an agent's CLI in the task's sandbox, and ends the helper as the CLI ended.

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use belay_protocol::bridge::{NETWORK_FILE, PENDING_FILE};
use belay_protocol::supervisor::MARKER;
use belay_supervisor::Signals;
use nix::libc;

use super::{CliSpec, Isolation, start_error};
use crate::data_dir::{Durability, write_private};
use crate::environment::{self, Environment};
use crate::sandbox::cli_state::CliState;
use crate::sandbox::report::{Report, relay_stderr};
use crate::sandbox::{Mount, Policy, toolchains};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{Result, refused, required};

/// Starts the name of each variable of the helper that is meant for the CLI.
const CLI_VARIABLE_PREFIX: &str = "BELAY_CLI_";

/// Renames a confined CLI's variables, so that they pass through the helper and do not affect it.
pub fn pack_cli_env(env: impl IntoIterator<Item = (String, String)>) -> Environment {
    let rename = |(name, value)| (format!("{CLI_VARIABLE_PREFIX}{name}"), value);
    env.into_iter().map(rename).collect()
}

fn unpack_cli_env(cli: &CliSpec) -> Environment {
    let mut env = Environment::new();
    for (name, value) in std::env::vars() {
        match name.strip_prefix(CLI_VARIABLE_PREFIX) {
            Some(name)
                if environment::is_for_sandbox(name)
                    || cli.agent_variables.iter().any(|own| own == name) =>
            {
                env.insert(name.to_owned(), value);
            }
            None if name == MARKER => drop(env.insert(name, value)),
            _ => {}
        }
    }
    env
}

impl Isolation {
    /// Adds what the CLI needs to the policy.
    pub(super) fn add_cli(
        &self,
        context: &WorkspaceContext,
        cli: &CliSpec,
        state: &Path,
        policy: &mut Policy,
    ) -> Result<CliState> {
        let env = unpack_cli_env(cli);
        let home = policy.home.target.clone();
        let cli_state = CliState::prepare(
            cli.kind,
            &cli.command,
            env,
            &cli.agent_variables,
            &home,
            &state.join("cli"),
        )
        .map_err(start_error)?;
        for notice in &cli_state.notices {
            Report::Notice(notice.clone()).send();
        }

        // These are the runtime's own variables. An agent's could name any folder.
        toolchains::add(policy, &std::env::vars().collect());
        for file in cli.command.iter().map(Path::new) {
            if file.is_absolute() && file.is_file() {
                toolchains::add_program(policy, file);
            }
        }
        policy.mounts.extend([
            Mount::read_only(context.data_dir.bin_folder().join("belay")),
            Mount::read_only(&cli.skills),
            Mount::read_only(&self.scratch),
            Mount::writable(self.scratch.join(PENDING_FILE)),
        ]);
        policy.mounts.extend(cli_state.mounts.iter().cloned());
        for program in &cli_state.programs {
            toolchains::add_program(policy, program);
        }
        Ok(cli_state)
    }
}

/// Returns only if the CLI does not start. The variables that are set on `cli` are added to its
/// environment.
pub fn run_cli(
    context: &WorkspaceContext,
    isolation: &Isolation,
    cli: &mut Command,
) -> Result<Infallible> {
    let mut task = isolation.task_sandbox(context)?;
    let added: Vec<_> = cli
        .get_envs()
        .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
        .collect();
    cli.env_clear()
        .envs(&required(task.cli_state.as_ref())?.env)
        .envs(added);

    // Some CLIs pass no variables on to the bridge.
    let mut network = serde_json::json!({ "BELAY_MOVES": null });
    for (name, value) in task.egress.env() {
        network[name] = value.into();
    }
    let network_file = isolation.scratch.join(NETWORK_FILE);
    write_private(
        &network_file,
        network.to_string().as_bytes(),
        Durability::Crash,
    )?;

    // A stop signals the CLI too. Without its helper, the CLI would have no time to save its work.
    let _signals = Signals::install()?;
    let (stderr, stderr_writer) = io::pipe()?;
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let program = cli.get_program().display().to_string();
    let child = task
        .sandbox
        .spawn(cli, [stdin.as_fd(), stdout.as_fd(), stderr_writer.as_fd()])
        .map_err(|error| refused(format!("Cannot start {program} in the sandbox: {error:#}")))?;
    drop(stderr_writer);
    isolation.git.take();
    let relay = std::thread::spawn(move || relay_stderr(stderr));

    let status = child.wait();
    let usage = task.sandbox.measure();
    let limit = task.sandbox.describe_limit(&usage);
    drop(task);
    isolation.finish();
    if cfg!(target_os = "linux") {
        // Elsewhere a descendant may outlive the sandbox's first process, and hold the pipe open.
        let _ = relay.join();
    }
    if let Some(limit) = limit {
        Report::LimitReached(format!("The run {limit}.")).send();
    }
    exit_as(status)
}

pub fn exit_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
        // SAFETY: the default action involves no code of this process.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
