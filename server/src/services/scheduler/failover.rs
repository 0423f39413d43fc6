//! Work whose worker is away: when it moves elsewhere, and when a person is told.

use std::time::Duration;

use belay_protocol::api::{AttentionKind, Lifecycle, TaskState, WorkKind, WorkState, WorkerStatus};
use belay_protocol::ids::{ActorId, OrgId, TaskId, WorkerId};

use super::placement;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::inbox::{self, Item};
use crate::db::runs::{self, Run, work_items};
use crate::db::tasks::Task;
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::db::{jobs, watchdog};
use crate::domain_events::Initiator;
use crate::services::runs::watchdog::span;
use crate::store::Tx;

/// Looks at each agent whose worker is away, or was.
pub fn reconcile_org(tx: &Tx, initiator: Initiator, org: OrgId, changed: Option<WorkerId>) -> Result<()> {
    // After a restart every worker comes by here, so this begins with the workers, and passes over those that left
    // only a moment ago. Their agents have timers.
    let agents: Vec<ActorId> = tx.values(
        "SELECT a.id FROM workers w CROSS JOIN agents a ON a.worker = w.id WHERE w.org = ?1
         AND (w.id = ?2 OR w.draining OR (w.status = 'offline' AND (?2 IS NULL OR w.status_since <= ?3)))
         AND (w.id = ?2 OR ?2 IS NULL OR a.worker_labels != '[]')
         AND (EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'active')
            OR EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'queued'))",
        &[&org, &changed, &(tx.now - placement::BLINK)],
    )?;
    agents.into_iter().try_for_each(|agent| reconcile_agent(tx, initiator, agent))?;
    let sql =
        "SELECT task FROM jobs WHERE org = ?1 AND kind != 'clean' AND task IS NOT NULL AND (?2 IS NULL OR worker = ?2)";
    tx.values::<TaskId>(sql, &[&org, &changed])?
        .into_iter()
        .try_for_each(|task| reconcile_task_job(tx, initiator, task))
}

/// Tells a person, in time, of a task whose check or merge is on a worker that is offline.
pub fn reconcile_task_job(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<()> {
    let kind = AttentionKind::LostWorker;
    let job = jobs::of_task(tx, id)?.into_iter().find(jobs::Job::counts);
    let worker = job.map(|job| tx.get::<Worker>(job.worker)).transpose()?;
    let Some(worker) = worker.filter(|worker| worker.status == WorkerStatus::Offline) else {
        return inbox::keep(tx, initiator, kind, id.0, None);
    };
    let (task, patience) = (tx.get::<Task>(id)?, watchdog::of(tx, worker.org)?.offline_seconds);
    let lost_at = worker.status_since + Duration::from_secs(patience.into());
    if lost_at > tx.now {
        inbox::keep(tx, initiator, kind, id.0, None)?;
        return timers::set(tx, Timer::WatchJob(id), lost_at);
    }
    let to = if task.state == TaskState::Checking { "checked" } else { "merged" };
    let summary = format!(
        "The worker {} has been offline for {}, and {} is to be {to} there.",
        worker.name,
        span(patience),
        task.key()
    );
    let item = Item { conversation: Some(task.conversation), ..Item::new(tx, task.org, kind, id.0, &summary) };
    inbox::keep(tx, initiator, kind, id.0, Some(item))
}

/// If an agent has work and its worker is away, moves what may move, tells a person of the rest in time, and sets
/// the timer for whatever is not due yet.
pub fn reconcile_agent(tx: &Tx, initiator: Initiator, id: ActorId) -> Result<()> {
    let kind = AttentionKind::LostWorker;
    let agent: Agent = tx.get(id)?;
    let worker = agent.worker.map(|worker| tx.get::<Worker>(worker)).transpose()?;
    let Some(worker) = worker.filter(|worker| worker.status == WorkerStatus::Offline || worker.draining) else {
        return inbox::keep(tx, initiator, kind, id.0, None);
    };
    let items = work_items::unfinished_of(tx, id)?;
    // A run whose item is over anyway only waits to be told so, and a parked item waits for something else.
    let over = runs::live_of(tx, id)?.filter(Run::ends_item).map(|run| run.item);
    let Some(first) = items.iter().find(|item| item.state != WorkState::WaitingInput && Some(item.id) != over) else {
        return inbox::keep(tx, initiator, kind, id.0, None);
    };

    let patience = watchdog::of(tx, agent.org)?.offline_seconds;
    let up = matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running);
    let lost_at = Some(worker.status_since + Duration::from_secs(patience.into()))
        .filter(|_| up && worker.status == WorkerStatus::Offline);
    let item = lost_at.filter(|at| *at <= tx.now).map(|_| {
        let work =
            first.task_key.as_deref().filter(|_| first.kind != WorkKind::Conversation).unwrap_or("a conversation");
        let summary = format!(
            "The worker {} has been offline for {}, and {} has {work} on it.",
            worker.name,
            span(patience),
            agent.name
        );
        Item {
            conversation: Some(first.conversation),
            agent: Some(id),
            ..Item::new(tx, agent.org, kind, id.0, &summary)
        }
    });
    inbox::keep(tx, initiator, kind, id.0, item)?;

    let moves_at = placement::fail_over(tx, &agent, &worker, &items)?;
    let next = [lost_at.filter(|at| *at > tx.now), moves_at].into_iter().flatten().min();
    next.map_or(Ok(()), |at| timers::set(tx, Timer::Watch(id), at))
}
