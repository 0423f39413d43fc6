//! Keeps a supervisor attached to a lane, and tails its journal: sends the adapter's writes to the
//! CLI, and publishes what is running. It works without a link to the server.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{Shutdown, Write};
use belay_protocol::worker::{Partial, worker_frame};
use belay_supervisor::journal::Reader;

use super::active_launch::ActiveLaunch;
use super::replay::{Batch, EndedLaunch, Replay};
use super::state::{KnownRun, Lane, LaneState, SupervisorStatus};
use super::{commands, sanitize};
use crate::backoff::Backoff;
use crate::runtime_probes::{PROBE_PREFIX, PROBE_TIMEOUT};
use crate::supervisor_client::{self, Attached, Connection};

/// How long a program that was told to exit may take to save its session.
const EXIT_GRACE: Duration = Duration::from_secs(30);
/// The same for a program that will not exit by itself.
const SHORT_EXIT_GRACE: Duration = Duration::from_secs(1);
/// A reply that is being written is sent no more often than this.
const PARTIAL_INTERVAL: Duration = Duration::from_millis(50);

struct JournalTailer {
    lane: Arc<Lane>,
    replay: Option<Box<Replay>>,
    /// Input for the running launch that no supervisor has acknowledged.
    unacked_writes: VecDeque<Write>,
    next_partial_at: Instant,
}

pub async fn run(lane: Arc<Lane>) {
    let mut tailer = JournalTailer {
        lane: lane.clone(),
        replay: None,
        unacked_writes: VecDeque::new(),
        next_partial_at: Instant::now(),
    };
    if let Err(error) = tailer.load().await {
        tracing::warn!(lane = lane.id, "cannot read the journal: {error:#}");
    }
    let mut backoff = Backoff::new();
    loop {
        lane.wait_until(|state| {
            state.wanted || !matches!(state.supervisor, SupervisorStatus::Absent)
        })
        .await;
        lane.state
            .send_modify(|state| state.supervisor = SupervisorStatus::Attaching);
        let failure = tailer
            .tail_supervisor()
            .await
            .err()
            .map(|error| format!("{error:#}"));
        if lane.state.borrow().can_retire() {
            tailer.remove_lane_folder().await;
            continue;
        }
        if let Some(cause) = failure {
            tracing::warn!(lane = lane.id, "{cause}");
            lane.state
                .send_modify(|state| state.supervisor = SupervisorStatus::Failing(cause));
        }
        backoff.wait().await;
    }
}

impl JournalTailer {
    /// Reads the journal that an earlier worker left, without contacting its supervisor.
    async fn load(&mut self) -> anyhow::Result<()> {
        let inspect_journal = |folder: std::path::PathBuf| {
            anyhow::Ok((Reader::journal_id(&folder)?, Reader::journal_end(&folder)?))
        };
        if let (Some(journal), end) = self.lane.with_files(inspect_journal).await? {
            self.open(journal).await;
            while !self.advance(None).await? && self.offset() < end {}
        }
        Ok(())
    }

    /// Attaches to a supervisor, and tails its journal for as long as the supervisor lives.
    async fn tail_supervisor(&mut self) -> anyhow::Result<()> {
        let lane = self.lane.clone();
        let Attached {
            connection,
            greeting,
            started,
        } = supervisor_client::attach(&lane.folder, &lane.worker.belay).await?;
        let outdated = !started && greeting.build != belay_supervisor::build_id(&lane.worker.belay);
        self.open(greeting.journal).await;
        let mut changes = lane.state.subscribe();
        let mut end = connection.end.clone();
        let mut scheduled_stop = None;
        while connection.is_open() {
            let announced_end = *end.borrow_and_update();
            if self.advance(Some(&connection)).await? && self.offset() < announced_end {
                // The next supervisor starts a new segment, which lets readers skip the damage.
                connection
                    .shut_down(Shutdown {
                        only_if_idle: false,
                        reason: "its journal is damaged".into(),
                    })
                    .await;
                bail!("the journal in {} is damaged", lane.folder.display());
            }
            if self.offset() < greeting.end {
                continue;
            }
            let (wanted, can_retire) = {
                let state = changes.borrow_and_update();
                (state.wanted, state.can_retire())
            };
            let launch = self
                .replay
                .as_ref()
                .and_then(|replay| replay.launch.as_ref());
            if can_retire || (outdated && launch.is_none()) {
                connection
                    .shut_down(Shutdown {
                        only_if_idle: true,
                        reason: String::new(),
                    })
                    .await;
            }
            if let Some(launch) = launch
                && let Some(after) = time_left(launch, wanted)
            {
                let stop = Some((launch.id.clone(), after));
                if scheduled_stop != stop {
                    connection
                        .request(commands::stop_request(launch.id.clone(), after))
                        .await;
                    scheduled_stop = stop;
                }
            }
            lane.state.send_if_modified(|state| {
                let before = std::mem::replace(
                    &mut state.supervisor,
                    SupervisorStatus::Attached(connection.clone()),
                );
                !matches!(before, SupervisorStatus::Attached(_))
            });
            if self.offset() >= announced_end {
                tokio::select! {
                    _ = end.changed() => {}
                    _ = changes.wait_for(|state| state.wanted != wanted || state.can_retire() != can_retire) => {}
                }
            }
        }
        Ok(())
    }

