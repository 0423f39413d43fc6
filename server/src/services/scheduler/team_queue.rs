//! The queue of tasks that are assigned to a team. A task is given to an agent only when that agent
//! can start it, so it never waits for an agent that is busy or offline.

use belay_protocol::api::{TaskState, Waiting, WaitingReason};
use belay_protocol::ids::{TeamId, WorkerId};

use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::reads::scheduling;
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams::{self, Team};
use crate::domain_events::Initiator;
use crate::services::admission;
use crate::services::authz::access;
use crate::services::wait_reason::waiting;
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
        if let Some(task) = scheduling::find_next_team_task(tx, agent.id)? {
            return tasks::claim_for_agent(tx, Initiator::System, task, agent.id, &agent.name);
        }
    }
    Ok(())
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
