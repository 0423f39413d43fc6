//! Failover for the job that a task waits for. A submission needs the task's folder, so it stays on
//! its worker. The poll of a pull request follows the task's agent. The merge queue finds other
//! workers by itself, and a queued task has an inbox item only if there is none.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, WorkerStatus};
use belay_protocol::ids::{OrgId, TaskId, WorkerId};

use super::failover::OfflineDeadline;
use crate::Result;
use crate::db::inbox::{self, InboxItem};
use crate::db::jobs::{self, JobKind};
use crate::db::repositories::{changes, merge_queue};
use crate::db::tasks::Task;
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::find_blocking_job;
use crate::services::jobs::merge_queue::waits_for_home;
use crate::services::jobs::reconcile::{find_step_worker, move_job};
use crate::services::runs::watchdog::format_duration;
use crate::store::Tx;

const INBOX_KIND: InboxItemKind = InboxItemKind::OfflineWorker;
/// How often a queued task is looked at while other workers stand in for its own.
const STAND_IN_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Reconciles the tasks that have a job on one worker, or on any.
pub fn reconcile_jobs(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    worker: Option<WorkerId>,
) -> Result<()> {
    let mut tasks = jobs::list_waiting_tasks(tx, org, worker)?;
    for queue in merge_queue::list_for_org(tx, org)? {
        merge_queue::request_planning(tx, queue.id)?;
        let entries = merge_queue::list_front(tx, queue.id)?;
        tasks.extend(entries.iter().map(|entry| entry.task));
    }
    for task in tasks {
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
    inbox::upsert_or_close(tx, initiator, INBOX_KIND, id.0, item)
}

/// Returns the inbox item that the task needs, if any.
fn fail_over(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<Option<InboxItem>> {
    let job = find_blocking_job(tx, id)?;
    let worker: Worker = match (&job, merge_queue::find_entry(tx, id)?) {
        (Some(job), _) => tx.get(job.worker)?,
        (None, Some(entry)) => tx.get(entry.home)?,
        (None, None) => return Ok(None),
    };
    if worker.status != WorkerStatus::Offline {
        return Ok(None);
    }
    let deadline = OfflineDeadline::load(tx, &worker)?;
    if deadline.expires_at > tx.now {
        timers::set(tx, Timer::JobFailover(id), deadline.expires_at)?;
        return Ok(None);
    }
    let Some(job) = job else {
        if waits_for_home(tx, id)? {
            return inbox_item(tx, &tx.get(id)?, JobKind::Merge, &worker, deadline.seconds)
                .map(Some);
        }
        timers::set(tx, Timer::JobFailover(id), tx.now + STAND_IN_CHECK_INTERVAL)?;
        return Ok(None);
    };
    if let Some(target) = find_step_worker(tx, id, job.kind)?
        && target.id != worker.id
        && target.status != WorkerStatus::Revoked
    {
        move_job(tx, initiator, &job, &target)?;
        return fail_over(tx, initiator, id);
    }
    inbox_item(tx, &tx.get(id)?, job.kind, &worker, deadline.seconds).map(Some)
}

/// The item names the agent if moving that agent moves the job.
fn inbox_item(
    tx: &Tx,
    task: &Task,
    kind: JobKind,
    worker: &Worker,
    seconds: u32,
) -> Result<InboxItem> {
    let (step, agent) = match kind {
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
