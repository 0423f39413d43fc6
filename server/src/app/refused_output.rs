//! Remembers that the server had no room for a long line of output, which its worker sends again.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Longer than a worker's longest delay between two attempts.
const RECENT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct RefusedOutput(Mutex<Option<Instant>>);

impl RefusedOutput {
    pub fn record(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn is_recent(&self) -> bool {
        let refused_at = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        refused_at.is_some_and(|time| time.elapsed() < RECENT)
    }
}
