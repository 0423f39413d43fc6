//! Keeps a task's jobs in line with the task's state.

use belay_protocol::api::WorkerStatus;

use super::kinds::{self, TaskStep};
use super::queue;
use crate::Result;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::changes;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::store::Tx;

/// Queues the one job that a task's state calls for, and cancels the jobs of its other steps.
pub fn reconcile_task_jobs(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    let wanted = kinds::wanted_step(task.state, task.merge_state);
    let wanted_kind = wanted.map(|(kind, _)| kind);
    let mut has_wanted_job = false;
    for job in jobs::list_for_task(tx, task.id)? {
        if Some(job.kind) == wanted_kind && job.state != JobState::Stopping {
            has_wanted_job = true;
        } else if kinds::handler(job.kind).task_step().is_some() {
            queue::cancel(tx, &job)?;
        }
    }
    if !has_wanted_job && let Some((kind, step)) = wanted {
        enqueue_step(tx, initiator, task, kind, step)?;
    }
    for &kind in JobKind::ALL {
        kinds::handler(kind).on_task_changed(tx, task)?;
    }
    Ok(())
}

fn enqueue_step(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    kind: JobKind,
    step: &dyn TaskStep,
) -> Result<()> {
    let Some(changes) = changes::find(tx, task.id)? else {
        return Ok(());
    };
    let worker: Worker = tx.get(step.worker(tx, &changes)?)?;
    let job = Job {
        task: Some(task.id),
        ..Job::new(
            tx,
            task.org,
            kind,
            worker.id,
            task.project,
            step.folder(tx, task)?,
        )
    };
    if worker.status == WorkerStatus::Revoked {
        return kinds::handler(kind).on_worker_revoked(tx, initiator, &job, &worker);
    }
    queue::enqueue(tx, &job)
}
