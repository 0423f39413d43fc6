//! Teams of agents, and each team's queue of tasks that no member has taken yet.

use belay_protocol::api::Order;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, TaskId, TeamId, WorkerId};
use belay_protocol::time::Time;

use crate::db::agents::Agent;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Team in "teams" {
        id: TeamId,
        org: OrgId,
        name: String,
        creator: ActorId,
        created_at: Time,
    }
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Team>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Team>> {
    let filter = Filter::with_first(org).and("org = ?1");
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |team: &Team| team.name.clone()),
    )
}

pub fn create(tx: &Tx, team: &Team) -> Result<()> {
    if by_name(tx, team.org, &team.name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a team named `{}`.", team.name),
        ));
    }
    tx.insert(team)
}

pub fn set_agents(tx: &Tx, initiator: Initiator, team: &Team, agents: &[ActorId]) -> Result<()> {
    tx.execute("DELETE FROM team_agents WHERE team = ?", &[&team.id])?;
    for agent in agents {
        tx.execute(
            "INSERT OR IGNORE INTO team_agents (team, agent) VALUES (?, ?)",
            &[&team.id, agent],
        )?;
    }
    tx.publish(
        initiator,
        team.org,
        Scope::Org,
        Event::TeamChanged {
            team: team.name.clone(),
        },
    );
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, team: &Team) -> Result<()> {
    tx.execute("DELETE FROM teams WHERE id = ?", &[&team.id])?;
    tx.publish(
        initiator,
        team.org,
        Scope::Org,
        Event::TeamDeleted {
            team: team.name.clone(),
        },
    );
    Ok(())
}

/// A team's agents, except those that are archived (and so have no worker).
pub fn list_agents(db: &Db, team: TeamId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE worker IS NOT NULL AND id IN (SELECT agent FROM team_agents WHERE team = ?)
         ORDER BY name",
        &[&team],
    )
}

/// Puts a task in a team's queue with a rank. With `None`, removes the task from any team's queue.
pub fn set_queue_entry(tx: &Tx, task: TaskId, team_and_rank: Option<(TeamId, u8)>) -> Result<()> {
    if let Some((team, rank)) = team_and_rank {
        tx.execute(
            "INSERT OR REPLACE INTO team_queue (task, team, rank) VALUES (?, ?, ?)",
            &[&task, &team, &rank],
        )?;
    } else {
        tx.execute("DELETE FROM team_queue WHERE task = ?", &[&task])?;
    }
    Ok(())
}

pub fn count_queued(db: &Db, team: TeamId) -> Result<u32> {
    db.value("SELECT count(*) FROM team_queue WHERE team = ?", &[&team])
}

/// A worker's running agents that have no active or queued work, and are in a team with queued
/// tasks.
pub fn list_idle_agents_with_queued_tasks(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE EXISTS (SELECT 1 FROM team_queue) AND worker = ? AND lifecycle = 'running'
         AND EXISTS (SELECT 1 FROM team_agents m JOIN team_queue q ON q.team = m.team
                     WHERE m.agent = agents.id)
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'active')
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'queued')",
        &[&worker],
    )
}
