//! Lets only one request at a time write to a resumable upload.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use belay_protocol::ids::TransferId;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

/// The newest request wins, because the one before it may be on a dead connection.
#[derive(Default)]
pub struct UploadLocks(Mutex<HashMap<TransferId, Entry>>);

/// The lock on a transfer, and the token that cancels the latest request for it.
type Entry = (Weak<tokio::sync::Mutex<()>>, CancellationToken);

impl UploadLocks {
    /// Cancels the previous request and waits for the lock. The returned token is canceled when a
    /// newer request arrives.
    pub async fn acquire(&self, id: TransferId) -> (OwnedMutexGuard<()>, CancellationToken) {
        let superseded = CancellationToken::new();
        let lock = {
            let mut entries = self.0.lock().expect("the lock is not poisoned");
            entries.retain(|_, (lock, _)| lock.strong_count() > 0);
            let lock = entries
                .get(&id)
                .and_then(|(lock, _)| lock.upgrade())
                .unwrap_or_default();
            if let Some((_, earlier)) =
                entries.insert(id, (Arc::downgrade(&lock), superseded.clone()))
            {
                earlier.cancel();
            }
            lock
        };
        (lock.lock_owned().await, superseded)
    }
}
