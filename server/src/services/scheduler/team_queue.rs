//! The queue of tasks that are assigned to a team. A task is given to an agent only when that agent
//! can start it, so it never waits for an agent that is busy or offline.

use std::collections::BTreeSet;

use belay_protocol::api::{TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ActorId, TaskId, TeamId, WorkerId};
use uuid::Uuid;

use super::elastic;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::reads::{team_candidates, visibility};
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams::{self, QueueEntry, Team};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::admission::capabilities;
use crate::services::spending::providers;
use crate::services::wait_reason::waiting;
use crate::services::{admission, models, sandbox};
use crate::store::{Db, Tx};

/// Keeps a task in its team's queue exactly while it may start and has no assignee.
pub fn reconcile_task(tx: &Tx, task: &Task, may_start: bool) -> Result<()> {
    let is_available = may_start && task.state == TaskState::Open && task.assignee.is_none();
    if let Some(team) = teams::dequeue(tx, task.id)? {
        // Dispatch closes their inbox items, if no other work waits for the capability.
        for worker in teams::list_workers_missing_capabilities(tx, team)? {
            tx.request_dispatch(worker);
        }
    }
    let Some(team) = task.team.filter(|_| is_available) else {
        return Ok(());
    };
    let entry = QueueEntry {
        task: task.id,
        team,
        project: task.project,
        reviewer: task.reviewer.unwrap_or(ActorId(Uuid::nil())),
        sandboxed: sandbox::task_requires(tx, task.id)?,
        model_settings: match (&task.model, task.effort) {
            (None, None) => String::new(),
            settings => serde_json::json!(settings).to_string(),
        },
        rank: work_items::task_rank(task.priority),
    };
    // An agent that could take this task could also take the others of its group, so dispatch has
    // nothing new to do for a later one.
    if teams::enqueue(tx, &entry)? {
        request_dispatch(tx, team)?;
        elastic::wake_if_elastic(tx, team)?;
    }
    Ok(())
}

/// Requests a dispatch for the worker of each of a team's agents.
pub fn request_dispatch(tx: &Tx, team: TeamId) -> Result<()> {
    for worker in teams::list_workers(tx, team)? {
        tx.request_dispatch(worker);
    }
    Ok(())
}

/// Requests a dispatch for an agent's teams that have queued tasks, after a change to what the agent
/// may take.
pub fn request_dispatch_for_teammates(tx: &Tx, agent: ActorId) -> Result<()> {
    for team in teams::list_for_agent(tx, agent)? {
        if teams::count_queued(tx, team)? > 0 {
            request_dispatch(tx, team)?;
        }
    }
    Ok(())
}

/// Gives one free agent on a worker the first task in its teams' queues. The events of that
/// assignment request another dispatch pass.
pub(super) fn assign_next_task(tx: &Tx, worker: WorkerId) -> Result<()> {
    for agent in teams::list_idle_agents_with_queued_tasks(tx, worker)? {
        let agent: Agent = tx.get(agent)?;
        if admission::is_agent_blocked(tx, &agent)? || !elastic::may_take_tasks(tx, &agent, worker)?
        {
            continue;
        }
        if let Some(task) = find_task_for(tx, &agent, worker)? {
            return tasks::claim_for_agent(tx, Initiator::System, task, agent.id, &agent.name);
        }
    }
    Ok(())
}

