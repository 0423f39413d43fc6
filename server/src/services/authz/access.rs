//! Who may direct and manage an agent, and who may place agents on a worker. To direct an agent is
//! to give it work or instructions.

use belay_protocol::api::{ActorStatus, AgentAction, Lifecycle};
use belay_protocol::ids::{ActorId, TeamId};

use super::caller::Caller;
use crate::db::agents::{self, Agent};
use crate::db::identity::actors::{self, Actor};
use crate::db::teams::{self, Team, elastic};
use crate::db::workers::Worker;
use crate::store::Db;
use crate::{Error, Result};

/// Whoever can direct an agent can run code as its worker's user, so being an admin is not enough.
/// An agent has the rights of its owner.
pub fn can_direct(db: &Db, actor: &Actor, agent: &Agent) -> Result<bool> {
    let person = person_behind(db, actor)?;
    let allowed = agent.shared || agent.owner == person || agent.shared_with.0.contains(&person);
    Ok(allowed && agent.lifecycle != Lifecycle::Archived)
}

fn person_behind(db: &Db, actor: &Actor) -> Result<ActorId> {
    if actor.is_agent() {
        return Ok(db.get::<Agent>(actor.id)?.owner);
    }
    Ok(actor.id)
}

/// Requires that `actor` may direct every agent that may get a team's tasks. For an elastic team,
/// that includes those that it has yet to make.
pub fn require_can_direct_team(db: &Db, actor: &Actor, team: TeamId) -> Result<()> {
    let Some(elastic) = elastic::find(db, team)? else {
        for agent in teams::list_agents(db, team)? {
            require_can_direct(db, actor, &agent)?;
        }
        return Ok(());
    };
    let person = person_behind(db, actor)?;
    if elastic.shared || elastic.owner == person || elastic.shared_with.0.contains(&person) {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "The team {} is private to {}, who can share it.",
        db.get::<Team>(team)?.name,
        actors::name(db, elastic.owner)?
    )))
}

pub fn require_can_direct(db: &Db, actor: &Actor, agent: &Agent) -> Result<()> {
    if agent.lifecycle == Lifecycle::Archived {
        return Err(Error::conflict(format!("{} is archived.", agent.name)));
    }
    if can_direct(db, actor, agent)? {
        return Ok(());
    }
    let owner = actors::name(db, agent.owner)?;
    Err(Error::forbidden(format!(
        "{} is private to {owner}, who can share it.",
        agent.name
    )))
}

/// Like `require_can_direct`, but succeeds if `target` is a person or `None`.
pub fn require_can_direct_if_agent(db: &Db, actor: &Actor, target: Option<ActorId>) -> Result<()> {
    if let Some(target) = target
        && let Some(agent) = agents::find(db, target)?
    {
        require_can_direct(db, actor, &agent)?;
    }
    Ok(())
}

/// Fails unless the caller may take this action on the agent. An admin can stop any agent, but can
/// edit one only after its owner has been removed.
pub fn authorize_agent_action(
    db: &Db,
    caller: &Caller,
    agent: &Agent,
    action: AgentAction,
) -> Result<()> {
    let is_owner = agent.owner == caller.id();
    let is_admin = caller.actor.is_admin();
    let (allowed, who) = match action {
        AgentAction::Direct => return require_can_direct(db, &caller.actor, agent),
        _ if caller.actor.is_agent() => (false, "a person"),
        AgentAction::Stop | AgentAction::Interrupt if is_admin || is_owner => return Ok(()),
        AgentAction::Start if is_owner => return Ok(()),
        AgentAction::Start | AgentAction::Stop | AgentAction::Interrupt => {
            return require_can_direct(db, &caller.actor, agent);
        }
        AgentAction::Edit => (
            is_owner || (is_admin && has_left(db, agent.owner)?),
            "its owner",
        ),
        AgentAction::Archive => (is_owner || is_admin, "its owner or an admin"),
        AgentAction::Delete => (is_admin, "an admin"),
    };
    if allowed {
        Ok(())
    } else {
        Err(Error::forbidden(format!(
            "Only {who} may {action} {}.",
            agent.name
        )))
    }
}

pub fn has_left(db: &Db, person: ActorId) -> Result<bool> {
    Ok(db.get::<Actor>(person)?.status == ActorStatus::Removed)
}

/// Whether a person may place agents on a worker.
pub fn can_place_agents(person: ActorId, worker: &Worker) -> bool {
    worker.shared || worker.owner == person || worker.shared_with.0.contains(&person)
}

/// Turns the result of an authorization check into a yes or a no. A server fault stays an error.
pub fn is_allowed(result: Result<()>) -> Result<bool> {
    match result {
        Ok(()) => Ok(true),
        Err(error) if !error.is_server_fault() => Ok(false),
        Err(error) => Err(error),
    }
}
