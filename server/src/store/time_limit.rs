//! Interrupts a read that takes too long, so that slow reads cannot occupy every connection.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use belay_protocol::errors::Code;
use rusqlite::InterruptHandle;
use tokio::task::JoinHandle;

use super::Db;
use crate::metrics::METRICS;
use crate::{Error, Result};

const MAX_READ_TIME: Duration = Duration::from_secs(10);
/// SQLite ignores an interrupt that comes just before a statement starts, so it is repeated.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(100);

/// The limit holds even if the caller has stopped waiting for the read.
pub(super) struct TimeLimit {
    /// `None` once the read has ended, because the connection may then serve another.
    handle: Arc<Mutex<Option<InterruptHandle>>>,
    interrupted: Arc<AtomicBool>,
    timer: JoinHandle<()>,
}

impl TimeLimit {
    pub fn start(db: &Db) -> Self {
        let handle = Arc::new(Mutex::new(Some(db.connection.get_interrupt_handle())));
        let interrupted = db.interrupted.clone();
        let timer = tokio::spawn(interrupt_when_due(handle.clone(), interrupted.clone()));
        Self {
            handle,
            interrupted,
            timer,
        }
    }

    /// Fails if the read was interrupted.
    pub fn finish(self) -> Result<()> {
        self.handle.lock().expect("time limit").take();
        if !self.interrupted.load(Ordering::Relaxed) {
            return Ok(());
        }
        METRICS.read_timeouts.inc();
        Err(Error::new(
            Code::Unavailable,
            format!(
                "The read took longer than the limit of {} seconds, and was stopped. \
                 Narrow its filters, or try again.",
                MAX_READ_TIME.as_secs()
            ),
        ))
    }
}

impl Drop for TimeLimit {
    fn drop(&mut self) {
        self.timer.abort();
    }
}

async fn interrupt_when_due(
    handle: Arc<Mutex<Option<InterruptHandle>>>,
    interrupted: Arc<AtomicBool>,
) {
    tokio::time::sleep(MAX_READ_TIME).await;
    loop {
        if let Some(handle) = &*handle.lock().expect("time limit") {
            interrupted.store(true, Ordering::Relaxed);
            handle.interrupt();
        }
        tokio::time::sleep(INTERRUPT_INTERVAL).await;
    }
}