    /// Switches to this journal, unless it is already open.
    async fn open(&mut self, journal: String) {
        if self
            .replay
            .as_ref()
            .is_some_and(|replay| replay.journal == journal)
        {
            return;
        }
        if self
            .lane
            .state
            .borrow()
            .journal
            .as_ref()
            .is_some_and(|known| *known != journal)
        {
            // The lane's folder was deleted. Reconnect: a hello without its runs tells the server
            // that they are lost.
            self.reset(SupervisorStatus::Attaching).await;
            if let Some(uplink) = self.lane.worker.uplink.borrow().as_ref() {
                uplink.closed.cancel();
            }
        }
        self.replay = Some(
            self.lane
                .with_files(move |folder| Replay::open(&folder, &journal))
                .await,
        );
    }

    fn offset(&self) -> u64 {
        self.replay.as_ref().map_or(0, |replay| replay.offset())
    }

    /// Processes one batch of records. Returns true if it reached the journal's end.
    async fn advance(&mut self, connection: Option<&Connection>) -> anyhow::Result<bool> {
        let replay = self.replay.take().context("no journal is open")?;
        let (replay, mut batch) = replay
            .advance(u64::MAX)
            .await
            .context("cannot read the journal")?;
        let running = replay.launch.as_ref().map(|launch| launch.id.clone());
        let is_warm_job = replay
            .launch
            .iter()
            .flat_map(|launch| &launch.adapter_state)
            .any(|state| state.is_warm_job);
        self.unacked_writes
            .extend(std::mem::take(&mut batch.writes));
        self.unacked_writes
            .retain(|write| Some(&write.launch) == running.as_ref());
        while let Some((connection, write)) = connection.zip(self.unacked_writes.front())
            && connection
                .request(Action::Write(write.clone()))
                .await
                .is_some()
        {
            self.unacked_writes.pop_front();
        }
        if batch.exhausted
            && let Some(partial) = batch.partial.take()
        {
            self.send_partial(partial);
        }

        // Release a slot before the server can learn of the end, and hold one before anyone can see
        // the start.
        for ended in &batch.ended {
            tracing::info!(run_id = ended.id, "a run has ended");
            self.lane.release(&ended.id).await;
        }
        if let Some(launch) = &running {
            self.lane.worker.slots_for(is_warm_job).hold(launch);
        }
        self.lane.state.send_modify(|state| {
            record_launches(state, &batch, running);
            state.journal = Some(replay.journal.clone());
            // A checkpoint after unacknowledged input would prevent it from being sent again.
            if self.unacked_writes.is_empty() {
                state.tailed_offset = replay.offset();
            }
        });
        self.replay = Some(replay);
        Ok(batch.exhausted)
    }

    fn send_partial(&mut self, partial: Partial) {
        let mask = self.lane.state.borrow().masks.get(&partial.run).cloned();
        if let Some((mask, uplink)) = mask.zip(self.lane.worker.uplink.borrow().clone())
            && Instant::now() >= self.next_partial_at
        {
            self.next_partial_at = Instant::now() + PARTIAL_INTERVAL;
            uplink.send_if_idle(worker_frame::Frame::Partial(sanitize::sanitize_partial(
                partial, &mask,
            )));
        }
    }

    async fn remove_lane_folder(&mut self) {
        if let Err(error) = self.lane.with_files(std::fs::remove_dir_all).await {
            tracing::warn!(
                lane = self.lane.id,
                "cannot remove {}: {error}",
                self.lane.folder.display()
            );
        }
        self.reset(SupervisorStatus::Absent).await;
    }

    async fn reset(&mut self, supervisor: SupervisorStatus) {
        self.replay = None;
        self.unacked_writes.clear();
        let mut running = None;
        self.lane.state.send_modify(|state| {
            running = state.running.take();
            let masks = state
                .masks
                .extract_if(|run, _| state.runs.iter().all(|known| known.id != *run))
                .collect();
            *state = LaneState {
                wanted: state.wanted,
                supervisor,
                masks,
                ..LaneState::default()
            };
        });
        if let Some(launch) = running {
            self.lane.release(&launch).await;
        }
    }
}

/// How long the launch may still run, if there is a limit.
fn time_left(launch: &ActiveLaunch, wanted: bool) -> Option<Duration> {
    if !wanted || launch.is_unreadable() {
        Some(Duration::ZERO)
    } else if launch.must_be_stopped() {
        Some(SHORT_EXIT_GRACE)
    } else if launch.was_told_to_exit() {
        Some(EXIT_GRACE)
    } else {
        launch.is_probe().then_some(PROBE_TIMEOUT)
    }
}

fn record_launches(state: &mut LaneState, batch: &Batch, running: Option<String>) {
    for EndedLaunch {
        id,
        position,
        outcome,
    } in &batch.ended
    {
        if id.starts_with(PROBE_PREFIX) {
            state.last_probe = Some((id.clone(), outcome.clone()));
        } else {
            state.runs.retain(|run| run.id != *id);
            state.runs.push(KnownRun {
                id: id.clone(),
                end_position: Some(*position),
            });
        }
    }
    if let Some(id) = &running
        && !id.starts_with(PROBE_PREFIX)
        && !state.has_run(id)
    {
        state.runs.push(KnownRun {
            id: id.clone(),
            end_position: None,
        });
    }
    state.running = running;
}
