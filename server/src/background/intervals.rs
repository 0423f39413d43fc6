//! Sleep times that the background loops share.

use std::time::Duration;

/// The longest that a loop sleeps before it reads the wall clock again. Sleeps use a monotonic
/// clock, which stops while the machine is suspended.
pub const MAX_SLEEP: Duration = Duration::from_secs(60);
/// How long a loop waits before it retries after an error.
pub const RETRY_DELAY: Duration = Duration::from_secs(2);
