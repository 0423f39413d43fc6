//! Sends a lane's events to the server, and lets go of the journal that the server has stored.
//!
//! One report is in flight at a time, so the next one grows with whatever arrives meanwhile. Each link
//! starts again from the checkpoint, and passes over what the server already has.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use belay_protocol::supervisor::{Trim, request::Action};
use belay_protocol::time::Time;
use belay_protocol::worker::{Report, RunEvent, up};
use belay_supervisor::journal::segment_of;
use prost::Message;

use super::checkpoint::Checkpoint;
use super::outgoing;
use super::replay::{Replay, gap};
use super::state::Lane;
use crate::backoff::Backoff;
use crate::home::Durability;
use crate::uplink::Uplink;

/// A report ends with the event that takes it past either of these, which keeps it within a frame, and keeps
/// the server's writer from being held for long.
const REPORT_BYTES: usize = 256 << 10;
const REPORT_EVENTS: usize = 250;

pub async fn report(lane: Arc<Lane>) {
    let mut links = lane.machine.uplink.subscribe();
    let mut backoff = Backoff::new();
    loop {
        let open = links.wait_for(|link| link.as_ref().is_some_and(|link| !link.closed.is_cancelled()));
        let Ok(Some(uplink)) = open.await.map(|link| link.clone()) else { return };
        let journal = lane.until(|state| state.journal.clone()).await;
        let reporter = Reporter { lane: &lane, uplink: &uplink, journal: &journal };
        tokio::select! {
            biased;
            () = uplink.closed.cancelled() => {}
            () = lane.until(|state| (state.journal.as_ref() != Some(&journal)).then_some(())) => {}
            Err(error) = reporter.run() => {
                tracing::warn!(lane = lane.id, "cannot report for now: {error:#}");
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
        let mut replay = self.lane.with_files(move |folder| Replay::open(&folder, &journal)).await;
        let mut trimmed_to = 0;
        if self.stored() < replay.position {
            let what = Some(gap("The server has lost output that it had stored, and the worker no longer has it."));
            let (run, position) = (replay.last_run.clone(), replay.position);
            self.send(vec![RunEvent { run, position, at: Time::now().millis(), what }]).await?;
        }
        loop {
            let from = replay.offset();
            let until = self.lane.until(|state| Some(state.followed).filter(|followed| *followed > from)).await;
            let batch;
            (replay, batch) = replay.advance(until).await.context("the journal cannot be read")?;
            ensure!(replay.offset() > from, "the journal is shorter than it was");
            self.send_all(batch.events).await?;
            // Nobody waits for this, so nobody is woken.
            self.lane.state.send_if_modified(|state| {
                state.reported = Some(replay.offset());
                false
            });
            if batch.checkpoint_due {
                self.let_go(replay.checkpoint(), &mut trimmed_to).await;
            }
        }
    }

    fn stored(&self) -> u64 {
        self.lane.state.borrow().stored_through(self.journal)
    }

    async fn send_all(&self, events: Vec<RunEvent>) -> anyhow::Result<()> {
        let stored = self.stored();
        let (mut report, mut bytes) = (Vec::new(), 0);
        for mut event in events.into_iter().filter(|event| event.position > stored) {
            let Some(mask) = self.lane.state.borrow().masks.get(&event.run).cloned() else {
                // The last worker launched it too late for this one's hello.
                self.uplink.closed.cancel();
                bail!("the credentials of the run {} are not known yet", event.run);
            };
            if let Some(what) = &mut event.what {
                outgoing::event(what, &mask, self.uplink).await?;
            }
            bytes += event.encoded_len();
            report.push(event);
            if bytes >= REPORT_BYTES || report.len() >= REPORT_EVENTS {
                self.send(std::mem::take(&mut report)).await?;
                bytes = 0;
            }
        }
        self.send(report).await
    }

    /// Returns once the server has stored the events.
    async fn send(&self, events: Vec<RunEvent>) -> anyhow::Result<()> {
        let Some(through) = events.last().map(|event| event.position) else { return Ok(()) };
        let _turn = self.uplink.turns.acquire().await?;
        let report = Report { lane: self.lane.id.clone(), journal: self.journal.to_owned(), through, events };
        self.uplink.send(up::Frame::Report(report)).await;
        self.lane.until(|state| (state.stored_through(self.journal) >= through).then_some(())).await;
        Ok(())
    }

    /// Failing here only keeps more of the journal, until the next checkpoint.
    async fn let_go(&self, checkpoint: Checkpoint, trimmed_to: &mut u64) {
        let (offset, position) = (checkpoint.offset, checkpoint.position);
        let trims = segment_of(offset) > segment_of(*trimmed_to).max(1);
        let durability = if trims { Durability::PowerCut } else { Durability::Crash };
        match self.lane.with_files(move |folder| checkpoint.save(&folder, durability)).await {
            Ok(()) => {}
            // The lane has retired.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return,
            Err(error) => return tracing::warn!(lane = self.lane.id, "cannot save a checkpoint: {error}"),
        }
        self.lane.state.send_modify(|state| {
            for (run, _) in state.runs.extract_if(.., |(_, end)| end.is_some_and(|end| end <= position)) {
                state.masks.remove(&run);
            }
        });
        if trims && self.lane.ask(Action::Trim(Trim { before: offset })).await.is_ok() {
            *trimmed_to = offset;
        }
    }
}
