//! The reports of one stream that wait for space on the server's disk.
//!
//! A held report is not acknowledged, so its worker keeps that journal and sends no more of it. The
//! stream stays open, and carries commands, acks and the reports that have no output.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::Report;
use belay_protocol::worker::worker_frame::Frame;

use super::reports::is_activity;
use crate::db::workers::journals;
use crate::services::runs::output_limits::Producer;
use crate::store::{Db, Store};
use crate::{Error, Result};

/// A worker has one report in flight for each lane. With more than this, its stream is closed.
const MAX_HELD_REPORTS: usize = 1024;

#[derive(Default)]
pub struct HeldReports(Mutex<Vec<Report>>);

impl HeldReports {
    fn lock(&self) -> MutexGuard<'_, Vec<Report>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    /// Removes all reports, for another attempt.
    pub fn take(&self) -> VecDeque<Frame> {
        self.lock().drain(..).map(Frame::Report).collect()
    }

    /// Keeps the reports that cannot be applied now, and returns the other frames.
    pub async fn hold_back(
        &self,
        store: &Store,
        worker: WorkerId,
        is_disk_low: bool,
        frames: Vec<Frame>,
    ) -> Result<Vec<Frame>> {
        let mut ready = Vec::with_capacity(frames.len());
        for frame in frames {
            let Frame::Report(report) = frame else {
                ready.push(frame);
                continue;
            };
            let follows_held_report = self.has_journal(&report.journal);
            let (must_wait, report) = if is_disk_low && !follows_held_report {
                let decide = move |db: &Db| Ok((needs_space(db, worker, &report)?, report));
                store.read(decide).await?
            } else {
                (follows_held_report, report)
            };
            if must_wait {
                self.push(report)?;
            } else {
                ready.push(Frame::Report(report));
            }
        }
        Ok(ready)
    }

    fn has_journal(&self, journal: &str) -> bool {
        self.lock().iter().any(|held| held.journal == journal)
    }

    fn push(&self, report: Report) -> Result<()> {
        let mut held = self.lock();
        if held.len() >= MAX_HELD_REPORTS {
            return Err(Error::new(
                Code::StorageFull,
                "The server's disk is nearly full, so it takes no output.",
            ));
        }
        held.push(report);
        Ok(())
    }
}

/// Whether a report has new output that must be stored.
fn needs_space(db: &Db, worker: WorkerId, report: &Report) -> Result<bool> {
    let cursor = journals::get_cursor(db, worker, &report.journal)?;
    let mut ids: Vec<&str> = report
        .events
        .iter()
        .filter(|event| event.position > cursor && is_activity(event))
        .map(|event| event.run.as_str())
        .collect();
    ids.dedup();
    for id in ids {
        if let Ok(id) = id.parse()
            && let Some(producer) = Producer::find(db, id)?
            && producer.waits_for_space(db)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
