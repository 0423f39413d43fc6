//! The time limit and the error type of one delivery attempt.

use std::time::Duration;

/// Covers the whole attempt, including name resolution.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct SendError {
    pub message: String,
    /// A retry would fail too.
    pub permanent: bool,
}

impl SendError {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            permanent: true,
        }
    }

    pub fn temporary(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            permanent: false,
        }
    }
}
