//! Admission: the checks that a queued work item must pass before it starts. Dispatch starts only
//! items that have no blocked reason, and users see the same reason as the item's wait reason.
//!
//! Any change that can unblock an item must also request a dispatch for the agent's worker.

pub mod capabilities;
pub mod disk_space;
pub mod repository_pause;

use belay_protocol::api::{Lifecycle, Waiting, WaitingReason, WorkKind};
use belay_protocol::ids::{ActorId, WorkerId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::checkouts;
use crate::db::jobs;
use crate::db::reads::visibility;
use crate::db::repositories::pauses;
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run};
use crate::db::workers::Worker;
use crate::services::models::{self, ModelSettings};
use crate::services::run_modes;
use crate::services::spending::{budgets, org_pause, providers};
use crate::services::wait_reason::{self, first_line, waiting};
use crate::store::{self, Db};

/// Why a queued item cannot start now, in words that `viewer` may see. Without an item, answers for
/// a new item at the front of the agent's queue.
pub fn blocked_reason(
    db: &Db,
    viewer: ActorId,
    agent: &Agent,
    item: Option<&WorkItem>,
) -> Result<Option<Waiting>> {
    let settings = match item {
        Some(item) => models::for_item(db, agent, item)?,
        None => models::for_agent(agent),
    };
    find_reason(db, viewer, agent, item, Some(&settings))
}

/// Whether the agent can start nothing now, whichever model the work names.
pub fn is_agent_blocked(db: &Db, agent: &Agent) -> Result<bool> {
    Ok(find_reason(db, agent.id, agent, None, None)?.is_some())
}

/// Whether an item's model or effort keeps it from starting.
pub fn is_model_blocked(db: &Db, worker: &Worker, agent: &Agent, item: &WorkItem) -> Result<bool> {
    let settings = models::for_item(db, agent, item)?;
    Ok(
        capabilities::missing_for_model(worker, agent, &settings).is_some()
            || providers::blocked_reason(db, worker, agent, Some(&settings))?.is_some(),
    )
}

fn find_reason(
    db: &Db,
    viewer: ActorId,
    agent: &Agent,
    item: Option<&WorkItem>,
    settings: Option<&ModelSettings>,
) -> Result<Option<Waiting>> {
    let name = agent.name.as_str();
    let worker = match (agent.lifecycle, find_agent_worker(db, agent)?) {
        (Lifecycle::Starting | Lifecycle::Running, Some(worker)) => worker,
        (Lifecycle::Failed, _) => {
            let detail = format!(
                "{name} has failed: {}",
                first_line(agent.failure.as_deref())
            );
            return Ok(waiting(WaitingReason::AgentFailed, Some(name), detail));
        }
        _ => {
            let detail = format!("{name} is stopped. This work continues when the agent starts.");
            return Ok(waiting(WaitingReason::AgentStopped, Some(name), detail));
        }
    };
    if let Some(reason) = worker_unavailable(db, &worker)? {
        return Ok(Some(reason));
    }
    if agent.lifecycle == Lifecycle::Starting {
        return Ok(waiting(
            WaitingReason::AgentStarting,
            Some(name),
            format!("{name} is starting."),
        ));
    }
    if let Some(missing) = capabilities::missing_for_agent(db, &worker, agent)? {
        return Ok(capabilities::wait_reason(&worker, missing));
    }
    if let Some(reason) = spending_blocked(db, agent, item)? {
        return Ok(Some(reason));
    }
    if let Some(paused) = providers::blocked_reason(db, &worker, agent, settings)? {
        return Ok(Some(paused));
    }
    if let Some(settings) = settings
        && let Some(missing) = capabilities::missing_for_model(&worker, agent, settings)
    {
        return Ok(capabilities::wait_reason(&worker, missing));
    }
    if let Some(item) = item
        && let Some(reason) = item_blocked(db, &worker, item)?
    {
        return Ok(Some(reason));
    }
    if let Some(run) = runs::find_live_for_agent(db, agent.id)? {
        return queued_behind(db, viewer, agent, &run);
    }
    no_free_slot(db, &worker)
}

