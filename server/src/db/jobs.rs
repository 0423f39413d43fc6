//! Jobs: plain commands that a worker runs under a supervisor of their own, such as a check or a merge.
//!
//! A job goes `queued → sent → running`, may be `stopping` from either of the last two, and is deleted when it
//! ends. One that must run again does so under a new id, since a supervisor never repeats a launch.

use belay_protocol::ids::{JobId, OrgId, ProjectId, TaskId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

string_enum! {
    Kind {
        /// Tests that the repository can be reached.
        Access = "access",
        /// Commits, checks and publishes a task's work.
        Seal = "seal",
        /// Merges it, or opens its pull request.
        Merge = "merge",
        /// Looks at its pull request once.
        Follow = "follow",
        /// Removes a worktree.
        Clean = "clean",
    }
}

string_enum! {
    State {
        Queued = "queued",
        /// Its command has no receipt yet.
        Sent = "sent",
        Running = "running",
        /// Its result is no longer wanted.
        Stopping = "stopping",
    }
}

record! {
    Job in "jobs" {
        id: JobId,
        org: OrgId,
        kind: Kind,
        state: State,
        worker: WorkerId,
        project: ProjectId,
        task: Option<TaskId>,
        /// No run and no other job uses this folder meanwhile.
        folder: String,
        /// When it may start. With none, it waits to be given a time.
        due_at: Option<Time>,
        /// How often it has run before.
        rounds: u32,
        /// How often in a row it came to no result.
        faults: u32,
    }
}

impl Job {
    /// Whether its task waits for it.
    pub fn counts(&self) -> bool {
        self.kind != Kind::Clean && self.state != State::Stopping
    }

    /// A job that is due at once, not yet stored.
    pub fn new(tx: &Tx, org: OrgId, kind: Kind, worker: WorkerId, project: ProjectId, folder: String) -> Self {
        let (id, state, due_at) = (JobId::random(), State::Queued, Some(tx.now));
        Self { id, org, kind, state, worker, project, task: None, folder, due_at, rounds: 0, faults: 0 }
    }
}

pub fn queue(tx: &Tx, job: &Job) -> Result<()> {
    tx.insert(job)
}

/// Moves a job forward. Any other move is ignored, and gives `false`.
pub fn advance(tx: &Tx, job: &Job, to: State) -> Result<bool> {
    use State::*;
    let allowed = matches!((job.state, to), (Queued, Sent) | (Sent, Running) | (Sent | Running, Stopping));
    Ok(allowed && tx.execute("UPDATE jobs SET state = ? WHERE id = ?", &[&to, &job.id])? > 0)
}

pub fn set_due(tx: &Tx, job: JobId, due_at: Option<Time>) -> Result<()> {
    tx.execute("UPDATE jobs SET due_at = ? WHERE id = ?", &[&due_at, &job]).map(drop)
}

pub fn remove(tx: &Tx, job: JobId) -> Result<()> {
    tx.execute("DELETE FROM jobs WHERE id = ?", &[&job]).map(drop)
}

/// A worker speaks only for its own jobs.
pub fn own(db: &Db, worker: WorkerId, id: &str) -> Result<Option<Job>> {
    db.find("WHERE id = ? AND worker = ?", &[&id.parse::<JobId>().ok(), &worker])
}

pub fn of_task(db: &Db, task: TaskId) -> Result<Vec<Job>> {
    db.all("WHERE task = ?", &[&task])
}

pub fn of_project(db: &Db, project: ProjectId, kind: Kind) -> Result<Vec<Job>> {
    db.all("WHERE project = ? AND kind = ? ORDER BY due_at, id", &[&project, &kind])
}

pub fn on(db: &Db, worker: WorkerId) -> Result<Vec<Job>> {
    db.all("WHERE worker = ?", &[&worker])
}

pub fn live_on(db: &Db, worker: WorkerId) -> Result<Vec<Job>> {
    db.all("WHERE worker = ? AND state != 'queued'", &[&worker])
}

pub fn live_in(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Job>> {
    db.find("WHERE worker = ? AND folder = ? AND state != 'queued'", &[&worker, &folder])
}

/// Oldest first, except that cleaning comes last.
pub fn due_on(db: &Db, worker: WorkerId, now: Time) -> Result<Vec<Job>> {
    db.all(
        "WHERE worker = ? AND state = 'queued' AND due_at <= ? ORDER BY kind = 'clean', due_at, id",
        &[&worker, &now],
    )
}

pub fn cleaning_of(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Job>> {
    db.find("WHERE worker = ? AND folder = ? AND kind = 'clean' AND state = 'queued'", &[&worker, &folder])
}
