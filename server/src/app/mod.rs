//! The state that one server's requests, worker streams and background loops share.

pub mod body_limiter;
pub mod connected_machines;
pub mod refused_output;
pub mod tunnel_dialer;
pub mod tunnel_sessions;
pub mod upload_locks;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use belay_protocol::disk::DiskSpace;
use belay_protocol::errors::Code;
use belay_protocol::events::EventRecord;
use belay_protocol::ids::{ConversationId, OrgId, RunId};
use belay_protocol::tokens::Fingerprint;
use tokio::sync::broadcast;

use self::body_limiter::BodyLimiter;
use self::connected_machines::ConnectedMachines;
use self::refused_output::RefusedOutput;
use self::tunnel_dialer::TunnelDialer;
use self::tunnel_sessions::TunnelSessions;
use self::upload_locks::UploadLocks;
use crate::blob_store::Blobs;
use crate::keys::Keys;
use crate::services::runs::output_limits::OutputLimits;
use crate::store::Store;
use crate::{Config, Error, Result};

/// A client that falls further behind than this skips transient events.
const TRANSIENT_BACKLOG: usize = 256;

pub struct App {
    pub config: Arc<Config>,
    pub store: Store,
    pub keys: Arc<Keys>,
    pub blobs: Blobs,
    pub upload_locks: UploadLocks,
    pub body_limiter: BodyLimiter,
    pub connected_machines: ConnectedMachines,
    pub refused_output: RefusedOutput,
    pub tunnel_dialer: TunnelDialer,
    pub tunnel_sessions: TunnelSessions,
    /// How many blobs are known to be damaged or missing.
    pub damaged_blobs: AtomicUsize,
    pub transients: broadcast::Sender<Arc<Transient>>,
    /// Event streams read one at a time, so that many of them cannot take all read connections from
    /// requests and worker links.
    pub feed_turn: tokio::sync::Mutex<()>,
}

/// An event that goes to the clients connected now, and is not stored.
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
            upload_locks: UploadLocks::default(),
            body_limiter: BodyLimiter::default(),
            connected_machines: ConnectedMachines::default(),
            refused_output: RefusedOutput::default(),
            tunnel_dialer: TunnelDialer::default(),
            tunnel_sessions: TunnelSessions::default(),
            damaged_blobs: AtomicUsize::default(),
            transients: broadcast::Sender::new(TRANSIENT_BACKLOG),
            feed_turn: Default::default(),
        })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.keys.fingerprint
    }

    /// The run that a token was made for, even if that run has ended.
    pub fn run_of_token(&self, token: &str) -> Option<RunId> {
        self.keys.run_of_token(token)
    }

    /// Measures the disk now, because output can use up the reserve between two passes of the disk
    /// monitor.
    pub fn output_limits(&self) -> OutputLimits {
        let space = DiskSpace::measure(&self.config.data_dir);
        OutputLimits {
            max_mib: self.config.max_run_output_mib.get(),
            is_disk_low: space.is_ok_and(|space| space.is_low(self.config.min_free_mib, false)),
        }
    }

    /// Fails if storing `bytes` would use part of the disk reserve.
    pub fn require_disk_space(&self, bytes: u64) -> Result<()> {
        let space = DiskSpace::measure(&self.config.data_dir)?;
        let setting = self.config.min_free_mib;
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