fn worker_unavailable(db: &Db, worker: &Worker) -> Result<Option<Waiting>> {
    if let Some(offline) = wait_reason::offline(worker) {
        return Ok(Some(offline));
    }
    if worker.draining {
        let detail = format!(
            "The worker {} is draining, so nothing new starts there.",
            worker.name
        );
        return Ok(waiting(
            WaitingReason::WorkerDraining,
            Some(&worker.name),
            detail,
        ));
    }
    disk_space::blocked_reason(db, worker.id)
}

fn spending_blocked(db: &Db, agent: &Agent, item: Option<&WorkItem>) -> Result<Option<Waiting>> {
    if let Some(paused) = org_pause::blocked_reason(db, agent.org)? {
        return Ok(Some(paused));
    }
    let task = match item {
        Some(item) => run_modes::charged_task(db, item)?,
        None => None,
    };
    budgets::blocked_reason(db, agent, task, store::now())
}

fn item_blocked(db: &Db, worker: &Worker, item: &WorkItem) -> Result<Option<Waiting>> {
    if let Some(missing) = capabilities::missing_for_item(db, worker, item)? {
        return Ok(capabilities::wait_reason(worker, missing));
    }
    if let Some(paused) = repository_blocked(db, worker, item)? {
        return Ok(Some(paused));
    }
    if let (Some(reason), Some(until)) = (item.hold, item.hold_until) {
        return Ok(wait_reason::retry_at(reason, until));
    }
    folder_in_use(db, worker.id, &item.folder)
}

fn repository_blocked(db: &Db, worker: &Worker, item: &WorkItem) -> Result<Option<Waiting>> {
    if item.kind == WorkKind::Reflection || pauses::list_on_worker(db, worker.id)?.is_empty() {
        return Ok(None);
    }
    match checkouts::find_project(db, &db.get(item.conversation)?)? {
        Some(project) => repository_pause::blocked_reason(db, project, worker),
        None => Ok(None),
    }
}

/// The agent is busy with `run`, whose task is named only if `viewer` may see it.
fn queued_behind(db: &Db, viewer: ActorId, agent: &Agent, run: &Run) -> Result<Option<Waiting>> {
    let is_visible = visibility::can_see_conversation(db, viewer, run.conversation)?;
    let task_key = if is_visible {
        run.task_key.as_deref()
    } else {
        None
    };
    let work = task_key.unwrap_or("other work");
    let detail = format!("Queued behind {work}, which {} is busy with.", agent.name);
    Ok(waiting(WaitingReason::QueuedBehind, task_key, detail))
}

/// `Some` if all of a worker's slots are taken. Runs and jobs share the slots.
pub fn no_free_slot(db: &Db, worker: &Worker) -> Result<Option<Waiting>> {
    let run_count = runs::count_live_on_worker(db, worker.id)?;
    let job_count = jobs::count_started_on_worker(db, worker.id)?;
    if run_count + job_count < worker.slots {
        return Ok(None);
    }
    let detail = format!(
        "All {} slots of the worker {} are taken.",
        worker.slots, worker.name
    );
    Ok(waiting(
        WaitingReason::NoFreeSlot,
        Some(&worker.name),
        detail,
    ))
}

/// `Some` if a run or a job is using the folder.
pub fn folder_in_use(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Waiting>> {
    if runs::find_live_in_folder(db, worker, folder)?.is_none()
        && jobs::find_started_in_folder(db, worker, folder)?.is_none()
    {
        return Ok(None);
    }
    let detail = "An earlier run in the same folder has not exited yet.".to_owned();
    Ok(waiting(WaitingReason::PreviousRun, None, detail))
}

pub fn find_agent_worker(db: &Db, agent: &Agent) -> Result<Option<Worker>> {
    agent.worker.map(|worker| db.get(worker)).transpose()
}
