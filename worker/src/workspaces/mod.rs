//! Git workspaces: a mirror for each repository, a working copy for each folder, and the jobs that
//! run in them.
//!
//! The mirror is trusted: it holds the connection to the repository, and every decision about what
//! is published is made from its objects. A working copy is a repository of its own, in which an
//! agent can write anything. Its commits cross to the mirror as data.
//!
//! This code runs in the *workspace helper*, `belay workspace SPEC_FILE [CLI…]`, and not in the
//! worker. The helper runs under a supervisor, so it outlives the worker and is stopped with all
//! its descendants. For a run, it creates the checkout and then replaces itself with the agent's
//! CLI. Every step can be interrupted and repeated.
//!
//! If the work is confined, the helper stays outside the sandbox, and starts everything that touches
//! the folder inside it: see `isolation`. It then waits for the CLI, to serve its proxy.
//! It also waits for a read-only run that is not confined, to discard whatever that has changed.
//!
//! # Formats
//!
//! - The spec file is a `HelperSpec` in JSON. Its `work` is a protobuf message, as an array of
//!   bytes: a `Workspace` if a CLI follows on the command line, and otherwise a `Job`. It is empty for
//!   a CLI without a repository, and the helper then prints nothing.
//! - Stdout has one `HelperMessage` in JSON on each line. The final result is a protobuf
//!   `JobResult` in hex.
//!
//! The protobuf messages are the server's own, passed through unchanged. Journals store the output,
//! and a helper can outlive an upgrade of its worker, so neither format may change.

mod attachments;
mod context;
mod failure;
mod git;
mod guidance;
mod isolation;
mod jobs;
mod mirror;
mod outcome;
mod plain_folder;
mod process;
mod script;
mod slow_step;
#[cfg(test)]
mod tests;
pub mod tunnel_helper;
mod working_copy;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use belay_protocol::mask::SecretMask;
use belay_protocol::worker::{Credentials, Job, JobResult, Workspace};
use prost::Message;
use serde::{Deserialize, Serialize};

pub use self::attachments::exclude_attachment;
pub(crate) use self::context::remove_path;
use self::context::{HelperConfig, WorkspaceContext};
pub(crate) use self::isolation::{CliSpec, GRANTED_HOSTS_FILE, IsolationSpec, pack_cli_env};
use self::isolation::{Isolation, Place};
use self::outcome::{JobError, Result, emit, refused, report_status, required};
pub(crate) use self::plain_folder::prepare_plain_folder;
use self::working_copy::WorkingCopy;
use crate::adapters::{HelperInvocation, HelperMessage};
use crate::config::Config;
use crate::data_dir::{DataDir, create_private_folder, private_scratch};
use crate::environment::{self, Environment};
use crate::sandbox::report::Report;
use crate::saved_state;
use crate::worker_state::WorkerState;

/// The subcommand of `belay` that runs the helper.
pub const COMMAND: &str = "workspace";
/// The same, for confined work. If the binary has been replaced by one that knows no sandbox, it
/// refuses this name, where it would ignore a field of the spec.
pub const CONFINED_COMMAND: &str = "confined-workspace";

/// The variable that carries the environment for git and the project's commands, which differs from
/// the agent's.
const ENV_VARIABLE: &str = "BELAY_WORKSPACE_ENV";
/// The variable that carries the secrets that a job must neither publish nor print.
const SECRETS_VARIABLE: &str = "BELAY_WORKSPACE_SECRETS";

/// The contents of the spec file. It holds no credential.
#[derive(Serialize, Deserialize)]
struct HelperSpec {
    data_dir: PathBuf,
    folder: String,
    /// An encoded `Job`, or a `Workspace` if a CLI follows the spec file on the command line.
    work: Vec<u8>,
    /// From the worker's last valid configuration. Absent in a spec of version 1.
    config: Option<HelperConfig>,
    isolation: Option<IsolationSpec>,
    #[serde(default)]
    tracks_setup: bool,
    /// The folder goes back to its earlier state when the CLI ends.
    #[serde(default)]
    discard_changes: bool,
}

