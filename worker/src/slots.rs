//! Limits how many launches run at once. The server applies the same limit, but the machine's owner
//! does not have to trust it to.

use std::collections::HashSet;

use tokio::sync::watch;

pub struct Slots(watch::Sender<SlotUsage>);

struct SlotUsage {
    limit: usize,
    /// The ids of the launches that hold a slot, so that holding or releasing twice is harmless.
    held: HashSet<String>,
}

impl Slots {
    pub fn new(limit: u32) -> Self {
        Self(watch::Sender::new(SlotUsage {
            limit: limit as usize,
            held: HashSet::new(),
        }))
    }

    pub fn set_limit(&self, limit: u32) {
        self.0.send_modify(|usage| usage.limit = limit as usize);
    }

    /// Waits for a free slot.
    pub async fn acquire(&self, launch: &str) {
        let mut changes = self.0.subscribe();
        loop {
            let mut acquired = false;
            self.0.send_if_modified(|usage| {
                acquired = usage.held.contains(launch) || usage.held.len() < usage.limit;
                acquired && usage.held.insert(launch.to_owned())
            });
            if acquired {
                return;
            }
            let _ = changes.changed().await;
        }
    }

    /// Counts a launch that is running already, whatever the limit.
    pub fn hold(&self, launch: &str) {
        self.0
            .send_if_modified(|usage| usage.held.insert(launch.to_owned()));
    }

    pub fn release(&self, launch: &str) {
        self.0.send_if_modified(|usage| usage.held.remove(launch));
    }
}
