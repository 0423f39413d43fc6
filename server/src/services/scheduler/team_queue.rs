//! The queue of tasks that are assigned to a team. A task is given to an agent only when that agent
//! can start it, so it never waits for an agent that is busy or offline.

use belay_protocol::api::{TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ActorId, TaskId, TeamId, WorkerId};
use uuid::Uuid;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors::Actor;
use crate::db::reads::visibility;
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams::{self, QueueEntry, Team};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::wait_reason::waiting;
use crate::services::{admission, sandbox};
use crate::store::{Db, Tx};

/// Keeps a task in its team's queue exactly while it may start and has no assignee.
pub fn reconcile_task(tx: &Tx, task: &Task, may_start: bool) -> Result<()> {
    let is_available = may_start && task.state == TaskState::Open && task.assignee.is_none();
    teams::dequeue(tx, task.id)?;
    let Some(team) = task.team.filter(|_| is_available) else {
        return Ok(());
    };
    let entry = QueueEntry {
        task: task.id,
        team,
        project: task.project,
        reviewer: task.reviewer.unwrap_or(ActorId(Uuid::nil())),
        sandboxed: sandbox::task_requires(tx, task.id)?,
        rank: work_items::task_rank(task.priority),
    };
    // An agent that could take this task could also take the others of its group, so dispatch has
    // nothing new to do for a later one.
    if teams::enqueue(tx, &entry)? {
        request_dispatch(tx, team)?;
    }
    Ok(())
}

/// Requires that `actor` may direct every agent of a team, since any of them may get its tasks.
pub fn require_can_direct(db: &Db, actor: &Actor, team: TeamId) -> Result<()> {
    for agent in teams::list_agents(db, team)? {
        access::require_can_direct(db, actor, &agent)?;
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

/// Gives one free agent on a worker the first task in its teams' queues. The events of that
/// assignment request another dispatch pass.
pub(super) fn assign_next_task(tx: &Tx, worker: WorkerId) -> Result<()> {
    for agent in teams::list_idle_agents_with_queued_tasks(tx, worker)? {
        let agent: Agent = tx.get(agent)?;
        if admission::blocked_reason(tx, agent.id, &agent, None)?.is_some() {
            continue;
        }
        if let Some(task) = find_task_for(tx, &agent, worker)? {
            return tasks::claim_for_agent(tx, Initiator::System, task, agent.id, &agent.name);
        }
    }
    Ok(())
}

/// The most urgent task in the queues of an agent's teams that it can see and does not review.
///
/// An agent that has no sandbox leaves a sandboxed task to a teammate that has one. If there is no
/// such teammate it takes the task, which then waits for the capability and says so.
fn find_task_for(db: &Db, agent: &Agent, worker: WorkerId) -> Result<Option<TaskId>> {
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
        if !head.sandboxed
            || db.get::<Worker>(worker)?.has(Capability::Sandbox)
            || !has_agent_with_sandbox(db, &db.get(head.task)?)?
        {
            return Ok(Some(head.task));
        }
    }
    Ok(None)
}

fn has_agent_with_sandbox(db: &Db, task: &Task) -> Result<bool> {
    let Some(team) = task.team else {
        return Ok(false);
    };
    for agent in teams::list_agents(db, team)? {
        let worker = admission::find_agent_worker(db, &agent)?;
        if task.reviewer != Some(agent.id)
            && worker.is_some_and(|worker| worker.has(Capability::Sandbox))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn no_free_agent(db: &Db, team: TeamId) -> Result<Option<Waiting>> {
    let team: Team = db.get(team)?;
    let detail = format!("Waiting for a free agent of the team {}.", team.name);
    Ok(waiting(
        WaitingReason::NoFreeAgent,
        Some(&team.name),
        detail,
    ))
}
