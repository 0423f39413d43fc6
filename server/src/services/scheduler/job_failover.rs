//! Failover for the job that a task waits for. A submission needs the task's folder, so it stays on
//! its worker. A merge needs only the published commit, so it follows the task's agent.

use belay_protocol::api::{InboxItemKind, WorkerStatus};
use belay_protocol::ids::{OrgId, TaskId, WorkerId};

use super::failover::OfflineDeadline;
use crate::Result;
use crate::db::inbox::{self, InboxItem};
use crate::db::jobs::{self, Job, JobKind};
use crate::db::repositories::changes;
use crate::db::tasks::Task;
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::find_blocking_job;
use crate::services::jobs::kinds::merge;
use crate::services::jobs::reconcile::{find_step_worker, move_job};
use crate::services::runs::watchdog::format_duration;
use crate::store::Tx;

const INBOX_KIND: InboxItemKind = InboxItemKind::OfflineWorker;

/// Reconciles the tasks that have a job on one worker, or on any.
pub fn reconcile_jobs(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    worker: Option<WorkerId>,
) -> Result<()> {
    for task in jobs::list_waiting_tasks(tx, org, worker)? {
        if tx.is_over_budget() {
            timers::set(tx, Timer::JobFailover(task), tx.now)?;
        } else {
            reconcile_task_job(tx, initiator, task)?;
        }
    }
    Ok(())
}

/// Handles a task whose job is on a worker that has been offline for too long. The job moves if it
/// can, and otherwise has an inbox item.
pub fn reconcile_task_job(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<()> {
    let item = fail_over(tx, initiator, id)?;
    inbox::upsert_or_close(tx, initiator, INBOX_KIND, id.0, item)?;
    merge::release_queue_if_abandoned(tx, id)
}

/// Returns the inbox item that the task needs, if any.
fn fail_over(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<Option<InboxItem>> {
    let Some(job) = find_blocking_job(tx, id)? else {
        return Ok(None);
    };
    let worker: Worker = tx.get(job.worker)?;
    if worker.status != WorkerStatus::Offline {
        return Ok(None);
    }
    let deadline = OfflineDeadline::load(tx, &worker)?;
    if deadline.expires_at > tx.now {
        timers::set(tx, Timer::JobFailover(id), deadline.expires_at)?;
        return Ok(None);
    }
    if let Some(target) = find_step_worker(tx, id, job.kind)?
        && target.id != worker.id
        && target.status != WorkerStatus::Revoked
    {
        move_job(tx, initiator, &job, &target)?;
        return fail_over(tx, initiator, id);
    }
    inbox_item(tx, &tx.get(id)?, &job, &worker, deadline.seconds).map(Some)
}

/// The item names the agent if moving that agent moves the job.
fn inbox_item(tx: &Tx, task: &Task, job: &Job, worker: &Worker, seconds: u32) -> Result<InboxItem> {
    let (step, agent) = match job.kind {
        JobKind::Submit => ("checked", None),
        _ => (
            "merged",
            changes::find(tx, task.id)?.map(|changes| changes.agent),
        ),
    };
    let summary = format!(
        "The worker {} has been offline for {}, and {} is waiting to be {step} there.",
        worker.name,
        format_duration(seconds),
        task.key()
    );
    Ok(InboxItem {
        conversation: Some(task.conversation),
        agent,
        ..InboxItem::new(tx, task.org, INBOX_KIND, task.id.0, &summary)
    })
}
