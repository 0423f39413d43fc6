//! Reactions to the removal of a person from an organization.

use belay_protocol::ids::ActorId;

use super::cascades;
use crate::Result;
use crate::db::agents::{self, agent_config};
use crate::db::identity::actors::Actor;
use crate::db::identity::members;
use crate::db::reads::member_resources;
use crate::db::teams::elastic;
use crate::db::workers::{self, join_tokens};
use crate::db::{conversations, projects, secrets};
use crate::domain_events::{Cascade, Initiator};
use crate::services::notifications;
use crate::store::Tx;

pub fn release_removed_member(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    stop_agents(tx, initiator, person.id)?;
    revoke_workers(tx, initiator, person.id)?;
    notifications::delete_personal_destinations(tx, initiator, person)?;
    delete_secrets(tx, initiator, person)?;
    leave_projects(tx, initiator, person)?;
    leave_channels(tx, initiator, person)?;
    cascades::start(tx, initiator, Cascade::ReleaseTasks(person.id))
}

fn stop_agents(tx: &Tx, initiator: Initiator, owner: ActorId) -> Result<()> {
    for agent in member_resources::list_agents(tx, owner)? {
        if agent.can(&agents::AgentTransition::Stop) {
            agents::apply(tx, initiator, agent.id, agents::AgentTransition::Stop)?;
        }
    }
    Ok(())
}

/// A worker that stayed enrolled would keep showing its owner the prompts of whatever runs there.
fn revoke_workers(tx: &Tx, initiator: Initiator, owner: ActorId) -> Result<()> {
    for worker in member_resources::list_workers(tx, owner)? {
        workers::apply(tx, initiator, worker.id, workers::WorkerTransition::Revoke)?;
    }
    join_tokens::revoke_made_by(tx, owner)
}

/// Also removes the references in agents and elastic teams. They are by name, so they would
/// otherwise resolve to the secrets of the next owner.
fn delete_secrets(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    for config in agent_config::list_for_owner(tx, person.id)? {
        agent_config::set(tx, &config.without_secrets())?;
    }
    for mut team in elastic::list_for_owner(tx, person.org, person.id)? {
        agent_config::remove_secrets(&mut team.env.0, &mut team.template.0.mcp_servers);
        elastic::save(tx, &team)?;
    }
    for secret in member_resources::list_secrets(tx, person.id)? {
        secrets::delete(tx, initiator, person.org, secret)?;
    }
    Ok(())
}

/// A private project that is left with no person passes to whoever removed its last one, or else to
/// the organization's oldest owner.
fn leave_projects(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    let successor: Actor = match initiator.actor() {
        Some(remover) if remover != person.id => tx.get(remover)?,
        _ => members::list_owners(tx, person.org)?.swap_remove(0),
    };
    for project in member_resources::list_projects(tx, person.id)? {
        projects::remove_member(tx, initiator, &project, person.id, &person.name)?;
        if project.private && !projects::has_human_member(tx, project.id)? {
            projects::add_member(tx, initiator, &project, successor.id, &successor.name)?;
        }
    }
    Ok(())
}

/// A private channel holds only messages and no work, so it passes to no one.
fn leave_channels(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    for channel in member_resources::list_channels(tx, person.id)? {
        conversations::members::remove(tx, initiator, &channel, person.id, &person.name)?;
    }
    Ok(())
}
