//! Teams of agents, each with a queue of tasks that none of them has taken yet.

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, TaskId, TeamId, WorkerId};
use belay_protocol::time::Time;

use crate::db::agents::Agent;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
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

pub fn create(tx: &Tx, team: &Team) -> Result<()> {
    if by_name(tx, team.org, &team.name)?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is already a team named `{}`.", team.name)));
    }
    tx.insert(team)
}

pub fn set_agents(tx: &Tx, initiator: Initiator, team: &Team, agents: &[ActorId]) -> Result<()> {
    tx.execute("DELETE FROM team_agents WHERE team = ?", &[&team.id])?;
    for agent in agents {
        tx.execute("INSERT OR IGNORE INTO team_agents (team, agent) VALUES (?, ?)", &[&team.id, agent])?;
    }
    tx.publish(initiator, team.org, Scope::Org, Event::TeamChanged { team: team.name.clone() });
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, team: &Team) -> Result<()> {
    tx.execute("DELETE FROM teams WHERE id = ?", &[&team.id])?;
    tx.publish(initiator, team.org, Scope::Org, Event::TeamDeleted { team: team.name.clone() });
    Ok(())
}

/// Without those that are archived.
pub fn agents(db: &Db, team: TeamId) -> Result<Vec<Agent>> {
    db.all("WHERE worker IS NOT NULL AND id IN (SELECT agent FROM team_agents WHERE team = ?) ORDER BY name", &[&team])
}

/// Puts a task in a team's queue at this rank, or with `None` takes it out of any.
pub fn offer(tx: &Tx, task: TaskId, to: Option<(TeamId, u8)>) -> Result<()> {
    match to {
        Some((team, rank)) => {
            tx.execute("INSERT OR REPLACE INTO team_queue (task, team, rank) VALUES (?, ?, ?)", &[&task, &team, &rank])
        }
        None => tx.execute("DELETE FROM team_queue WHERE task = ?", &[&task]),
    }
    .map(drop)
}

pub fn count_queued(db: &Db, team: TeamId) -> Result<u32> {
    db.value("SELECT count(*) FROM team_queue WHERE team = ?", &[&team])
}

/// A worker's running agents that have nothing to do, and a team that has.
pub fn wanted_on(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE EXISTS (SELECT 1 FROM team_queue) AND worker = ? AND lifecycle = 'running'
         AND EXISTS (SELECT 1 FROM team_agents m JOIN team_queue q ON q.team = m.team WHERE m.agent = agents.id)
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'active')
         AND NOT EXISTS (SELECT 1 FROM work_items WHERE agent = agents.id AND state = 'queued')",
        &[&worker],
    )
}