/// Describes how to start the helper. `work` is as in the spec file.
pub(crate) fn helper_invocation(
    worker: &WorkerState,
    folder: &str,
    scratch: &Path,
    work: Vec<u8>,
    isolation: Option<IsolationSpec>,
    tracks_setup: bool,
    discard_changes: bool,
) -> HelperInvocation {
    let WorkerState {
        belay, data_dir, ..
    } = worker;
    let config = &worker.catalog.borrow().config;
    let spec = HelperSpec {
        data_dir: data_dir.path().to_owned(),
        folder: folder.to_owned(),
        work,
        config: Some(config.into()),
        isolation,
        tracks_setup,
        discard_changes,
    };
    // A repository's URL may have a password, so a sandbox must not see the spec.
    let (command, folder) = match spec.isolation {
        Some(_) => (CONFINED_COMMAND, private_scratch(scratch)),
        None => (COMMAND, scratch.to_owned()),
    };
    let path = folder.join("workspace.json");
    let env = serde_json::to_string(&environment::for_workspace_helper(config))
        .expect("a map of strings is valid JSON");
    HelperInvocation {
        argv: vec![
            belay.display().to_string(),
            command.to_owned(),
            path.display().to_string(),
        ],
        variable: (ENV_VARIABLE.to_owned(), env),
        file: (path, saved_state::encode(&spec)),
    }
}

/// The environment that gives a job's helper the job's secrets.
pub(crate) fn secrets_env(credentials: &Credentials) -> Environment {
    let json = serde_json::json!(credentials.secrets).to_string();
    Environment::from([(SECRETS_VARIABLE.to_owned(), json)])
}

/// Takes the arguments after [`COMMAND`].
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let spec_file = PathBuf::from(arguments.next().unwrap_or_default());
    let (Ok(json), Some(scratch)) = (std::fs::read(&spec_file), spec_file.parent()) else {
        eprintln!("`belay {COMMAND}` is started by a worker, with the path of a spec file.");
        return ExitCode::from(2);
    };
    let spec: HelperSpec = match saved_state::decode(&json) {
        Ok(spec) => spec,
        Err(error) => {
            eprintln!("`belay {COMMAND}` cannot read its spec file: {error}");
            return ExitCode::from(2);
        }
    };
    // Both of a launch's scratch folders have its id as their stem.
    let scratch = &scratch.with_extension("");
    let result = execute(&spec, scratch, arguments.collect()).unwrap_or_else(JobResult::from);
    if spec.work.is_empty() {
        Report::NotStarted(result.detail).send();
        return ExitCode::FAILURE;
    }
    emit(HelperMessage::Result(hex::encode(result.encode_to_vec())));
    ExitCode::SUCCESS
}

fn execute(spec: &HelperSpec, scratch: &Path, cli: Vec<OsString>) -> Result<JobResult> {
    let context = load_context(spec, scratch)?;
    let mut result = with_repair(&context, || match cli.split_first() {
        Some((program, arguments)) if spec.work.is_empty() => {
            let mut cli = Command::new(program);
            cli.args(arguments).current_dir(context.folder());
            if spec.discard_changes {
                plain_folder::back_up(&context)?;
                run_cli_and_discard(&mut cli, || Ok(plain_folder::restore(&context)?));
            }
            start_cli(&context, &mut cli)
        }
        Some((program, arguments)) => {
            let workspace = required(Workspace::decode(&*spec.work).ok())?;
            check_out_and_exec(
                &context,
                &workspace,
                scratch,
                Command::new(program).args(arguments),
                spec,
            )
        }
        None => jobs::run(&context, required(Job::decode(&*spec.work).ok())?),
    })
    .unwrap_or_else(JobResult::from);
    if let Some(isolation) = &context.isolation {
        isolation.finish();
    }
    context.secrets.apply(&mut result.detail);
    Ok(result)
}

/// If git fails for no known reason, looks for damage. Runs `work` again if it repaired any.
fn with_repair(
    context: &WorkspaceContext,
    work: impl Fn() -> Result<JobResult>,
) -> Result<JobResult> {
    let error = match work() {
        Err(error @ JobError::Unexplained(_)) => error,
        result => return result,
    };
    let repaired_mirror = mirror::repair_used_mirrors(context)?;
    let repaired_folder = working_copy::repair(context)?;
    if !repaired_mirror && !repaired_folder {
        return Err(error);
    }
    report_status("Trying again after the repair.");
    work()
}

