//! The `belay` binary: flags, the API client and the MCP bridge. It decides nothing that the server could.

#[macro_use]
mod output;

mod client;
mod commands;
mod local;
mod machine;
mod service;

use std::process::ExitCode;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::commands::{Cli, Usage};

fn main() -> ExitCode {
    // A supervisor forks and must stay small, so it comes before anything that starts a thread or builds a table.
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some("supervise") => return belay_supervisor::main(arguments),
        Some(belay_worker::workspaces::COMMAND) => return belay_worker::workspaces::main(arguments),
        _ => {}
    }

    let cli = Cli::parse();
    let mut runtime = match cli.is_daemon() {
        true => {
            allow_open_files();
            tokio::runtime::Builder::new_multi_thread()
        }
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let json = cli.json;
    let outcome = runtime.enable_all().build().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run());
        // A read of stdin cannot be canceled, and must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match error.downcast_ref::<belay_protocol::errors::Problem>() {
        Some(problem) if json => note!("{}", output::to_json(problem, false)),
        _ => note!("error: {error:#}"),
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// A server holds a file open for each worker and client, and a worker three for each agent. Linux starts a process
/// with room for 1,024, and macOS for 256.
fn allow_open_files() {
    const ENOUGH: u64 = 10_240;
    if let Ok((soft @ ..ENOUGH, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, hard.min(ENOUGH), hard)
    {
        note!("warning: the limit of {soft} open files stays, since it cannot be raised: {error}");
    }
}
