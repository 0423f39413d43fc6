//! Watches the wall clock, so that a jump is handled at once, and stores a reading every minute, so
//! that the next start can tell whether the clock was set back meanwhile.

use std::sync::Arc;
use std::time::Duration;

use crate::app::App;
use crate::services::clock_jumps::{self, TOLERANCE};
use crate::store::{self, Tx, WritePriority};

const INTERVAL: Duration = Duration::from_secs(1);
const STORE_INTERVAL: Duration = Duration::from_mins(1);

pub async fn run(app: Arc<App>) {
    let mut previous = store::now();
    let mut stored_at = previous;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let now = store::now();
        let was_set_back = previous.since(now) > TOLERANCE;
        if was_set_back || now.since(stored_at) >= STORE_INTERVAL {
            let reconcile = move |tx: &Tx| {
                clock_jumps::reconcile(tx)?;
                // The stored reading is too old to show a small jump.
                if was_set_back {
                    clock_jumps::handle_jump_back(tx, Duration::ZERO)?;
                }
                Ok(())
            };
            if let Err(error) = app.store.write(WritePriority::Command, reconcile).await {
                tracing::debug!("cannot store a reading of the clock: {error:#}");
                continue;
            }
            stored_at = now;
        }
        previous = now;
    }
}
