//! Whose turn it is to write a transfer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use belay_protocol::ids::TransferId;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

/// One request at a time writes a transfer. The newest wins, since the one before it may be a dead connection.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<TransferId, Turn>>);

/// The lock on a transfer, and how to oust the last to ask for it.
type Turn = (Weak<tokio::sync::Mutex<()>>, CancellationToken);

impl Turns {
    pub async fn take(&self, id: TransferId) -> (OwnedMutexGuard<()>, CancellationToken) {
        let ousted = CancellationToken::new();
        let lock = {
            let mut turns = self.0.lock().expect("turns");
            turns.retain(|_, (lock, _)| lock.strong_count() > 0);
            let lock = turns.get(&id).and_then(|(lock, _)| lock.upgrade()).unwrap_or_default();
            if let Some((_, earlier)) = turns.insert(id, (Arc::downgrade(&lock), ousted.clone())) {
                earlier.cancel();
            }
            lock
        };
        (lock.lock_owned().await, ousted)
    }
}