/// The most urgent task in the queues of an agent's teams that it can see and does not review, and
/// whose model is not paused.
///
/// An agent whose worker lacks a capability leaves a task that needs it to a teammate that has it.
/// If there is no such teammate it takes the task, which then waits for the capability and says so.
fn find_task_for(db: &Db, agent: &Agent, worker: WorkerId) -> Result<Option<TaskId>> {
    let worker: Worker = db.get(worker)?;
    let mut heads = Vec::new();
    for team in teams::list_for_agent(db, agent.id)? {
        heads.extend(teams::list_group_heads(db, team)?);
    }
    heads.sort_by_key(|head| (head.rank, head.task));
    for head in heads {
        if head.reviewer == agent.id || !visibility::has_project_access(db, agent.id, head.project)?
        {
            continue;
        }
        let task: Task = db.get(head.task)?;
        let settings = models::for_task(db, agent, &task)?;
        if providers::blocked_reason(db, &worker, agent, Some(&settings))?.is_some() {
            continue;
        }
        let missing = if head.sandboxed && !worker.has(Capability::Sandbox) {
            Some(Capability::Sandbox)
        } else {
            capabilities::missing_for_model(&worker, agent, &settings)
        };
        match missing {
            Some(missing) if has_agent_with(db, missing, head.team, &task)? => {}
            _ => return Ok(Some(head.task)),
        }
    }
    Ok(None)
}

fn has_agent_with(db: &Db, capability: Capability, team: TeamId, task: &Task) -> Result<bool> {
    for agent in team_candidates::list(db, team, task)? {
        let worker = admission::find_agent_worker(db, &db.get(agent)?)?;
        if worker.is_some_and(|worker| worker.has(capability)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// If each of `agents` needs a capability that its worker lacks, the first such worker and
/// capability.
fn find_missing_for_all(db: &Db, agents: &[ActorId]) -> Result<Option<(Worker, Capability)>> {
    let mut first = None;
    for agent in agents {
        let agent: Agent = db.get(*agent)?;
        let Some(worker) = admission::find_agent_worker(db, &agent)? else {
            continue;
        };
        let Some(missing) = capabilities::missing_for_agent(db, &worker, &agent)? else {
            return Ok(None);
        };
        first.get_or_insert((worker, missing));
    }
    Ok(first)
}

/// The capabilities that keep a worker's idle agents from team tasks that no teammate can take.
pub(super) fn awaited_capabilities(db: &Db, worker: &Worker) -> Result<BTreeSet<Capability>> {
    let mut awaited = BTreeSet::new();
    for agent in teams::list_idle_agents_with_queued_tasks(db, worker.id)? {
        if let Some(missing) = capabilities::missing_for_agent(db, worker, &db.get(agent)?)?
            && !awaited.contains(&missing)
            && has_task_that_nobody_can_take(db, agent)?
        {
            awaited.insert(missing);
        }
    }
    Ok(awaited)
}

fn has_task_that_nobody_can_take(db: &Db, agent: ActorId) -> Result<bool> {
    for team in teams::list_for_agent(db, agent)? {
        for head in teams::list_group_heads(db, team)? {
            let candidates = team_candidates::list(db, team, &db.get(head.task)?)?;
            if candidates.contains(&agent) && find_missing_for_all(db, &candidates)?.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Why no agent has taken a task from its team's queue.
pub(super) fn wait_reason(db: &Db, team: TeamId, task: &Task) -> Result<Option<Waiting>> {
    let candidates = team_candidates::list(db, team, task)?;
    if let Some((worker, missing)) = find_missing_for_all(db, &candidates)? {
        return Ok(capabilities::wait_reason(&worker, missing));
    }
    let name = db.get::<Team>(team)?.name;
    if candidates.is_empty()
        && let Some(team) = teams::elastic::find(db, team)?
    {
        let cause = elastic::status::load(db, &team)?.problem;
        let cause = cause
            .unwrap_or_else(|| "Add the team to the project, or reassign the task.".to_owned());
        let detail = format!("The team {name} has no agent that may take the task. {cause}");
        return Ok(waiting(WaitingReason::NoFreeAgent, Some(&name), detail));
    }
    if candidates.is_empty() {
        let detail = format!(
            "The team {name} has no agent that may take the task. Add one, or reassign the task."
        );
        return Ok(waiting(WaitingReason::NoAssignee, Some(&name), detail));
    }
    let detail = format!("Waiting for a free agent of the team {name}.");
    Ok(waiting(WaitingReason::NoFreeAgent, Some(&name), detail))
}
