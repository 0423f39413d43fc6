//! The `belay` binary: the command line, the API client and the MCP bridge. Decisions that the
//! server can make are left to the server.
//!
//! Each command has a module of the same name in [`commands`]. Flags that several commands share
//! are in [`args`], and text that several commands print is in [`render`].

#[macro_use]
mod output;

mod activity_log;
mod args;
mod checkout_project;
mod client;
mod commands;
mod context;
mod error;
mod help;
mod local;
mod render;
mod service;

use std::process::ExitCode;

use belay_protocol::errors::Problem;
use clap::FromArgMatches;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::commands::Cli;
use crate::error::UsageError;

const USAGE_EXIT_CODE: u8 = 2;

/// The open-file limit that a server or worker asks for. A server holds one file open for each
/// worker and client, and a worker holds three for each agent. The default limit is 1,024 on Linux
/// and 256 on macOS.
const OPEN_FILE_LIMIT: u64 = 10_240;

fn main() -> ExitCode {
    // A supervisor forks and must use little memory, so the internal commands run before any
    // thread starts and before the argument parser is built.
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some("supervise") => return belay_supervisor::main(arguments),
        Some(belay_worker::sandbox::COMMAND) => return belay_worker::sandbox::main(arguments),
        Some(belay_worker::workspaces::COMMAND | belay_worker::workspaces::CONFINED_COMMAND) => {
            return belay_worker::workspaces::main(arguments);
        }
        Some(belay_worker::workspaces::tunnel_helper::COMMAND) => {
            return belay_worker::workspaces::tunnel_helper::main();
        }
        _ => {}
    }

    let mut matches = help::root_command().get_matches();
    let cli = Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let json = cli.json;
    let Err(error) = run(cli) else {
        return ExitCode::SUCCESS;
    };

    match error.downcast_ref::<Problem>() {
        Some(problem) if json => errln!("{}", output::to_json_line(problem)),
        _ => errln!("error: {error:#}"),
    }
    if error.is::<UsageError>() {
        ExitCode::from(USAGE_EXIT_CODE)
    } else {
        ExitCode::FAILURE
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let mut builder = if cli.is_daemon() {
        raise_open_file_limit();
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(cli.run());
    // A read from stdin cannot be canceled, and must not keep the process alive.
    runtime.shutdown_background();
    result
}

fn raise_open_file_limit() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else {
        return;
    };
    if soft < OPEN_FILE_LIMIT
        && let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, hard.min(OPEN_FILE_LIMIT), hard)
    {
        errln!("warning: cannot raise the limit of {soft} open files: {error}");
    }
}
