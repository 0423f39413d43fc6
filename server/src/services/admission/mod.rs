//! What keeps a queued item from starting. Dispatch starts only what passes [`closed`], and `waiting` shows its answer.
//! Whatever opens a gate must also mark the agent's worker, so that dispatch looks again.

pub mod disk_space;

use belay_protocol::api::{Lifecycle, Waiting, WaitingReason};
use belay_protocol::ids::{ActorId, ConversationId, WorkerId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::reads::visibility;
use crate::db::runs::work_items::Item;
use crate::db::workers::Worker;
use crate::db::{jobs, runs};
use crate::services::spending::{budgets, org_pause, providers};
use crate::services::wait_reason::{first_line, offline, retry, waiting};
use crate::store::{self, Db};

/// What a queued item waits for or, without one, what a new item at the front of the agent's queue would.
pub fn closed(db: &Db, viewer: ActorId, agent: &Agent, item: Option<&Item>) -> Result<Option<Waiting>> {
    use WaitingReason::*;
    let name = agent.name.as_str();
    let worker = match (agent.lifecycle, worker_of(db, agent)?) {
        (Lifecycle::Failed, _) => {
            return Ok(waiting(AgentFailed, Some(name), format!("{name} has failed: {}", first_line(&agent.failure))));
        }
        (Lifecycle::Starting | Lifecycle::Running, Some(worker)) => worker,
        _ => return Ok(waiting(AgentStopped, Some(name), format!("{name} is stopped. This goes on when it starts."))),
    };
    if let Some(offline) = offline(&worker) {
        return Ok(Some(offline));
    }
    if worker.draining {
        let detail = format!("The worker {} is draining, so nothing new starts there.", worker.name);
        return Ok(waiting(WorkerDraining, Some(&worker.name), detail));
    }
    if let Some(low) = disk_space::gate(db, worker.id)? {
        return Ok(Some(low));
    }
    if agent.lifecycle == Lifecycle::Starting {
        return Ok(waiting(AgentStarting, Some(name), format!("{name} is starting.")));
    }
    if let Some(paused) = org_pause::gate(db, agent.org)? {
        return Ok(Some(paused));
    }
    if let Some(spent) = budgets::gate(db, agent, item.and_then(|item| item.task), store::now())? {
        return Ok(Some(spent));
    }
    if let Some(refused) = providers::gate(db, &worker, &agent.runtime)? {
        return Ok(Some(refused));
    }
    if let Some(held) = item.and_then(held) {
        return Ok(Some(held));
    }
    if let Some(in_use) = item.map(|item| folder_in_use(db, worker.id, &item.folder)).transpose()?.flatten() {
        return Ok(Some(in_use));
    }
    if let Some(run) = runs::live_of(db, agent.id)? {
        return behind(db, viewer, name, run.conversation, run.task_key);
    }
    full(db, &worker)
}

pub fn full(db: &Db, worker: &Worker) -> Result<Option<Waiting>> {
    if slots_taken(db, worker.id)? < worker.slots {
        return Ok(None);
    }
    let detail = format!("All {} slots of the worker {} are taken.", worker.slots, worker.name);
    Ok(waiting(WaitingReason::NoFreeSlot, Some(&worker.name), detail))
}

/// Runs and jobs share a worker's slots.
fn slots_taken(db: &Db, worker: WorkerId) -> Result<u32> {
    Ok(runs::count_live_on(db, worker)? + jobs::live_on(db, worker)?.len() as u32)
}

pub fn folder_in_use(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Waiting>> {
    if runs::in_folder(db, worker, folder)?.is_none() && jobs::live_in(db, worker, folder)?.is_none() {
        return Ok(None);
    }
    Ok(waiting(WaitingReason::PreviousRun, None, "An earlier run in its folder has not exited yet.".to_owned()))
}

pub fn worker_of(db: &Db, agent: &Agent) -> Result<Option<Worker>> {
    agent.worker.map(|worker| db.get(worker)).transpose()
}

fn held(item: &Item) -> Option<Waiting> {
    retry(item.hold?, item.hold_until?)
}

fn behind(
    db: &Db,
    viewer: ActorId,
    agent: &str,
    conversation: ConversationId,
    task: Option<String>,
) -> Result<Option<Waiting>> {
    let task = if visibility::can_see_conversation(db, viewer, conversation)? { task } else { None };
    let detail = format!("It is behind {}, which {agent} is busy with.", task.as_deref().unwrap_or("other work"));
    Ok(waiting(WaitingReason::Behind, task.as_deref(), detail))
}
