//! Exponential backoff between attempts. The delays have jitter, so that many workers do not
//! reconnect at once.

use std::time::{Duration, Instant};

const INITIAL_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);

pub struct Backoff {
    next_delay: Duration,
    attempt_started: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self {
            next_delay: INITIAL_DELAY,
            attempt_started: Instant::now(),
        }
    }

    /// Each delay is longer than the last, unless the attempt in between lasted for a while.
    pub async fn wait(&mut self) {
        if self.attempt_started.elapsed() > self.next_delay.max(Duration::from_secs(1)) {
            self.next_delay = INITIAL_DELAY;
        }
        tokio::time::sleep(self.next_delay.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.next_delay = MAX_DELAY.min(self.next_delay * 2);
        self.attempt_started = Instant::now();
    }
}
