//! Jobs: plain commands, such as a check or a merge, that a worker runs under their own supervisor.
//!
//! A job moves `queued → sent → running`, may move to `stopping` from either of the last two, and
//! is deleted when it ends. A retry gets a new id, because a supervisor never repeats a launch.

use belay_protocol::ids::{JobId, OrgId, ProjectId, TaskId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::Result;
use crate::db::repositories::merge_queue::Candidate;
use crate::store::{Db, Json, Tx, record};

string_enum! {
    /// What a job does. Each kind has a module in `services::jobs::kinds`.
    JobKind {
        /// Tests that a worker can reach the project's repository.
        ProbeRepository = "access",
        /// Commits, checks and publishes a task's work.
        Submit = "seal",
        /// Tests a candidate of a merge queue, or opens a task's pull request.
        Merge = "merge",
        /// Reads the state of a task's pull request once.
        PollPullRequest = "follow",
        /// Prepares a warm folder, or compares a pool's folders with the base branch.
        Warm = "warm",
        /// Removes a warm folder that no task has taken.
        RemoveWarm = "remove_warm",
        /// Removes a folder.
        Cleanup = "clean",
        /// Archives the folder of a task that has no repository.
        Archive = "archive",
        /// Finds out whether a follow-up has changed the files of a completed task.
        DetectChanges = "detect_changes",
    }
}

impl JobKind {
    pub fn takes_slot(self) -> bool {
        !matches!(self, Self::Warm | Self::RemoveWarm)
    }
}

string_enum! {
    JobState {
        Queued = "queued",
        /// The worker has not acknowledged the start command yet.
        Sent = "sent",
        Running = "running",
        /// The job was canceled, and its process may still be running.
        Stopping = "stopping",
    }
}

impl JobState {
    fn can_move_to(self, next: Self) -> bool {
        use JobState::*;
        matches!(
            (self, next),
            (Queued, Sent) | (Sent, Running) | (Sent | Running, Stopping)
        )
    }
}

record! {
    Job in "jobs" {
        id: JobId,
        org: OrgId,
        kind: JobKind,
        state: JobState,
        worker: WorkerId,
        project: ProjectId,
        task: Option<TaskId>,
        /// No run and no other job may use this folder while the job runs.
        folder: String,
        /// The earliest time at which the job may start. `None` if it is not scheduled yet.
        due_at: Option<Time>,
        /// The number of earlier attempts.
        earlier_attempts as "rounds": u32,
        /// Consecutive failures: how many of the latest attempts ended without a result.
        faults: u32,
        /// What a merge job tests. `task` is its last member.
        candidate: Option<Json<Candidate>>,
    }
}

record! {
    /// What the watchdog knows of a job that has started. Each attempt begins anew.
    JobProgress in "jobs" {
        worked_seconds: u32,
        /// The time since `quiet_since`, as the watchdog counts it.
        quiet_seconds: u32,
        /// The job's last output or change of state.
        quiet_since: Option<Time>,
        /// The last status message, such as "Running the check".
        step: Option<String>,
    }
}

impl Job {
    /// A job that is due now and belongs to no task. It is not stored yet.
    pub fn new(
        tx: &Tx,
        org: OrgId,
        kind: JobKind,
        worker: WorkerId,
        project: ProjectId,
        folder: String,
    ) -> Self {
        Self {
            id: JobId::new(),
            org,
            kind,
            state: JobState::Queued,
            worker,
            project,
            task: None,
            folder,
            due_at: Some(tx.now),
            earlier_attempts: 0,
            faults: 0,
            candidate: None,
        }
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.candidate.as_ref().map(|candidate| &candidate.0)
    }

    /// Whether the job runs the code of other tasks besides its own.
    pub fn is_batch(&self) -> bool {
        self.candidate()
            .is_some_and(|candidate| candidate.members.len() > 1)
    }

    /// The attempt that follows one that produced a result. It is not stored yet.
    pub fn next_attempt(&self, due_at: Time) -> Self {
        Self {
            id: JobId::new(),
            state: JobState::Queued,
            due_at: Some(due_at),
            earlier_attempts: self.attempt_number(),
            faults: 0,
            ..self.clone()
        }
    }

    /// The same attempt again, in the same place in the queue. It is not stored yet.
    pub fn repeat(&self) -> Self {
        Self {
            id: JobId::new(),
            state: JobState::Queued,
            ..self.clone()
        }
    }

    /// The number of this attempt, counted from 1.
    pub fn attempt_number(&self) -> u32 {
        self.earlier_attempts + 1
    }

    /// Whether any earlier attempt produced a result.
    pub fn has_earlier_result(&self) -> bool {
        self.earlier_attempts != self.faults
    }
}

pub fn insert(tx: &Tx, job: &Job) -> Result<()> {
    tx.insert(job)
}

/// Moves a job to a later state. Returns `false`, and changes nothing, if the move is not allowed.
pub fn advance(tx: &Tx, job: &Job, to: JobState) -> Result<bool> {
    if !job.state.can_move_to(to) {
        return Ok(false);
    }
    let sql = "UPDATE jobs SET state = ?, quiet_seconds = 0, quiet_since = ? WHERE id = ?";
    Ok(tx.execute(sql, &[&to, &tx.now, &job.id])? > 0)
}

/// Resets a job's time without output. With `None`, its step stays the same.
pub fn record_output(tx: &Tx, job: JobId, step: Option<&str>) -> Result<()> {
    tx.execute(
        "UPDATE jobs SET quiet_seconds = 0, quiet_since = ?, step = coalesce(?, step) WHERE id = ?",
        &[&tx.now, &step, &job],
    )?;
    Ok(())
}

pub fn add_seconds(tx: &Tx, job: JobId, worked: u32, quiet: u32) -> Result<()> {
    tx.execute(
        "UPDATE jobs SET worked_seconds = worked_seconds + ?, quiet_seconds = quiet_seconds + ? WHERE id = ?",
        &[&worked, &quiet, &job],
    )?;
    Ok(())
}

pub fn set_due_at(tx: &Tx, job: JobId, due_at: Option<Time>) -> Result<()> {
    tx.execute("UPDATE jobs SET due_at = ? WHERE id = ?", &[&due_at, &job])?;
    Ok(())
}

pub fn delete(tx: &Tx, job: JobId) -> Result<()> {
    tx.execute("DELETE FROM jobs WHERE id = ?", &[&job])?;
    Ok(())
}

pub fn find(db: &Db, id: JobId) -> Result<Option<Job>> {
    db.find("WHERE id = ?", &[&id])
}

/// The job that a worker's lane belongs to. A worker may report only on its own jobs.
pub fn find_by_lane(db: &Db, worker: WorkerId, lane: &str) -> Result<Option<Job>> {
    db.find(
        "WHERE id = ? AND worker = ?",
        &[&lane.parse::<JobId>().ok(), &worker],
    )
}

pub fn list_for_task(db: &Db, task: TaskId) -> Result<Vec<Job>> {
    db.all("WHERE task = ?", &[&task])
}

pub fn list_for_project(db: &Db, project: ProjectId, kind: JobKind) -> Result<Vec<Job>> {
    db.all(
        "WHERE project = ? AND kind = ? ORDER BY due_at, id",
        &[&project, &kind],
    )
}

pub fn list_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Job>> {
    db.all("WHERE worker = ?", &[&worker])
}

/// The jobs for a worker's warm folders, the oldest first.
pub fn list_for_warm_folders(db: &Db, worker: WorkerId) -> Result<Vec<Job>> {
    db.all(
        "INDEXED BY jobs_for_warm_folders WHERE worker = ? AND kind IN ('warm', 'remove_warm')
         ORDER BY due_at, id",
        &[&worker],
    )
}

/// The jobs that have been sent to a worker.
pub fn list_started_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Job>> {
    db.all("WHERE worker = ? AND state != 'queued'", &[&worker])
}

pub fn find_started_in_folder(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Job>> {
    db.find(
        "WHERE worker = ? AND folder = ? AND state != 'queued'",
        &[&worker, &folder],
    )
}

/// Counts only the jobs that take a slot.
pub fn count_started_on_worker(db: &Db, worker: WorkerId) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM jobs WHERE worker = ? AND state != 'queued'
         AND kind NOT IN ('warm', 'remove_warm')",
        &[&worker],
    )
}

