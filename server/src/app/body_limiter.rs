//! Limits how many large request bodies each caller can have in memory. The limit is per caller, so
//! that one caller's slow requests do not delay another's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use belay_protocol::limits::MAX_LARGE_REQUESTS;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

#[derive(Default)]
pub struct BodyLimiter(Mutex<HashMap<Uuid, Weak<Semaphore>>>);

/// Held until the request is answered.
pub type BodyPermit = OwnedSemaphorePermit;

impl BodyLimiter {
    /// Waits for a permit. `caller` is the id of an actor or a trigger.
    pub async fn acquire(&self, caller: Uuid) -> BodyPermit {
        self.semaphore_for(caller)
            .acquire_owned()
            .await
            .expect("the semaphore is never closed")
    }

    fn semaphore_for(&self, caller: Uuid) -> Arc<Semaphore> {
        let mut semaphores = self.0.lock().expect("the lock is not poisoned");
        if let Some(semaphore) = semaphores.get(&caller).and_then(Weak::upgrade) {
            return semaphore;
        }
        semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(MAX_LARGE_REQUESTS));
        semaphores.insert(caller, Arc::downgrade(&semaphore));
        semaphore
    }
}
