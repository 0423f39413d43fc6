//! The sandbox: from a command and a policy to a confined process.
//!
//! The workspace helper starts a sandbox under the supervisor, so a worker's restart does not
//! disturb it. The sandbox's first process is `belay sandbox init`, which starts every other one
//! when the helper asks. So a set-up's services, a check and a CLI can share one loopback and one
//! limit. The sandbox has no network of its own. The helper serves a few of its loopback ports, with
//! the proxy in [`egress`].
//!
//! This module knows nothing of git or of tasks. `workspaces::isolation` decides what each sandbox
//! contains.

mod bubblewrap;
mod cgroup;
pub(crate) mod cli_state;
mod config;
pub(crate) mod control;
pub(crate) mod denial;
pub(crate) mod egress;
mod handle;
pub(crate) mod home;
mod init;
mod java;
mod limits;
mod policy;
pub(crate) mod ports;
pub(crate) mod report;
mod seatbelt;
pub(crate) mod self_test;
pub(crate) mod terminal;
pub(crate) mod toolchains;

use std::ffi::OsString;
use std::process::ExitCode;

pub(crate) use self::config::{Mode, SandboxConfig};
pub(crate) use self::handle::{ConfinedChild, Sandbox};
pub(crate) use self::policy::{Mount, Policy};

/// The subcommand of `belay` that runs inside a sandbox.
pub const COMMAND: &str = "sandbox";

/// Takes the arguments after [`COMMAND`].
pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.collect();
    let result = match arguments.split_first() {
        Some((action, [])) if action == init::ACTION => init::run(),
        Some((action, [])) if action == init::UNCONFINED_ACTION => init::run_unconfined(),
        Some((action, targets)) if action == self_test::ACTION => self_test::probe(targets),
        _ => Err(anyhow::anyhow!("`belay {COMMAND}` is started by a worker")),
    };
    if let Err(error) = result {
        eprintln!("{error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
