//! Who may direct and manage which agent. `db::reads::visibility` decides who may see what.

use belay_protocol::api::{ActorStatus, AgentAction, Lifecycle};
use belay_protocol::ids::ActorId;

use super::caller::Caller;
use crate::db::agents::{self, Agent};
use crate::db::identity::actors::{self, Actor};
use crate::db::workers::Worker;
use crate::store::Db;
use crate::{Error, Result};

/// Whoever may direct an agent may run code as its worker's user, so being an admin is not enough.
/// An agent has the standing of its owner.
pub fn directs(db: &Db, actor: &Actor, agent: &Agent) -> Result<bool> {
    let person = if actor.is_agent() { db.get::<Agent>(actor.id)?.owner } else { actor.id };
    let allowed = agent.shared || agent.owner == person || agent.shared_with.0.contains(&person);
    Ok(allowed && agent.lifecycle != Lifecycle::Archived)
}

pub fn must_direct(db: &Db, actor: &Actor, agent: &Agent) -> Result<()> {
    if agent.lifecycle == Lifecycle::Archived {
        return Err(Error::conflict(format!("{} is archived.", agent.name)));
    }
    if directs(db, actor, agent)? {
        return Ok(());
    }
    let owner = actors::name(db, agent.owner)?;
    Err(Error::forbidden(format!("{} is private to {owner}, who can share it.", agent.name)))
}

/// As [`must_direct`], for someone who may be a person or nobody.
pub fn must_direct_if_agent(db: &Db, actor: &Actor, target: Option<ActorId>) -> Result<()> {
    match target.map(|target| agents::find(db, target)).transpose()?.flatten() {
        Some(agent) => must_direct(db, actor, &agent),
        None => Ok(()),
    }
}

/// An admin can halt any agent, but edits one only once its owner has left.
pub fn may_on_agent(db: &Db, caller: &Caller, agent: &Agent, action: AgentAction) -> Result<()> {
    let (owns, admin) = (agent.owner == caller.id(), caller.actor.is_admin());
    let (allowed, who) = match action {
        AgentAction::Direct => return must_direct(db, &caller.actor, agent),
        _ if caller.actor.is_agent() => (false, "a person"),
        AgentAction::Stop | AgentAction::Interrupt if admin || owns => return Ok(()),
        AgentAction::Start if owns => return Ok(()),
        AgentAction::Start | AgentAction::Stop | AgentAction::Interrupt => {
            return must_direct(db, &caller.actor, agent);
        }
        AgentAction::Edit => (owns || (admin && has_left(db, agent.owner)?), "its owner"),
        AgentAction::Archive => (owns || admin, "its owner or an admin"),
        AgentAction::Delete => (admin, "an admin"),
    };
    if allowed { Ok(()) } else { Err(Error::forbidden(format!("Only {who} may {action} {}.", agent.name))) }
}

pub fn has_left(db: &Db, person: ActorId) -> Result<bool> {
    Ok(db.get::<Actor>(person)?.status == ActorStatus::Removed)
}

pub fn places_on(person: ActorId, worker: &Worker) -> bool {
    worker.shared || worker.owner == person || worker.shared_with.0.contains(&person)
}

/// Turns a rule's verdict into a yes or a no, and keeps a failure of the store as a failure.
pub fn allowed(verdict: Result<()>) -> Result<bool> {
    match verdict {
        Ok(()) => Ok(true),
        Err(error) if !error.is_server_fault() => Ok(false),
        Err(error) => Err(error),
    }
}
