//! Sends a lane's events to the server, and trims the part of the journal that the server has
//! stored.
//!
//! One report is in flight at a time, so the next one collects whatever arrives meanwhile. Each new
//! link starts again from the checkpoint, and skips the events that the server already has.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use belay_protocol::supervisor::{Trim, request::Action};
use belay_protocol::time::Time;
use belay_protocol::worker::{Report, RunEvent, worker_frame};
use belay_supervisor::journal::segment_number;
use prost::Message;

use super::checkpoint::Checkpoint;
use super::replay::{Replay, gap_event};
use super::state::Lane;
use super::{bridge_check, sanitize};
use crate::backoff::Backoff;
use crate::data_dir::Durability;
use crate::uplink::Uplink;

/// A report ends with the event that takes it past either limit. That keeps it within a frame, and
/// keeps it from occupying the server's writer for long.
const MAX_REPORT_BYTES: usize = 256 << 10;
const MAX_REPORT_EVENTS: usize = 250;
/// A server whose disk is nearly full holds reports that have output. After this long, such a report
/// gives up its permit, so that another lane can still report the end of a run.
const MAX_PERMIT_TIME: Duration = Duration::from_secs(10);

pub async fn run(lane: Arc<Lane>) {
    let mut links = lane.worker.uplink.subscribe();
    let mut backoff = Backoff::new();
    loop {
        let open = links.wait_for(|link| {
            link.as_ref()
                .is_some_and(|link| !link.closed.is_cancelled())
        });
        let Ok(Some(uplink)) = open.await.map(|link| link.clone()) else {
            return;
        };
        let journal = lane.wait_for_value(|state| state.journal.clone()).await;
        let reporter = Reporter {
            lane: &lane,
            uplink: &uplink,
            journal: &journal,
        };
        tokio::select! {
            biased;
            () = uplink.closed.cancelled() => {}
            () = lane.wait_until(|state| state.journal.as_ref() != Some(&journal)) => {}
            Err(error) = reporter.run() => {
                tracing::warn!(lane = lane.id, "cannot report to the server, and will retry: {error:#}");
                backoff.wait().await;
            }
        }
    }
}

struct Reporter<'a> {
    lane: &'a Lane,
    uplink: &'a Uplink,
    journal: &'a str,
}

impl Reporter<'_> {
    async fn run(&self) -> anyhow::Result<Infallible> {
        let journal = self.journal.to_owned();
        let mut replay = self
            .lane
            .with_files(move |folder| Replay::open(&folder, &journal))
            .await;
        let mut trimmed_to = 0;
        if self.stored_position() < replay.position {
            let payload = Some(gap_event(
                "The server has lost output that it had stored, and the worker no longer has it.",
            ));
            let run = replay.last_run.clone();
            let position = replay.position;
            self.send(vec![RunEvent {
                run,
                position,
                at: Time::now().millis(),
                payload,
            }])
            .await?;
        }
        loop {
            let from = replay.offset();
            let until = self
                .lane
                .wait_for_value(|state| (state.tailed_offset > from).then_some(state.tailed_offset))
                .await;
            let batch;
            (replay, batch) = replay
                .advance(until)
                .await
                .context("the journal cannot be read")?;
            ensure!(replay.offset() > from, "the journal is shorter than it was");
            self.send_all(batch.events).await?;
            // No task waits for this field, so do not notify.
            self.lane.state.send_if_modified(|state| {
                state.reported_offset = Some(replay.offset());
                false
            });
            if batch.checkpoint_due {
                self.save_and_trim(replay.checkpoint(), &mut trimmed_to)
                    .await;
            }
        }
    }

    fn stored_position(&self) -> u64 {
        self.lane.state.borrow().stored_through(self.journal)
    }

    async fn send_all(&self, events: Vec<RunEvent>) -> anyhow::Result<()> {
        let stored = self.stored_position();
        let mut report = Vec::new();
        let mut bytes = 0;
        for mut event in events.into_iter().filter(|event| event.position > stored) {
            let Some(mask) = self.lane.state.borrow().masks.get(&event.run).cloned() else {
                // The previous worker launched this run too late for the hello to list it, so
                // reconnect.
                self.uplink.closed.cancel();
                bail!("the credentials of the run {} are not known yet", event.run);
            };
            if let Some(payload) = &mut event.payload {
                bridge_check::check_turn(payload, || self.lane.scratch(&event.run)).await;
                sanitize::sanitize_event(&event.run, payload, &mask, self.uplink).await?;
            }
            bytes += event.encoded_len();
            report.push(event);
            if bytes >= MAX_REPORT_BYTES || report.len() >= MAX_REPORT_EVENTS {
                self.send(std::mem::take(&mut report)).await?;
                bytes = 0;
            }
        }
        self.send(report).await
    }

    /// Returns once the server has stored the events.
    async fn send(&self, events: Vec<RunEvent>) -> anyhow::Result<()> {
        let Some(through) = events.last().map(|event| event.position) else {
            return Ok(());
        };
        let permit = self.uplink.report_permits.acquire().await?;
        let report = Report {
            lane: self.lane.id.clone(),
            journal: self.journal.to_owned(),
            through,
            events,
        };
        self.uplink.send(worker_frame::Frame::Report(report)).await;
        let stored = || {
            self.lane
                .wait_until(move |state| state.stored_through(self.journal) >= through)
        };
        let _ = tokio::time::timeout(MAX_PERMIT_TIME, stored()).await;
        drop(permit);
        stored().await;
        Ok(())
    }

    /// Saves the checkpoint, and trims the journal before it. A failure only keeps more of the
    /// journal until the next checkpoint.
    async fn save_and_trim(&self, checkpoint: Checkpoint, trimmed_to: &mut u64) {
        let Checkpoint {
            offset, position, ..
        } = checkpoint;
        let should_trim = segment_number(offset) > segment_number(*trimmed_to).max(1);
        let durability = if should_trim {
            Durability::PowerCut
        } else {
            Durability::Crash
        };
        match self
            .lane
            .with_files(move |folder| checkpoint.save(&folder, durability))
            .await
        {
            Ok(()) => {}
            // The lane has retired.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return,
            Err(error) => {
                return tracing::warn!(lane = self.lane.id, "cannot save a checkpoint: {error}");
            }
        }
        self.lane.state.send_modify(|state| {
            for run in state.runs.extract_if(.., |run| run.ended_by(position)) {
                state.masks.remove(&run.id);
            }
        });
        if should_trim
            && self
                .lane
                .request_with_retry(Action::Trim(Trim { before: offset }))
                .await
                .is_ok()
        {
            *trimmed_to = offset;
        }
    }
}
