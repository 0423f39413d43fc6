//! The metrics that this process records as it works. `api::core::metrics` adds those that come
//! from the database, and serves both.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{LazyLock, Mutex};

use belay_protocol::ids::WorkerId;
use belay_protocol::worker::NodeStats;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

pub type Labels = Vec<(&'static str, String)>;

type OperationLabel = [(&'static str, &'static str); 1];

pub struct Metrics {
    pub dispatch: Histogram,
    pub dispatch_repairs: Counter,
    pub writer_queue: Gauge,
    pub writer_transactions: Histogram,
    pub writes: Family<OperationLabel, Counter>,
    pub write_steps: Family<OperationLabel, Counter>,
    pub write_seconds: Family<OperationLabel, Counter<f64, AtomicU64>>,
    pub slow_writes: Counter,
    pub read_timeouts: Counter,
    pub requests: Family<Labels, Counter>,
    pub request_time: Histogram,
    /// The latest statistics from each worker.
    pub node_stats: Mutex<HashMap<WorkerId, NodeStats>>,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    // From a quarter of a millisecond to half a minute.
    let seconds = || Histogram::new(exponential_buckets(0.000_25, 2.0, 18));
    Metrics {
        dispatch: seconds(),
        dispatch_repairs: Counter::default(),
        writer_queue: Gauge::default(),
        writer_transactions: seconds(),
        writes: Family::default(),
        write_steps: Family::default(),
        write_seconds: Family::default(),
        slow_writes: Counter::default(),
        read_timeouts: Counter::default(),
        requests: Family::default(),
        request_time: seconds(),
        node_stats: Mutex::default(),
    }
});

/// Counts one write as waiting for the writer, until it is dropped.
pub struct Queued(());

impl Queued {
    pub fn count() -> Self {
        METRICS.writer_queue.inc();
        Self(())
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        METRICS.writer_queue.dec();
    }
}
