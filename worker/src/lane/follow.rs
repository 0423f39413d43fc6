//! Keeps a supervisor attached to a lane, and follows its journal as it grows: it hands the adapter's
//! input to the CLI, and publishes what is running. It needs no link.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{Shutdown, Write};
use belay_protocol::worker::{Partial, up};
use belay_supervisor::journal::Reader;

use super::replay::{Batch, Launch, Replay};
use super::state::{Lane, Presence, State};
use super::{commands, outgoing};
use crate::backoff::Backoff;
use crate::probes::{PROBE_PREFIX, PROBE_TIMEOUT};
use crate::supervisor::{self, Attached, Connection};

/// How long a program that was told to exit may take to save its session.
const LINGER: Duration = Duration::from_secs(30);
/// A reply that is being written is sent no more often than this.
const PARTIAL_INTERVAL: Duration = Duration::from_millis(50);

struct Follower {
    lane: Arc<Lane>,
    replay: Option<Box<Replay>>,
    /// Input for the running launch that no supervisor has acknowledged.
    unwritten: VecDeque<Write>,
    next_partial: Instant,
}

pub async fn follow(lane: Arc<Lane>) {
    let mut follower = Follower { lane, replay: None, unwritten: VecDeque::new(), next_partial: Instant::now() };
    let lane = follower.lane.clone();
    if let Err(error) = follower.load().await {
        tracing::warn!(lane = lane.id, "cannot read the journal: {error:#}");
    }
    let mut backoff = Backoff::new();
    loop {
        lane.until(|state| (state.wanted || !matches!(state.supervisor, Presence::Gone)).then_some(())).await;
        lane.state.send_modify(|state| state.supervisor = Presence::Attaching);
        let failure = follower.attend().await.err().map(|error| format!("{error:#}"));
        if lane.state.borrow().can_retire() {
            follower.remove().await;
            continue;
        }
        if let Some(cause) = failure {
            tracing::warn!(lane = lane.id, "{cause}");
            lane.state.send_modify(|state| state.supervisor = Presence::Failing(cause));
        }
        backoff.wait().await;
    }
}

impl Follower {
    /// Reads what an earlier worker left, without its supervisor's help.
    async fn load(&mut self) -> anyhow::Result<()> {
        let found =
            |folder: std::path::PathBuf| anyhow::Ok((Reader::journal_id(&folder)?, Reader::journal_end(&folder)?));
        if let (Some(journal), end) = self.lane.with_files(found).await? {
            self.open(journal).await;
            while !self.advance(None).await? && self.offset() < end {}
        }
        Ok(())
    }

    /// Serves one supervisor for as long as it lives.
    async fn attend(&mut self) -> anyhow::Result<()> {
        let lane = self.lane.clone();
        let Attached { connection, greeting, started } = supervisor::attach(&lane.folder, &lane.machine.belay).await?;
        let outdated = !started && greeting.build != belay_supervisor::build(&lane.machine.belay);
        self.open(greeting.journal).await;
        let (mut changes, mut end) = (lane.state.subscribe(), connection.end.clone());
        let mut deadline = None;
        while connection.is_open() {
            let announced = *end.borrow_and_update();
            if self.advance(Some(&connection)).await? && self.offset() < announced {
                // The next supervisor begins a new segment, which takes readers past the damage.
                connection.shut_down(Shutdown { only_if_idle: false, reason: "its journal is damaged".into() }).await;
                bail!("the journal in {} is damaged", lane.folder.display());
            }
            if self.offset() < greeting.end {
                continue;
            }
            let (wanted, can_retire) = {
                let state = changes.borrow_and_update();
                (state.wanted, state.can_retire())
            };
            let launch = self.replay.as_ref().and_then(|replay| replay.launch.as_ref());
            if can_retire || outdated && launch.is_none() {
                connection.shut_down(Shutdown { only_if_idle: true, reason: String::new() }).await;
            }
            let due = launch.and_then(|launch| Some((launch.id.clone(), time_left(launch, wanted)?)));
            if let Some((launch, after)) = due.filter(|due| deadline.as_ref() != Some(due)) {
                connection.ask(commands::stop(launch.clone(), after)).await;
                deadline = Some((launch, after));
            }
            lane.state.send_if_modified(|state| {
                let before = std::mem::replace(&mut state.supervisor, Presence::Attached(connection.clone()));
                !matches!(before, Presence::Attached(_))
            });
            if self.offset() >= announced {
                tokio::select! {
                    _ = end.changed() => {}
                    _ = changes.wait_for(|state| state.wanted != wanted || state.can_retire() != can_retire) => {}
                }
            }
        }
        Ok(())
    }

