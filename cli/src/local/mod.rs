//! Belay on this machine: its data folder, the checkout that a command runs in, its log and its signals.

mod checkout;
mod data_dir;

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

pub use self::checkout::{Checkout, repo_argument};
pub use self::data_dir::{DataDir, inside_run, read_json, write_private};

/// Sends the log to stderr, filtered by `BELAY_LOG` or else by `default`, in the form that `BELAY_LOG_FORMAT` names.
pub fn start_logging(default: &str) {
    let filter = EnvFilter::try_from_env("BELAY_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // A log on a full disk must not stop the program that writes it.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    let format = log_format();
    match format.as_str() {
        "json" => log.json().flatten_event(true).with_span_list(false).init(),
        _ => log.with_ansi(colours).init(),
    }
    if !matches!(format.as_str(), "" | "text" | "json") {
        tracing::warn!("BELAY_LOG_FORMAT is `{format}`, which is neither `text` nor `json`, so the log is text");
    }
}

pub fn log_format() -> String {
    std::env::var("BELAY_LOG_FORMAT").unwrap_or_default().to_lowercase()
}

/// Is canceled by Ctrl-C or SIGTERM. A second one exits at once, which loses nothing.
pub fn on_interrupt() -> std::io::Result<CancellationToken> {
    let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let interrupted = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(interrupted)
}

/// Tries to show a page, if a person sits at this machine.
pub fn open_browser(url: &str) {
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_screen.then_some("xdg-open") };
    let Some(opener) = opener.filter(|_| std::io::stdout().is_terminal()) else { return };
    let null = std::process::Stdio::null;
    // The link is printed too, so a failure needs no word. Its own group keeps Ctrl-C from closing the browser.
    let _ = tokio::process::Command::new(opener)
        .arg(url)
        .stdin(null())
        .stdout(null())
        .stderr(null())
        .process_group(0)
        .spawn();
}
