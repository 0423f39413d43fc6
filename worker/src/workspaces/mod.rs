//! Git workspaces: a mirror for each repository, a worktree for each folder, and the jobs that run
//! in them.
//!
//! This code runs in the *workspace helper*, `belay workspace SPEC_FILE [CLI…]`, and not in the
//! worker. The helper runs under a supervisor, so it outlives the worker and is stopped with all
//! its descendants. For a run, it creates the checkout and then replaces itself with the agent's
//! CLI. Every step can be interrupted and repeated.
//!
//! # Formats
//!
//! - The spec file is a `HelperSpec` in JSON. Its `work` is a protobuf message, as an array of
//!   bytes: a `Workspace` if a CLI follows on the command line, and otherwise a `Job`.
//! - Stdout has one `HelperMessage` in JSON on each line. The final result is a protobuf
//!   `JobResult` in hex.
//!
//! The protobuf messages are the server's own, passed through unchanged. Journals store the output,
//! and a helper can outlive an upgrade of its worker, so neither format may change.

mod context;
mod git;
mod jobs;
mod mirror;
mod outcome;
mod process;
mod record;
#[cfg(test)]
mod tests;
mod worktree;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use belay_protocol::worker::{Job, JobResult, Workspace};
use prost::Message;
use serde::{Deserialize, Serialize};

use self::context::WorkspaceContext;
use self::outcome::{JobError, Result, emit, refused, required};
use self::worktree::Worktree;
use crate::adapters::{HelperInvocation, HelperMessage, read_checkout_instructions};
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::environment::{self, Environment};
use crate::saved_state;
use crate::worker_state::WorkerState;

/// The subcommand of `belay` that runs the helper.
pub const COMMAND: &str = "workspace";

/// The variable that carries the environment for git and the project's commands, which differs from
/// the agent's.
const ENV_VARIABLE: &str = "BELAY_WORKSPACE_ENV";

/// The contents of the spec file. It holds no credential.
#[derive(Serialize, Deserialize)]
struct HelperSpec {
    data_dir: PathBuf,
    folder: String,
    /// An encoded `Job`, or a `Workspace` if a CLI follows the spec file on the command line.
    work: Vec<u8>,
}

/// Describes how to start the helper. `work` is a `Job`, or a `Workspace` if the caller appends a
/// CLI's arguments.
pub(crate) fn helper_invocation(
    worker: &WorkerState,
    folder: &str,
    scratch: &Path,
    work: &impl Message,
) -> HelperInvocation {
    let WorkerState {
        belay, data_dir, ..
    } = worker;
    let config = &worker.catalog.borrow().config;
    let spec = HelperSpec {
        data_dir: data_dir.path().to_owned(),
        folder: folder.to_owned(),
        work: work.encode_to_vec(),
    };
    let path = scratch.join("workspace.json");
    let env = serde_json::to_string(&environment::for_machine(config))
        .expect("a map of strings is valid JSON");
    HelperInvocation {
        argv: vec![
            belay.display().to_string(),
            COMMAND.to_owned(),
            path.display().to_string(),
        ],
        variable: (ENV_VARIABLE.to_owned(), env),
        file: (path, saved_state::encode(&spec)),
    }
}

/// Takes the arguments after [`COMMAND`].
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let Some(json) = arguments.next().and_then(|path| std::fs::read(path).ok()) else {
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
    let result = execute(&spec, arguments).unwrap_or_else(|JobError(result)| *result);
    emit(HelperMessage::Result(hex::encode(result.encode_to_vec())));
    ExitCode::SUCCESS
}

fn execute(
    spec: &HelperSpec,
    mut cli_arguments: impl Iterator<Item = OsString>,
) -> Result<JobResult> {
    let context = load_context(spec)?;
    match cli_arguments.next() {
        Some(program) => {
            let workspace = required(Workspace::decode(&*spec.work).ok())?;
            check_out_and_exec(
                &context,
                &workspace,
                Command::new(program).args(cli_arguments),
            )
        }
        None => jobs::run(&context, required(Job::decode(&*spec.work).ok())?),
    }
}

fn load_context(spec: &HelperSpec) -> Result<WorkspaceContext> {
    let config_error =
        |error: anyhow::Error| refused(format!("The worker's configuration is invalid: {error:#}"));
    let data_dir = DataDir::new(&spec.data_dir).map_err(config_error)?;
    let mut env: Environment = required(
        std::env::var(ENV_VARIABLE)
            .ok()
            .and_then(|env| serde_json::from_str(&env).ok()),
    )?;
    // If the supervisor dies, the next one uses this marker to find what was left running.
    let marker = belay_protocol::supervisor::MARKER;
    if let Ok(run) = std::env::var(marker) {
        env.insert(marker.to_owned(), run);
    }
    Ok(WorkspaceContext {
        config: Config::load(&data_dir.config_file()).map_err(config_error)?,
        data_dir,
        env,
        folder_name: spec.folder.clone(),
    })
}

/// Creates the checkout, and replaces this process with the CLI. Returns only if the checkout
/// fails.
fn check_out_and_exec(
    context: &WorkspaceContext,
    workspace: &Workspace,
    cli: &mut Command,
) -> Result<JobResult> {
    let mut worktree = Worktree::open(context, workspace)?;
    worktree.update(workspace)?;
    worktree.set_up(workspace)?;

    let folder = context.folder();
    cli.current_dir(&folder)
        .env_remove(ENV_VARIABLE)
        .envs(worktree.git.fallback_identity_env());
    // Hold stdout until `exec`, so that no leftover output of the set-up command follows the
    // `Ready` line.
    let _stdout = std::io::stdout().lock();
    emit(HelperMessage::Ready {
        branch: worktree.record.branch,
        base: worktree.record.base,
        instructions: read_checkout_instructions(&folder),
    });
    eprintln!(
        "cannot start {}: {}",
        cli.get_program().to_owned().display(),
        cli.exec()
    );
    std::process::exit(127)
}
