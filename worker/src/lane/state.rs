//! The state that a lane's tasks share, and the ways to wait for it to change.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::bail;
use belay_protocol::mask::SecretMask;
use belay_protocol::supervisor::Reply;
use belay_protocol::supervisor::request::Action;
use belay_protocol::worker::{Credentials, Ended, ObservedLane, Stored};
use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::command_order::PendingCommand;
use crate::data_dir::private_scratch;
use crate::supervisor_client::Connection;
use crate::worker_state::{WorkerState, run_blocking};
use crate::workspaces::remove_path;

pub struct Lane {
    pub(super) id: String,
    pub(super) folder: PathBuf,
    pub(super) worker: Arc<WorkerState>,
    pub(super) state: watch::Sender<LaneState>,
    pub(super) pending: Mutex<Vec<PendingCommand>>,
    /// Serializes file operations on the checkpoint and the folder, which continue even if their
    /// task is cancelled.
    file_lock: Arc<tokio::sync::Mutex<()>>,
    pub(super) closed: CancellationToken,
}

#[derive(Default)]
pub(super) struct LaneState {
    /// Whether the server wants this lane. If not, the lane retires: it stops its run, waits until
    /// the server has stored the run, and deletes its folder.
    pub wanted: bool,
    pub supervisor: SupervisorStatus,
    pub journal: Option<String>,
    /// The offset up to which the journal has been read, and its writes have reached the
    /// supervisor.
    pub tailed_offset: u64,
    /// The offset up to which the server has stored the journal's events, once that is known.
    pub reported_offset: Option<u64>,
    /// The launch, run or probe, that has not exited.
    pub running: Option<String>,
    /// The runs that the checkpoint has not passed yet.
    pub runs: Vec<KnownRun>,
    pub last_probe: Option<(String, Ended)>,
    pub masks: HashMap<String, Arc<SecretMask>>,
    pub stored: Stored,
}

#[derive(Default)]
pub(super) enum SupervisorStatus {
    /// The lane has no folder.
    #[default]
    Absent,
    /// The journal that an earlier worker left is being read.
    Loading,
    Attaching,
    Attached(Connection),
    /// The last attempt to attach failed, and another will follow.
    Failing(String),
}

pub(super) struct KnownRun {
    pub id: String,
    /// The position of the run's `Ended` event, once it has one.
    pub end_position: Option<u64>,
}

impl KnownRun {
    pub fn ended_by(&self, position: u64) -> bool {
        self.end_position.is_some_and(|end| end <= position)
    }
}

impl LaneState {
    pub fn has_run(&self, run: &str) -> bool {
        self.runs.iter().any(|known| known.id == run)
    }

    pub fn stored_through(&self, journal: &str) -> u64 {
        if self.stored.journal == journal {
            self.stored.through
        } else {
            0
        }
    }

    pub fn can_retire(&self) -> bool {
        let stored = self
            .journal
            .as_ref()
            .map_or(0, |journal| self.stored_through(journal));
        !self.wanted && self.running.is_none() && self.runs.iter().all(|run| run.ended_by(stored))
    }
}

impl Lane {
    pub(super) fn new(id: String, worker: &Arc<WorkerState>) -> Self {
        let folder = worker.data_dir.lane_folder(&id);
        let state = if folder.exists() {
            LaneState {
                wanted: true,
                supervisor: SupervisorStatus::Loading,
                ..LaneState::default()
            }
        } else {
            LaneState::default()
        };
        Self {
            id,
            folder,
            worker: worker.clone(),
            state: watch::Sender::new(state),
            pending: Mutex::default(),
            file_lock: Arc::default(),
            closed: CancellationToken::new(),
        }
    }

    pub async fn wait_until_loaded(&self) {
        self.wait_until(|state| !matches!(state.supervisor, SupervisorStatus::Loading))
            .await;
    }

    pub fn observe(&self) -> ObservedLane {
        let state = self.state.borrow();
        let runs = state.runs.iter().map(|run| run.id.clone()).collect();
        ObservedLane {
            lane: self.id.clone(),
            journals: state.journal.iter().cloned().collect(),
            runs,
        }
    }