    /// Turns to this journal, unless it is being followed already.
    async fn open(&mut self, journal: String) {
        if self.replay.as_ref().is_some_and(|replay| replay.journal == journal) {
            return;
        }
        if self.lane.state.borrow().journal.as_ref().is_some_and(|known| *known != journal) {
            // Somebody removed the folder. A hello without its runs tells the server that they are lost.
            self.forget(Presence::Attaching).await;
            self.lane.machine.uplink.borrow().iter().for_each(|uplink| uplink.closed.cancel());
        }
        self.replay = Some(self.lane.with_files(move |folder| Replay::open(&folder, &journal)).await);
    }

    fn offset(&self) -> u64 {
        self.replay.as_ref().map_or(0, |replay| replay.offset())
    }

    /// Takes one batch, and says whether that exhausted the journal.
    async fn advance(&mut self, connection: Option<&Connection>) -> anyhow::Result<bool> {
        let replay = self.replay.take().context("no journal is open")?;
        let (replay, mut batch) = replay.advance(u64::MAX).await.context("cannot read the journal")?;
        let running = replay.launch.as_ref().map(|launch| launch.id.clone());
        self.unwritten.extend(std::mem::take(&mut batch.writes));
        self.unwritten.retain(|write| Some(&write.launch) == running.as_ref());
        while let Some((connection, write)) = connection.zip(self.unwritten.front())
            && connection.ask(Action::Write(write.clone())).await.is_some()
        {
            self.unwritten.pop_front();
        }
        if let Some(partial) = batch.partial.take().filter(|_| batch.exhausted) {
            self.send_partial(partial);
        }

        // The slot is free before the server can hear of the end, and held before anyone can see the start.
        for (launch, ..) in &batch.ended {
            tracing::info!(run_id = launch, "a run has ended");
            self.lane.release(launch).await;
        }
        running.iter().for_each(|launch| self.lane.machine.slots.hold(launch));
        self.lane.state.send_modify(|state| {
            note_launches(state, &batch, running);
            state.journal = Some(replay.journal.clone());
            // A checkpoint past this input would never give it again.
            if self.unwritten.is_empty() {
                state.followed = replay.offset();
            }
        });
        self.replay = Some(replay);
        Ok(batch.exhausted)
    }

    fn send_partial(&mut self, partial: Partial) {
        let mask = self.lane.state.borrow().masks.get(&partial.run).cloned();
        if let Some((mask, uplink)) = mask.zip(self.lane.machine.uplink.borrow().clone())
            && Instant::now() >= self.next_partial
        {
            self.next_partial = Instant::now() + PARTIAL_INTERVAL;
            uplink.send_if_idle(up::Frame::Partial(outgoing::partial(partial, &mask)));
        }
    }

    async fn remove(&mut self) {
        if let Err(error) = self.lane.with_files(std::fs::remove_dir_all).await {
            tracing::warn!(lane = self.lane.id, "cannot remove {}: {error}", self.lane.folder.display());
        }
        self.forget(Presence::Gone).await;
    }

    async fn forget(&mut self, supervisor: Presence) {
        (self.replay, self.unwritten) = (None, VecDeque::new());
        let mut running = None;
        self.lane.state.send_modify(|state| {
            running = state.running.take();
            let masks = state.masks.extract_if(|run, _| state.runs.iter().all(|(known, _)| known != run)).collect();
            *state = State { wanted: state.wanted, supervisor, masks, ..State::default() };
        });
        if let Some(launch) = running {
            self.lane.release(&launch).await;
        }
    }
}

/// How long the launch may still run, if there is a limit.
fn time_left(launch: &Launch, wanted: bool) -> Option<Duration> {
    if !wanted || launch.is_adrift() {
        Some(Duration::ZERO)
    } else if launch.is_dismissed() {
        Some(LINGER)
    } else {
        launch.is_probe().then_some(PROBE_TIMEOUT)
    }
}

fn note_launches(state: &mut State, batch: &Batch, running: Option<String>) {
    for (launch, position, ended) in &batch.ended {
        if launch.starts_with(PROBE_PREFIX) {
            state.last_probe = Some((launch.clone(), ended.clone()));
        } else {
            state.runs.retain(|(run, _)| run != launch);
            state.runs.push((launch.clone(), Some(*position)));
        }
    }
    if let Some(run) = running.as_ref().filter(|launch| !launch.starts_with(PROBE_PREFIX) && !state.knows(launch)) {
        state.runs.push((run.clone(), None));
    }
    state.running = running;
}
