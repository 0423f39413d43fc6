//! Tasks that are assigned to a team. None is given to an agent before that agent can start it, so none is ever
//! stranded in the queue of one that is busy or away.

use belay_protocol::api::{TaskState, Waiting, WaitingReason};
use belay_protocol::ids::{TaskId, TeamId, WorkerId};

use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::reads::visibility;
use crate::db::runs::work_items;
use crate::db::tasks::{self, Task};
use crate::db::teams::{self, Team};
use crate::domain_events::Initiator;
use crate::services::admission;
use crate::services::authz::access;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

/// Keeps a task in its team's queue for as long as it could start and nobody has taken it.
pub fn align(tx: &Tx, task: &Task, may_start: bool) -> Result<()> {
    let team = task.team.filter(|_| may_start && task.state == TaskState::Open && task.assignee.is_none());
    teams::offer(tx, task.id, team.map(|team| (team, work_items::task_rank(task.priority))))?;
    team.map_or(Ok(()), |team| call(tx, team))
}

/// Any of a team's agents may come to run what is assigned to it.
pub fn must_direct(db: &Db, actor: &Actor, team: TeamId) -> Result<()> {
    teams::agents(db, team)?.iter().try_for_each(|agent| access::must_direct(db, actor, agent))
}

/// Has dispatch look at each of a team's agents.
pub fn call(tx: &Tx, team: TeamId) -> Result<()> {
    teams::agents(tx, team)?.iter().filter_map(|agent| agent.worker).for_each(|worker| tx.request_dispatch(worker));
    Ok(())
}

/// Gives one free agent of a worker the first task of its teams. The events of that bring another pass.
pub fn share_out(tx: &Tx, worker: WorkerId) -> Result<()> {
    for agent in teams::wanted_on(tx, worker)? {
        if admission::closed(tx, agent.id, &agent, None)?.is_some() {
            continue;
        }
        let sql = format!(
            "SELECT q.task FROM team_agents m JOIN team_queue q ON q.team = m.team JOIN tasks t ON t.id = q.task
             WHERE m.agent = ?1 AND t.reviewer IS NOT ?1 AND {} ORDER BY q.rank, q.task LIMIT 1",
            visibility::project_visible("t.project")
        );
        if let Some(task) = tx.maybe_value::<TaskId>(&sql, &[&agent.id])? {
            return tasks::take(tx, Initiator::System, task, agent.id, &agent.name);
        }
    }
    Ok(())
}

pub fn waiting_for(db: &Db, team: TeamId) -> Result<Option<Waiting>> {
    let name = db.get::<Team>(team)?.name;
    Ok(waiting(WaitingReason::NoFreeAgent, Some(&name), format!("It waits for a free agent of the team {name}.")))
}
