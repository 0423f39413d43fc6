//! The job that finds out whether a follow-up has changed the files of a completed task.

use belay_protocol::api::{TaskState, WorkState, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::jobs::{Job, JobKind};
use crate::db::repositories::changes;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::runs::{Run, RunMode};
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::queue;
use crate::services::runs::follow_ups;
use crate::store::{Db, Tx};

pub(super) struct DetectChanges;

impl JobHandler for DetectChanges {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        None
    }

    fn required_capability(&self, _settings: &RepositorySettings) -> Option<Capability> {
        Some(Capability::ChangeDetection)
    }

    fn needs_revisions(&self, _: &Db, _: &RepositorySettings, _: Option<&Task>) -> Result<bool> {
        Ok(false)
    }

    fn build_spec(&self, _tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let commit = inputs.changes.and_then(|changes| changes.submitted_commit);
        Ok(Some(Work::DetectChanges(wire::DetectChanges { commit })))
    }

    fn on_result(&self, tx: &Tx, _: Initiator, job: &Job, result: JobResult) -> Result<()> {
        let task: Task = tx.get(job.task)?;
        let has_changed = match result.verdict() {
            Verdict::Done => false,
            Verdict::Resubmit => true,
            // The submit job repairs the folder, or tells a person what is wrong with it.
            _ => task.state == TaskState::Completed,
        };
        follow_ups::handle_comparison(tx, &task, job.worker, has_changed)
    }

    /// The folder is gone, and the published result stands.
    fn on_worker_revoked(&self, tx: &Tx, _: Initiator, job: &Job, worker: &Worker) -> Result<()> {
        follow_ups::handle_comparison(tx, &tx.get(job.task)?, worker.id, false)
    }
}

/// Queues the job after a follow-up. One that failed or was interrupted may have left its work half
/// done, so that is not submitted.
pub fn handle_run_end(tx: &Tx, run: &Run) -> Result<()> {
    if run.mode != RunMode::FollowUp || run.outcome != Some(WorkState::Done) {
        return Ok(());
    }
    let task: Task = tx.get(run.task)?;
    let worker: Worker = tx.get(run.worker)?;
    if !follow_ups::has_result(&task) || worker.status == WorkerStatus::Revoked {
        return follow_ups::handle_comparison(tx, &task, worker.id, false);
    }
    if !worker.has(Capability::ChangeDetection) {
        // An older worker cannot tell, so it submits the folder in any case.
        let submits = task.state == TaskState::Completed && changes::needs_submit(tx, &task)?;
        return follow_ups::handle_comparison(tx, &task, worker.id, submits);
    }
    let kind = JobKind::DetectChanges;
    let job = Job::new(
        tx,
        task.org,
        kind,
        run.worker,
        task.project,
        run.folder.clone(),
    );
    queue::enqueue(
        tx,
        &Job {
            task: Some(task.id),
            ..job
        },
    )
}
