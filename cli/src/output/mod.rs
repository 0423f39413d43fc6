//! Writing to the terminal. Agents write much of the text that the CLI prints, so all output goes
//! through [`outln!`] or [`errln!`], which escape control characters.

mod escape;
mod layout;
mod time;

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};

pub use self::escape::{sanitize, to_json_line, to_json_pretty};
pub use self::layout::{TableRow, details, indent, join, or_empty, single_line, table};
pub use self::time::{local_time, time_ago};

/// Prints one sanitized line on stdout. Use it for a command's result.
macro_rules! outln {
    ($($format:tt)*) => { $crate::output::write_line(std::io::stdout(), &format!($($format)*)) };
}

/// Prints one sanitized line on stderr. Use it for progress, hints and errors.
macro_rules! errln {
    ($($format:tt)*) => { $crate::output::write_line(std::io::stderr(), &format!($($format)*)) };
}

pub fn write_line(mut writer: impl Write, text: &str) {
    let line = sanitize(text) + "\n";
    if writer.write_all(line.as_bytes()).is_err() {
        // The reader has closed the pipe, as `head` does.
        std::process::exit(1);
    }
}

/// Copies a response body to stdout. A terminal gets sanitized text, and a file or pipe gets the
/// exact bytes.
pub async fn print_response_body(mut response: reqwest::Response) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout();
    let is_terminal = stdout.is_terminal();
    while let Some(bytes) = response.chunk().await? {
        if is_terminal {
            stdout.write_all(sanitize(&String::from_utf8_lossy(&bytes)).as_bytes())?;
        } else {
            stdout.write_all(&bytes)?;
        }
    }
    Ok(stdout.flush()?)
}

/// Creates a progress bar on stderr. It is drawn only on a terminal, and is cleared when dropped.
pub fn progress_bar(label: &str, total_bytes: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total_bytes)
        .with_style(style)
        .with_message(single_line(label))
}
