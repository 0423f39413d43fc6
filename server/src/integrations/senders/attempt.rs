//! How long one attempt may take, and how it can fail.

use std::time::Duration;

/// For one whole attempt.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

pub struct Failure {
    pub error: String,
    /// Trying again would not help.
    pub for_good: bool,
}

impl Failure {
    pub fn for_good(error: impl Into<String>) -> Self {
        Self { error: error.into(), for_good: true }
    }

    pub(super) fn passing(error: impl Into<String>) -> Self {
        Self { error: error.into(), for_good: false }
    }
}