    /// The approximate number of journal bytes that the server has not stored.
    pub fn backlog(&self) -> u64 {
        let state = self.state.borrow();
        state.reported_offset.map_or(0, |reported_offset| {
            belay_supervisor::journal::bytes_between(reported_offset, state.tailed_offset)
        })
    }

    pub fn mark_wanted(&self) {
        self.state
            .send_if_modified(|state| !std::mem::replace(&mut state.wanted, true));
    }

    pub fn set_stored(&self, stored: Option<&Stored>) {
        self.state
            .send_modify(|state| state.stored = stored.cloned().unwrap_or_default());
    }

    /// Sets the secrets to mask in a run's output. The first credentials that arrive are kept,
    /// because they are closest to what the run was given.
    pub fn register_secrets(&self, run: &str, credentials: &Credentials) {
        self.state.send_modify(|state| {
            state
                .masks
                .entry(run.to_owned())
                .or_insert_with(|| Arc::new(SecretMask::new(credentials)));
        });
    }

    /// Whether the lane has retired, and has no pending command.
    pub fn is_retired(&self) -> bool {
        !self.has_pending()
            && matches!(
                *self.state.borrow(),
                LaneState {
                    wanted: false,
                    supervisor: SupervisorStatus::Absent,
                    ..
                }
            )
    }

    fn has_pending(&self) -> bool {
        self.pending
            .lock()
            .expect("no panic holds the lock")
            .iter()
            .any(|command| !command.done.is_cancelled())
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let closed = self.closed.clone();
        let task_panicked = self.worker.task_panicked.clone();
        tokio::spawn(async move {
            if AssertUnwindSafe(closed.run_until_cancelled(task))
                .catch_unwind()
                .await
                .is_err()
            {
                task_panicked.cancel();
            }
        });
    }

    pub(super) async fn wait_until(&self, condition: impl Fn(&LaneState) -> bool) {
        self.wait_for_value(|state| condition(state).then_some(()))
            .await;
    }

    /// Waits until `find` returns a value for the state.
    pub(super) async fn wait_for_value<T>(
        &self,
        mut find: impl FnMut(&LaneState) -> Option<T>,
    ) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = find(&changes.borrow_and_update()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    /// Waits for a connection to the supervisor. `None` if the lane has retired.
    pub(super) async fn connection(&self) -> anyhow::Result<Option<Connection>> {
        self.wait_for_value(|state| match &state.supervisor {
            SupervisorStatus::Attached(connection) if connection.is_open() => {
                Some(Ok(Some(connection.clone())))
            }
            SupervisorStatus::Failing(cause) => Some(Err(anyhow::Error::msg(cause.clone()))),
            SupervisorStatus::Absent if !state.wanted => Some(Ok(None)),
            _ => None,
        })
        .await
    }

    /// Repeats the request until a supervisor replies. Requests are idempotent, so this is safe.
    pub(super) async fn request_with_retry(
        &self,
        action: Action,
    ) -> anyhow::Result<Option<(Connection, Reply)>> {
        while let Some(connection) = self.connection().await? {
            match connection.request(action.clone()).await {
                Some(Reply {
                    refusal: Some(refusal),
                    ..
                }) => bail!(refusal),
                Some(reply) => return Ok(Some((connection, reply))),
                None => connection.closed().await,
            }
        }
        Ok(None)
    }

    pub(super) async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(PathBuf) -> T + Send + 'static,
    ) -> T {
        let folder = self.folder.clone();
        let guard = self.file_lock.clone().lock_owned().await;
        run_blocking(move || {
            let _guard = guard;
            work(folder)
        })
        .await
    }

    pub(super) fn scratch(&self, launch: &str) -> PathBuf {
        self.folder.join("scratch").join(launch)
    }

    /// Releases a launch's slot, and deletes its scratch folders.
    pub(super) async fn release(&self, launch: &str) {
        self.worker.slots.release(launch);
        self.worker.warm_slots.release(launch);
        let scratch = self.scratch(launch);
        let folders = [private_scratch(&scratch), scratch];
        let _ = run_blocking(|| folders.map(|folder| remove_path(&folder))).await;
    }
}
