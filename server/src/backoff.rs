//! Waits that grow.

use std::time::Duration;

/// `first`, doubled so many times, and at most `longest`.
pub fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(longest)
}