/// The first queued job after `after` that may start now. The oldest come first, except that
/// cleanups come last.
pub fn find_next_due(
    db: &Db,
    worker: WorkerId,
    now: Time,
    after: Option<&Job>,
) -> Result<Option<Job>> {
    let search = |is_cleanup: bool, after: Option<&Job>| {
        let due_at = after
            .and_then(|job| job.due_at)
            .map_or(i64::MIN, Time::millis);
        let id = after.map_or(JobId(Uuid::nil()), |job| job.id);
        db.find::<Job>(
            "INDEXED BY jobs_due WHERE worker = ? AND state = 'queued' AND (kind = 'clean') = ?
             AND (due_at, id) > (?, ?) AND due_at <= ? ORDER BY due_at, id",
            &[&worker, &is_cleanup, &due_at, &id, &now],
        )
    };
    if after.is_some_and(|job| job.kind == JobKind::Cleanup) {
        return search(true, after);
    }
    match search(false, after)? {
        Some(job) => Ok(Some(job)),
        None => search(true, None),
    }
}

/// Due jobs that between them need every capability that a worker's due jobs need: one cleanup of
/// each project, and all the others.
pub fn sample_due_on_worker(db: &Db, worker: WorkerId, now: Time) -> Result<Vec<Job>> {
    db.all(
        "WHERE id IN (SELECT min(id) FROM jobs WHERE worker = ? AND state = 'queued' AND due_at <= ?
         GROUP BY project, iif(kind = 'clean', NULL, id))",
        &[&worker, &now],
    )
}

/// A project's merges that have been sent to a worker.
pub fn list_started_merges(db: &Db, project: ProjectId) -> Result<Vec<Job>> {
    db.all(
        "INDEXED BY jobs_started_merges WHERE project = ? AND kind = 'merge' AND state != 'queued'",
        &[&project],
    )
}

pub fn find_queued_cleanup(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Job>> {
    db.find(
        "WHERE worker = ? AND folder = ? AND kind = 'clean' AND state = 'queued'",
        &[&worker, &folder],
    )
}

/// The tasks that have a job other than a cleanup, on one worker or on any.
pub fn list_waiting_tasks(db: &Db, org: OrgId, worker: Option<WorkerId>) -> Result<Vec<TaskId>> {
    match worker {
        Some(worker) => db.values(
            "SELECT task FROM jobs WHERE worker = ? AND kind != 'clean' AND task IS NOT NULL",
            &[&worker],
        ),
        None => db.values(
            "SELECT task FROM jobs INDEXED BY jobs_of_tasks
             WHERE org = ? AND kind != 'clean' AND task IS NOT NULL",
            &[&org],
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::JobState::{self, *};

    #[test]
    fn a_job_only_moves_forward() {
        let allowed = [
            (Queued, Sent),
            (Sent, Running),
            (Sent, Stopping),
            (Running, Stopping),
        ];
        for &from in JobState::ALL {
            for &to in JobState::ALL {
                assert_eq!(
                    from.can_move_to(to),
                    allowed.contains(&(from, to)),
                    "{from} to {to}"
                );
            }
        }
    }
}
