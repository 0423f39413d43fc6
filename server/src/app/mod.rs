//! What all requests, workers' streams and loops of one server share.

pub mod body_limiter;
pub mod upload_locks;

use std::sync::Arc;

use belay_protocol::disk::Space;
use belay_protocol::errors::Code;
use belay_protocol::events::EventRecord;
use belay_protocol::ids::{ConversationId, OrgId, RunId};
use belay_protocol::tokens::Fingerprint;
use tokio::sync::broadcast;

use self::body_limiter::Rooms;
use self::upload_locks::Turns;
use crate::blob_store::Blobs;
use crate::keys::Keys;
use crate::store::Store;
use crate::{Config, Error, Result};

/// A client that falls further behind than this skips transient events.
const TRANSIENT_BACKLOG: usize = 256;

pub struct App {
    pub config: Arc<Config>,
    pub store: Store,
    pub keys: Arc<Keys>,
    pub blobs: Blobs,
    pub turns: Turns,
    pub rooms: Rooms,
    pub transients: broadcast::Sender<Arc<Transient>>,
    /// Feeds read one at a time, so that no request or command for a worker queues behind a crowd of them.
    pub feed_turn: tokio::sync::Mutex<()>,
}

/// An event for those who are listening now, which is not stored.
pub struct Transient {
    pub org: OrgId,
    pub conversation: ConversationId,
    pub record: EventRecord,
}

impl App {
    pub fn new(config: Config, store: Store, keys: Keys, blobs: Blobs) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::new(config),
            store,
            keys: Arc::new(keys),
            blobs,
            turns: Turns::default(),
            rooms: Rooms::default(),
            transients: broadcast::Sender::new(TRANSIENT_BACKLOG),
            feed_turn: Default::default(),
        })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.keys.fingerprint
    }

    /// The run that a token was made for, whether or not that still lives.
    pub fn run_of_token(&self, token: &str) -> Option<RunId> {
        self.keys.run_of_token(token)
    }

    /// Refuses a file's bytes if they would eat into the reserve.
    pub fn must_have_room(&self, bytes: u64) -> Result<()> {
        let (space, setting) = (Space::of(&self.config.data_dir)?, self.config.min_free_mib);
        if space.has_room_for(bytes, setting) {
            return Ok(());
        }
        Err(Error::new(
            Code::StorageFull,
            format!(
                "The server's disk has no room for this file: {} MiB are free, and {} are kept in reserve.",
                space.free >> 20,
                space.reserve(setting) >> 20
            ),
        ))
    }
}
