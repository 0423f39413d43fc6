//! What follows when a person leaves an organization.

use belay_protocol::ids::ActorId;

use super::agents::relieve;
use crate::Result;
use crate::db::agents::{self, Agent, agent_config};
use crate::db::conversations::{self, Conversation};
use crate::db::identity::actors::Actor;
use crate::db::identity::members;
use crate::db::projects::{self, Project};
use crate::db::workers::{self, Worker, join_tokens};
use crate::db::{secrets, tasks};
use crate::domain_events::Initiator;
use crate::services::notifications;
use crate::store::Tx;

pub fn release_removed_member(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    tasks::needing(tx, person.id)?.iter().try_for_each(|task| relieve(tx, initiator, task, person.id))?;
    their_agents_and_machines_stop(tx, initiator, person.id)?;
    notifications::forget(tx, initiator, person)?;
    their_secrets_go(tx, initiator, person)?;
    what_was_private_to_them_gets_an_heir(tx, initiator, person)
}

/// The references go too, or they would name the secrets of whoever adopts the agent.
fn their_secrets_go(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    for equipped in agent_config::owned_by(tx, person.id)? {
        agent_config::set(tx, &equipped.without_secrets())?;
    }
    tx.all("WHERE owner = ?", &[&person.id])?
        .into_iter()
        .try_for_each(|secret| secrets::delete(tx, initiator, person.org, secret))
}

/// A worker would go on showing its owner the briefs of whatever runs there.
fn their_agents_and_machines_stop(tx: &Tx, initiator: Initiator, person: ActorId) -> Result<()> {
    for agent in tx.all::<Agent>("WHERE owner = ?", &[&person])? {
        if agent.can(&agents::Change::Stop) {
            agents::apply(tx, initiator, agent.id, agents::Change::Stop)?;
        }
    }
    for worker in tx.all::<Worker>("WHERE owner = ?", &[&person])? {
        workers::apply(tx, initiator, worker.id, workers::Change::Revoke)?;
    }
    join_tokens::revoke_made_by(tx, person)
}

/// The heir of a private project with no person left is whoever removed its last one, or else the oldest owner.
/// A private channel holds only talk, and gets none.
fn what_was_private_to_them_gets_an_heir(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    let heir: Actor = match initiator.actor().filter(|remover| *remover != person.id) {
        Some(remover) => tx.get(remover)?,
        None => members::owners(tx, person.org)?.swap_remove(0),
    };
    let theirs = "WHERE id IN (SELECT project FROM project_members WHERE actor = ?)";
    for project in tx.all::<Project>(theirs, &[&person.id])? {
        projects::remove_member(tx, initiator, &project, person.id, &person.name)?;
        let left = projects::members(tx, project.id)?.into_iter().map(|id| tx.get(id));
        if project.private && left.collect::<Result<Vec<Actor>>>()?.iter().all(Actor::is_agent) {
            projects::add_member(tx, initiator, &project, heir.id, &heir.name)?;
        }
    }
    let theirs = "WHERE kind = 'channel' AND id IN (SELECT conversation FROM conversation_members WHERE actor = ?)";
    let channels = tx.all::<Conversation>(theirs, &[&person.id])?;
    channels
        .iter()
        .try_for_each(|channel| conversations::members::remove(tx, initiator, channel, person.id, &person.name))
}
