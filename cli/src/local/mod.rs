//! Access to this machine: the data folder, the current git checkout, the terminal, logs and
//! signals, and the all-in-one server and worker.

mod all_in_one;
mod data_dir;
mod files;
mod git_checkout;
mod logging;
mod terminal;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::all_in_one::AllInOne;
pub use self::data_dir::{DataDir, SERVER_LOCK, WORKER_LOCK};
pub use self::files::{read_json, write_private};
pub use self::git_checkout::GitCheckout;
pub use self::logging::{init_logging, log_format};
pub use self::terminal::{can_prompt, open_browser, prompt_secret};

/// Whether this process was started by an agent, as part of its run.
pub fn is_inside_run() -> bool {
    std::env::var_os(belay_protocol::supervisor::MARKER).is_some()
}

/// Returns a token that Ctrl-C or SIGTERM cancels. A second signal exits the process immediately,
/// which loses no data.
pub fn shutdown_signal() -> std::io::Result<CancellationToken> {
    let mut sigint = signal(SignalKind::interrupt())?;
    let mut sigterm = signal(SignalKind::terminate())?;
    let shutdown = CancellationToken::new();
    let token = shutdown.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = sigint.recv() => {}
                _ = sigterm.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(shutdown)
}
