//! The queue of tasks that are assigned to a team. A task is given to an agent only when that agent
//! can start it, so it never waits for an agent that is busy or offline.

use belay_protocol::api::{TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{TaskId, TeamId, WorkerId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors::Actor;
use crate::db::reads::scheduling;
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams::{self, Team};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::wait_reason::waiting;
use crate::services::{admission, sandbox};
use crate::store::{Db, Tx};

/// Keeps a task in its team's queue exactly while it may start and has no assignee.
pub fn reconcile_task(tx: &Tx, task: &Task, may_start: bool) -> Result<()> {
    let is_available = may_start && task.state == TaskState::Open && task.assignee.is_none();
    match task.team {
        Some(team) if is_available => {
            teams::set_queue_entry(
                tx,
                task.id,
                Some((team, work_items::task_rank(task.priority))),
            )?;
            request_dispatch(tx, team)
        }
        _ => teams::set_queue_entry(tx, task.id, None),
    }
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
    for agent in teams::list_agents(tx, team)? {
        if let Some(worker) = agent.worker {
            tx.request_dispatch(worker);
        }
    }
    Ok(())
}

/// Gives one free agent on a worker the first task in its teams' queues. The events of that
/// assignment request another dispatch pass.
pub(super) fn assign_next_task(tx: &Tx, worker: WorkerId) -> Result<()> {
    for agent in teams::list_idle_agents_with_queued_tasks(tx, worker)? {
        if admission::blocked_reason(tx, agent.id, &agent, None)?.is_some() {
            continue;
        }
        if let Some(task) = find_task_for(tx, &agent, worker)? {
            return tasks::claim_for_agent(tx, Initiator::System, task, agent.id, &agent.name);
        }
    }
    Ok(())
}

/// An agent that has no sandbox leaves a sandboxed task to a teammate that has one. If there is no
/// such teammate it takes the task, which then waits for the capability and says so.
fn find_task_for(db: &Db, agent: &Agent, worker: WorkerId) -> Result<Option<TaskId>> {
    let mut skipped = 0;
    while let Some(task) = scheduling::find_next_team_task(db, agent.id, skipped)? {
        if !sandbox::task_requires(db, task)?
            || db.get::<Worker>(worker)?.has(Capability::Sandbox)
            || !has_agent_with_sandbox(db, &db.get(task)?)?
        {
            return Ok(Some(task));
        }
        skipped += 1;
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
