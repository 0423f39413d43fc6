//! `belay supervise FOLDER`: holds one child at a time, with its journal and its descendants, and
//! outlives the worker that started it. It knows no CLI's format, no network and no async runtime.
//!
//! The folder holds `lock`, `socket`, `journal/` and `supervisor.log`. The lock, never a process id,
//! says whether a supervisor lives. Workers use [`connect`], [`build`] and [`journal::Reader`].

mod child;
mod daemon;
pub mod journal;
mod options;
mod processes;
mod serve;
mod signals;
mod socket;
mod sweep;

use std::ffi::OsString;
use std::process::ExitCode;

pub use options::SWEEP_VARIABLE;
use options::{Options, USAGE};
pub use serve::build;
pub use socket::connect;

/// Takes the arguments after `supervise`, and returns once a detached supervisor is listening.
///
/// It forks, so call it before any thread starts.
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let Some(options) = Options::parse(&args.into_iter().collect::<Vec<_>>()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    daemon::detach(|ready| {
        let supervisor = serve::Supervisor::open(&options)?;
        ready.announce()?;
        supervisor.serve()
    })
    .unwrap_or_else(|error| {
        eprintln!("cannot supervise {}: {error}", options.folder.display());
        ExitCode::FAILURE
    })
}
