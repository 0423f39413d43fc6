//! Keeps a task's jobs in line with the task's state.

use belay_protocol::api::WorkerStatus;
use belay_protocol::ids::TaskId;

use super::kinds::{self, TaskStep};
use super::queue;
use crate::Result;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::changes;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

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
        // Blocking the task again would leave no way out, because its folder never comes back.
        if kind == JobKind::Submit {
            let reason = format!(
                "The task's folder was on the worker {}, which was revoked. Do the work that was \
                 not published again.",
                worker.name
            );
            tasks::apply(tx, initiator, task.id, TaskTransition::Redo, Some(reason))?;
            return Ok(());
        }
        return kinds::handler(kind).on_worker_revoked(tx, initiator, &job, &worker);
    }
    queue::enqueue(tx, &job)
}

/// The worker that a task's job of this kind would be queued on now.
pub fn find_step_worker(db: &Db, task: TaskId, kind: JobKind) -> Result<Option<Worker>> {
    let (Some(step), Some(changes)) = (kinds::handler(kind).task_step(), changes::find(db, task)?)
    else {
        return Ok(None);
    };
    db.get(step.worker(db, &changes)?).map(Some)
}

/// Cancels a job, and queues it again on another worker.
pub fn move_job(tx: &Tx, initiator: Initiator, job: &Job, to: &Worker) -> Result<()> {
    queue::cancel(tx, job)?;
    let moved = Job {
        worker: to.id,
        ..job.repeat()
    };
    kinds::handler(job.kind).enqueue_retry(tx, initiator, &moved)
}
