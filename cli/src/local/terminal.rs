//! Interaction with the person who runs the command: prompts and the browser.

use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::{Result, ensure};

use crate::error::UsageError;

/// Prompts for a value without echoing it. If stdin is not a terminal, reads its next line.
pub fn prompt_secret(label: &str) -> Result<String> {
    let value = if std::io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Enter your {label} (input is hidden): "))?
    } else {
        std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .unwrap_or_default()
    };
    ensure!(
        !value.trim().is_empty(),
        UsageError::new(format!("No {label} was given. Type it, or pipe it in."))
    );
    Ok(value)
}

/// Whether this process can ask a question on the terminal. A background process cannot, because
/// reading from the terminal would stop it.
pub fn can_prompt() -> bool {
    // SAFETY: `tcgetpgrp` only queries the descriptor, and returns -1 if it is not a terminal.
    let foreground_group = unsafe { nix::libc::tcgetpgrp(nix::libc::STDIN_FILENO) };
    foreground_group == nix::unistd::getpgrp().as_raw() && std::io::stderr().is_terminal()
}

/// Tries to open a URL in the browser, if the command runs in a terminal on a desktop.
pub fn open_browser(url: &str) {
    if !std::io::stdout().is_terminal() {
        return;
    }
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let opener = if cfg!(target_os = "macos") {
        "open"
    } else if has_display {
        "xdg-open"
    } else {
        return;
    };
    // Callers also print the link, so a failure is ignored. The separate process group keeps
    // Ctrl-C from closing the browser.
    let _ = tokio::process::Command::new(opener)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
}
