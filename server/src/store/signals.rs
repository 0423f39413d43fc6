//! Notifies subscribers after a commit, so that nothing polls.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::watch;
use uuid::Uuid;

/// A kind of change, and the id of what changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Topic(pub &'static str, pub Uuid);

#[derive(Default)]
pub(super) struct Signals(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Signals {
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.0
            .lock()
            .expect("signals")
            .entry(topic)
            .or_insert_with(|| watch::Sender::new(()))
            .subscribe()
    }

    pub fn wake(&self, topics: impl IntoIterator<Item = Topic>) {
        let mut senders = self.0.lock().expect("signals");
        for topic in topics {
            if senders
                .get(&topic)
                .is_some_and(|sender| sender.send(()).is_err())
            {
                senders.remove(&topic);
            }
        }
    }
}
