//! One module for each kind of job, with everything that is particular to that kind.
//!
//! To add a kind, add a variant to [`JobKind`], implement [`JobHandler`] in a new module, and list
//! it in [`handler`]. If tasks wait for the new kind, also implement [`TaskStep`].

pub mod archive;
pub mod cleanup;
pub mod detect_changes;
mod merge;
pub(super) mod poll_pr;
pub mod probe;
mod submit;
mod warm;

use belay_protocol::api::{MergeState, TaskState, Waiting};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::{self as wire, JobResult};

use super::queue;
use super::retry::refused;
use crate::Result;
use crate::db::jobs::{Job, JobKind};
use crate::db::repositories::changes::CodeChanges;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

const DEFAULT_MAX_RETRIES: u32 = 5;

pub(super) fn handler(kind: JobKind) -> &'static dyn JobHandler {
    match kind {
        JobKind::ProbeRepository => &probe::ProbeRepository,
        JobKind::Submit => &submit::Submit,
        JobKind::Merge => &merge::Merge,
        JobKind::PollPullRequest => &poll_pr::PollPullRequest,
        JobKind::Cleanup => &cleanup::Cleanup,
        JobKind::Warm => &warm::Warm,
        JobKind::RemoveWarm => &warm::RemoveWarm,
        JobKind::Archive => &archive::Archive,
        JobKind::DetectChanges => &detect_changes::DetectChanges,
    }
}

/// The behaviour of one kind of job. The methods are in the order of a job's life.
pub(super) trait JobHandler {
    /// `Some` if a task waits for jobs of this kind, in which case `reconcile` queues and cancels
    /// them. Any other kind queues its own jobs.
    fn task_step(&self) -> Option<&dyn TaskStep>;

    /// Called for every kind after a task has changed and its steps have been reconciled.
    fn on_task_changed(&self, _tx: &Tx, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// The capability that the job's worker must have, given the settings of the job's project.
    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability>;

    /// Whether a worker that lacks [`Capability::Revisions`] would run the job wrongly.
    fn needs_revisions(
        &self,
        db: &Db,
        settings: &RepositorySettings,
        task: Option<&Task>,
    ) -> Result<bool>;

    /// Whether the job must wait while a disk is nearly full.
    fn needs_disk_space(&self) -> bool {
        true
    }

    /// Why a due job cannot start, apart from its worker, the disks and its folder.
    fn blocked_reason(&self, _db: &Db, _job: &Job) -> Result<Option<Waiting>> {
        Ok(None)
    }

    /// Builds the spec that the worker runs. Returns `None` if the job needs a repository and the
    /// project no longer has one.
    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>>;

    /// Called when the start command has been queued for the worker.
    fn on_started(&self, _tx: &Tx, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Called when the job has been deleted, for whatever reason.
    fn on_removed(&self, _tx: &Tx, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Applies the job's result to its task or project.
    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()>;

    /// Called in place of [`Self::on_result`] if the job finished although it was canceled.
    fn on_result_after_cancel(&self, _tx: &Tx, _job: &Job, _result: JobResult) -> Result<()> {
        Ok(())
    }

    /// Called in place of [`Self::on_result`] if the job's worker is revoked.
    fn on_worker_revoked(
        &self,
        tx: &Tx,
        initiator: Initiator,
        job: &Job,
        worker: &Worker,
    ) -> Result<()> {
        let reason = format!(
            "The worker {} was revoked. Move the agent to another worker, or reassign the task.",
            worker.name
        );
        self.on_result(tx, initiator, job, refused(reason))
    }

    /// How many times in a row a job that ends without a result is retried.
    fn max_retries(&self) -> u32 {
        DEFAULT_MAX_RETRIES
    }

    /// Queues the next attempt of a job that ended without a result.
    fn enqueue_retry(&self, tx: &Tx, _initiator: Initiator, retry: &Job) -> Result<()> {
        queue::enqueue(tx, retry)
    }
}

/// A kind of job that a task waits for. At most one step is wanted for a task at a time.
pub(super) trait TaskStep {
    fn is_wanted(&self, state: TaskState, merge_state: Option<MergeState>) -> bool;

    fn worker(&self, db: &Db, changes: &CodeChanges) -> Result<WorkerId>;

    fn folder(&self, db: &Db, task: &Task) -> Result<String>;

    /// What the task waits for outside Belay while it has this job, if anything.
    fn external_wait_reason(&self, _db: &Db, _task: &Task) -> Result<Option<Waiting>> {
        Ok(None)
    }
}

/// The step that a task in this state needs, if any.
pub(super) fn wanted_step(
    state: TaskState,
    merge_state: Option<MergeState>,
) -> Option<(JobKind, &'static dyn TaskStep)> {
    wanted_steps(state, merge_state).next()
}

fn wanted_steps(
    state: TaskState,
    merge_state: Option<MergeState>,
) -> impl Iterator<Item = (JobKind, &'static dyn TaskStep)> {
    JobKind::ALL
        .iter()
        .filter_map(|&kind| Some((kind, handler(kind).task_step()?)))
        .filter(move |(_, step)| step.is_wanted(state, merge_state))
}

/// The records that a job's spec is built from, as they are when the job starts.
pub(super) struct SpecInputs<'a> {
    pub job: &'a Job,
    pub worker: Worker,
    pub settings: RepositorySettings,
    pub repository: Option<wire::Repository>,
    pub task: Option<Task>,
    pub changes: Option<CodeChanges>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_state_needs_at_most_one_step() {
        let merge_states = || MergeState::ALL.iter().copied().map(Some).chain([None]);
        for &state in TaskState::ALL {
            for merge_state in merge_states() {
                let expected = match (state, merge_state) {
                    (TaskState::Checking, _) => vec![JobKind::Submit],
                    (TaskState::Verified, Some(MergeState::PullRequest)) => {
                        vec![JobKind::PollPullRequest]
                    }
                    _ => vec![],
                };
                let wanted: Vec<JobKind> = wanted_steps(state, merge_state)
                    .map(|(kind, _)| kind)
                    .collect();
                assert_eq!(wanted, expected, "{state}, {merge_state:?}");
            }
        }
    }
}
