//! `belay supervise FOLDER`: runs one child process at a time, journals its input and output, and
//! cleans up its descendants. It outlives the worker that started it, and uses no CLI-specific
//! format, no network and no async runtime.
//!
//! The folder contains `lock`, `socket`, `journal/` and `supervisor.log`. The lock, never a process
//! id, shows whether a supervisor is alive. Workers use [`connect`], [`build_id`] and
//! [`journal::Reader`].

mod child;
mod daemon;
pub mod journal;
mod options;
pub mod processes;
mod resources;
mod serve;
mod signals;
mod socket;
mod sweep;

use std::ffi::OsString;
use std::process::ExitCode;

pub use options::SWEEP_VARIABLE;
use options::{Options, USAGE};
pub use resources::resources_of_children;
pub use serve::build_id;
pub use signals::Signals;
pub use socket::connect;
pub use sweep::kill_descendants;

/// Takes the arguments after `supervise`, and returns once a detached supervisor is listening.
///
/// This function forks, so call it before any thread starts.
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let Some(options) = Options::parse(&args.into_iter().collect::<Vec<_>>()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    daemon::detach(|ready| {
        let supervisor = serve::Supervisor::open(&options)?;
        ready.send()?;
        supervisor.serve()
    })
    .unwrap_or_else(|error| {
        eprintln!("cannot supervise {}: {error}", options.folder.display());
        ExitCode::FAILURE
    })
}
