//! What is known of probes, the launches that only show whether a runtime really starts.

use std::time::{Duration, Instant};

use crate::config::RuntimeConfig;

/// A launch whose id begins so is a probe, of which the server hears nothing.
pub const PROBE_PREFIX: &str = "probe-";

/// How long a CLI may take over its handshake.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// A passed probe also speaks for the agents that start within this time.
const PROBE_VALIDITY: Duration = Duration::from_secs(60);

/// Held while a runtime is probed, so that agents that start together share one probe.
pub type LastProbe = tokio::sync::Mutex<Option<Probed>>;

pub struct Probed {
    pub runtime: RuntimeConfig,
    pub at: Instant,
    pub outcome: Result<(), String>,
}

impl Probed {
    /// Whether it answers for an agent whose start was `asked` for then.
    pub fn speaks_for(&self, runtime: &RuntimeConfig, asked: Instant) -> bool {
        self.runtime == *runtime && (self.at > asked || self.outcome.is_ok() && self.at.elapsed() < PROBE_VALIDITY)
    }
}
