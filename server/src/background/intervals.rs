//! How long a loop sleeps at most, and after it has failed.

use std::time::Duration;

/// A sleep is measured on a clock that stops while the machine does.
pub const LONGEST_SLEEP: Duration = Duration::from_secs(60);
pub const AFTER_FAILURE: Duration = Duration::from_secs(2);
