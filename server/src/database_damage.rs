//! Remembers that the database is damaged. Only a restore repairs it, and that needs a restart, so
//! this never resets.

use std::sync::OnceLock;

static CAUSE: OnceLock<String> = OnceLock::new();

pub fn record(cause: String) {
    let _ = CAUSE.set(cause);
}

/// The first sign of damage, if there has been one.
pub fn get() -> Option<&'static str> {
    CAUSE.get().map(String::as_str)
}
