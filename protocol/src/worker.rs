//! The control channel between the server and a worker. `proto/worker.proto` documents it.

use std::time::Duration;

/// Raised only by a change that an older peer cannot ignore.
pub const PROTOCOL: u32 = 1;

/// Each side sends a frame at least this often.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(8);

/// Each side gives a stream up after this long without a frame.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(25);

pub use generated::*;

#[allow(clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/belay.worker.rs"));
}
