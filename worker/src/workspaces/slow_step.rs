//! Names a step that takes long, so that people can see what a silent job or checkout waits for.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::outcome::report_status;

const SLOW_AFTER: Duration = Duration::from_secs(5);

/// Runs `step`, and reports "Waiting for `subject`." if it has not returned after a few seconds.
pub fn report_if_slow<T>(subject: &str, step: impl FnOnce() -> T) -> T {
    let (finished, wait) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if wait.recv_timeout(SLOW_AFTER) == Err(RecvTimeoutError::Timeout) {
                report_status(format!("Waiting for {subject}."));
            }
        });
        // Dropping it, also in a panic, ends the thread.
        let _finished = finished;
        step()
    })
}
