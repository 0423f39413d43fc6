//! Runtime probes: launches that only test whether a runtime starts. This module has their limits,
//! and decides when a result can be reused.

use std::time::{Duration, Instant};

use crate::config::RuntimeConfig;

/// A launch whose id has this prefix is a probe, and is not reported to the server.
pub const PROBE_PREFIX: &str = "probe-";

/// How long a CLI may take to complete its handshake.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// A successful probe is reused for agents that start within this time.
const PROBE_VALIDITY: Duration = Duration::from_secs(60);

/// Held while a runtime is probed, so that agents that start together share one probe.
pub type LastProbe = tokio::sync::Mutex<Option<ProbeResult>>;

pub struct ProbeResult {
    pub runtime: RuntimeConfig,
    pub finished_at: Instant,
    pub outcome: Result<(), String>,
}

impl ProbeResult {
    /// Whether this result can be reused for an agent whose start was requested at `requested_at`.
    pub fn is_reusable_for(&self, runtime: &RuntimeConfig, requested_at: Instant) -> bool {
        self.runtime == *runtime
            && (self.finished_at > requested_at
                || (self.outcome.is_ok() && self.finished_at.elapsed() < PROBE_VALIDITY))
    }
}
