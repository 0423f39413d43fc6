//! Room for large requests. Each caller has a little of their own, so that nobody fills the server's memory, and
//! nobody's slow requests hold up another's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use belay_protocol::limits::LARGE_REQUESTS;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

#[derive(Default)]
pub struct Rooms(Mutex<HashMap<Uuid, Weak<Semaphore>>>);

/// Held until the request is answered.
pub type Room = OwnedSemaphorePermit;

impl Rooms {
    /// Waits for the turn of a caller, or of a trigger.
    pub async fn enter(&self, caller: Uuid) -> Room {
        self.of(caller).acquire_owned().await.expect("it is never closed")
    }

    fn of(&self, caller: Uuid) -> Arc<Semaphore> {
        let mut rooms = self.0.lock().expect("rooms");
        rooms.get(&caller).and_then(Weak::upgrade).unwrap_or_else(|| {
            let room = Arc::new(Semaphore::new(LARGE_REQUESTS));
            rooms.retain(|_, room| room.strong_count() > 0);
            rooms.insert(caller, Arc::downgrade(&room));
            room
        })
    }
}