fn load_context(spec: &HelperSpec, scratch: &Path) -> Result<WorkspaceContext> {
    let config_error =
        |error: anyhow::Error| refused(format!("The worker's configuration is invalid: {error:#}"));
    let data_dir = DataDir::new(&spec.data_dir).map_err(config_error)?;
    let config = match &spec.config {
        Some(config) => config.clone(),
        None => (&Config::load(&data_dir.config_file()).map_err(config_error)?).into(),
    };
    let mut env = required(read_json_variable(ENV_VARIABLE))?;
    // If the supervisor dies, the next one uses this marker to find what was left running.
    let marker = belay_protocol::supervisor::MARKER;
    if let Ok(run) = std::env::var(marker) {
        env.insert(marker.to_owned(), run);
    }
    let credentials = Credentials {
        secrets: read_json_variable(SECRETS_VARIABLE).unwrap_or_default(),
        ..Credentials::default()
    };
    if spec.isolation.is_some() {
        // It marks the folder as confined, before anything runs there.
        create_private_folder(&data_dir.sandbox_folder(&spec.folder))?;
    }
    Ok(WorkspaceContext {
        config,
        isolation: spec
            .isolation
            .clone()
            .map(|spec| Isolation::new(spec, scratch)),
        secrets: SecretMask::new(&credentials),
        tracks_setup: spec.tracks_setup,
        ..WorkspaceContext::new(data_dir, &spec.folder, env)
    })
}

fn read_json_variable(name: &str) -> Option<Environment> {
    serde_json::from_str(&std::env::var(name).ok()?).ok()
}

/// Prepares the folder, and starts the CLI. Returns only if that fails.
fn check_out_and_exec(
    context: &WorkspaceContext,
    workspace: &Workspace,
    scratch: &Path,
    cli: &mut Command,
    spec: &HelperSpec,
) -> Result<JobResult> {
    let mut copy = WorkingCopy::open(context, workspace)?;
    if spec.discard_changes
        || context
            .isolation
            .as_ref()
            .is_some_and(Isolation::is_read_only)
    {
        copy.prepare_for_reading(workspace)?;
    } else {
        copy.prepare_for_run(workspace)?;
    }
    let directory = context.subfolder(&workspace.directory)?;
    let guidance = guidance::hand_over(context, &copy.git, &workspace.directory, scratch)?;

    cli.current_dir(&directory)
        .envs(guidance.env)
        .env_remove(ENV_VARIABLE)
        .env(script::PORT_VARIABLE, copy.record.port.to_string())
        .envs(copy.git.fallback_identity_env());
    // A sandbox that does not start is reported as the folder's failure, and not as the CLI's.
    context.sandbox(Place::TaskSandbox)?;
    emit(HelperMessage::Ready {
        fetched: copy.mirror.has_fetched(),
        branch: copy.record.branch.clone(),
        base: copy.record.base.clone(),
        instructions: guidance.instructions,
        replaces_own_files: guidance.replaces_own_files,
        forbidden_commands: guidance.forbidden_commands,
    });
    if spec.discard_changes {
        run_cli_and_discard(cli, || copy.restore());
    }
    start_cli(context, cli)
}

/// Ends this process as the CLI ended. If it is killed first, the folder's next use discards.
fn run_cli_and_discard(cli: &mut Command, discard: impl FnOnce() -> Result<()>) -> ! {
    // A stop signals the CLI too, so this process only has to outlast it.
    let _signals = belay_supervisor::Signals::install();
    let status = cli.env_remove(ENV_VARIABLE).status();
    if let Err(error) = discard() {
        eprintln!("cannot discard the run's changes: {}", error.message());
    }
    match status {
        Ok(status) => isolation::exit_as(status),
        Err(error) => eprintln!("cannot start {}: {error}", cli.get_program().display()),
    }
    std::process::exit(127)
}

/// This process ends when the CLI does.
fn start_cli(context: &WorkspaceContext, cli: &mut Command) -> ! {
    match &context.isolation {
        Some(isolation) => {
            let Err(error) = isolation::run_cli(context, isolation, cli);
            isolation.finish();
            Report::NotStarted(error.message().to_owned()).send();
        }
        None => eprintln!(
            "cannot start {}: {}",
            cli.get_program().to_owned().display(),
            cli.exec()
        ),
    }
    std::process::exit(127)
}
