//! Log setup for the commands that run a server or a worker.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// Sends logs to stderr. `BELAY_LOG` overrides `default_filter`, and `BELAY_LOG_FORMAT` selects
/// text or JSON.
pub fn init_logging(default_filter: &str) {
    let filter =
        EnvFilter::try_from_env("BELAY_LOG").unwrap_or_else(|_| EnvFilter::new(default_filter));
    let use_color = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // Failing to write a log, for example on a full disk, must not stop the program.
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let format = log_format();
    if format == "json" {
        subscriber
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .init();
    } else {
        subscriber.with_ansi(use_color).init();
    }
    if !matches!(format.as_str(), "" | "text" | "json") {
        tracing::warn!("BELAY_LOG_FORMAT is `{format}`, but must be `text` or `json`; using text");
    }
}

pub fn log_format() -> String {
    std::env::var("BELAY_LOG_FORMAT")
        .unwrap_or_default()
        .to_lowercase()
}
