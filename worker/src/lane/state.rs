//! What a lane's tasks share, and how they wait for it.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::bail;
use belay_protocol::mask::Mask;
use belay_protocol::supervisor::Reply;
use belay_protocol::supervisor::request::Action;
use belay_protocol::worker::{Credentials, Ended, ObservedLane, Stored};
use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::pending::Pending;
use crate::machine::{Machine, blocking};
use crate::supervisor::Connection;

pub struct Lane {
    pub(super) id: String,
    pub(super) folder: PathBuf,
    pub(super) machine: Arc<Machine>,
    pub(super) state: watch::Sender<State>,
    pub(super) pending: Mutex<Vec<Pending>>,
    /// Orders work on the checkpoint and the folder, which goes on even if its task is cancelled.
    files: Arc<tokio::sync::Mutex<()>>,
    pub(super) closed: CancellationToken,
}

#[derive(Default)]
pub(super) struct State {
    /// Otherwise the lane stops its run, waits until the server has stored it, and removes itself.
    pub wanted: bool,
    pub supervisor: Presence,
    pub journal: Option<String>,
    /// The offset up to which the journal is known, and its input has reached the supervisor.
    pub followed: u64,
    /// The offset up to which the server has stored it, once that is known.
    pub reported: Option<u64>,
    /// The launch, run or probe, that has not exited.
    pub running: Option<String>,
    /// The runs that the checkpoint has not passed, each with the position of its `Ended`.
    pub runs: Vec<(String, Option<u64>)>,
    pub last_probe: Option<(String, Ended)>,
    pub masks: HashMap<String, Arc<Mask>>,
    pub stored: Stored,
}

#[derive(Default)]
pub(super) enum Presence {
    /// The lane has no folder.
    #[default]
    Gone,
    /// The journal that an earlier worker left is being read.
    Loading,
    Attaching,
    Attached(Connection),
    /// The last attempt to attach failed, and another will follow.
    Failing(String),
}

impl State {
    pub fn knows(&self, run: &str) -> bool {
        self.runs.iter().any(|(id, _)| id == run)
    }

    pub fn stored_through(&self, journal: &str) -> u64 {
        if self.stored.journal == journal { self.stored.through } else { 0 }
    }

    pub fn can_retire(&self) -> bool {
        let stored = self.journal.as_ref().map_or(0, |journal| self.stored_through(journal));
        !self.wanted && self.running.is_none() && self.runs.iter().all(|(_, end)| end.is_some_and(|end| end <= stored))
    }
}

impl Lane {
    pub(super) fn new(id: String, machine: &Arc<Machine>) -> Self {
        let folder = machine.home.lane(&id);
        let state = match folder.exists() {
            true => State { wanted: true, supervisor: Presence::Loading, ..State::default() },
            false => State::default(),
        };
        Self {
            id,
            folder,
            machine: machine.clone(),
            state: watch::Sender::new(state),
            pending: Mutex::default(),
            files: Arc::default(),
            closed: CancellationToken::new(),
        }
    }

    pub async fn loaded(&self) {
        self.until(|state| (!matches!(state.supervisor, Presence::Loading)).then_some(())).await;
    }

    pub fn observe(&self) -> ObservedLane {
        let state = self.state.borrow();
        let runs = state.runs.iter().map(|(run, _)| run.clone()).collect();
        ObservedLane { lane: self.id.clone(), journals: Vec::from_iter(state.journal.clone()), runs }
    }

    /// About how many bytes of the journal the server has not stored.
    pub fn backlog(&self) -> u64 {
        let state = self.state.borrow();
        state.reported.map_or(0, |reported| belay_supervisor::journal::bytes_between(reported, state.followed))
    }

    pub fn keep(&self) {
        self.state.send_if_modified(|state| !std::mem::replace(&mut state.wanted, true));
    }

    pub fn set_stored(&self, stored: Option<&Stored>) {
        self.state.send_modify(|state| state.stored = stored.cloned().unwrap_or_default());
    }

    /// The first that the worker hears stand: they are closest to what the run was given.
    pub fn learn_credentials(&self, run: &str, credentials: &Credentials) {
        self.state.send_modify(|state| {
            state.masks.entry(run.to_owned()).or_insert_with(|| Arc::new(Mask::of(credentials)));
        });
    }

    /// Whether it has retired, and has nothing left to do.
    pub fn is_over(&self) -> bool {
        !self.has_pending() && matches!(*self.state.borrow(), State { wanted: false, supervisor: Presence::Gone, .. })
    }

    fn has_pending(&self) -> bool {
        self.pending.lock().expect("no panic holds the lock").iter().any(|command| !command.done.is_cancelled())
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (closed, broken) = (self.closed.clone(), self.machine.broken.clone());
        tokio::spawn(async move {
            if AssertUnwindSafe(closed.run_until_cancelled(task)).catch_unwind().await.is_err() {
                broken.cancel();
            }
        });
    }

    /// Waits until `look` finds something in the state.
    pub(super) async fn until<T>(&self, mut look: impl FnMut(&State) -> Option<T>) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    /// Waits for a supervisor. There is none for a lane that has retired.
    pub(super) async fn connection(&self) -> anyhow::Result<Option<Connection>> {
        self.until(|state| match &state.supervisor {
            Presence::Attached(connection) if connection.is_open() => Some(Ok(Some(connection.clone()))),
            Presence::Failing(cause) => Some(Err(anyhow::Error::msg(cause.clone()))),
            Presence::Gone if !state.wanted => Some(Ok(None)),
            _ => None,
        })
        .await
    }

    /// Asks until a supervisor answers, which is safe because repeats are harmless.
    pub(super) async fn ask(&self, action: Action) -> anyhow::Result<Option<(Connection, Reply)>> {
        while let Some(connection) = self.connection().await? {
            match connection.ask(action.clone()).await {
                Some(Reply { refusal: Some(refusal), .. }) => bail!(refusal),
                Some(reply) => return Ok(Some((connection, reply))),
                None => connection.closed().await,
            }
        }
        Ok(None)
    }

    pub(super) async fn with_files<T: Send + 'static>(&self, work: impl FnOnce(PathBuf) -> T + Send + 'static) -> T {
        let (folder, turn) = (self.folder.clone(), self.files.clone().lock_owned().await);
        blocking(move || {
            let _turn = turn;
            work(folder)
        })
        .await
    }

    pub(super) fn scratch(&self, launch: &str) -> PathBuf {
        self.folder.join("scratch").join(launch)
    }

    /// Gives back what a launch held.
    pub(super) async fn release(&self, launch: &str) {
        self.machine.slots.release(launch);
        let scratch = self.scratch(launch);
        let _ = blocking(|| std::fs::remove_dir_all(scratch)).await;
    }
}
