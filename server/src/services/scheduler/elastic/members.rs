//! Makes, changes and archives one agent of an elastic team.

use belay_protocol::api::Lifecycle;
use belay_protocol::ids::{ActorId, WorkerId};
use belay_protocol::limits::MAX_NAME_CHARS;

use crate::Result;
use crate::db::agents::agent_config::{self, AgentConfig};
use crate::db::agents::{self, Agent, AgentTransition};
use crate::db::identity::actors;
use crate::db::projects;
use crate::db::skills::{self, SkillHolder};
use crate::db::teams::elastic::{self, ElasticTeam};
use crate::db::teams::{self, Team};
use crate::domain_events::Initiator;
use crate::store::{Json, Tx};

pub fn create(tx: &Tx, team: &ElasticTeam, worker: WorkerId) -> Result<()> {
    let name = take_name(tx, team)?;
    let id = actors::create(tx, team.org, name.clone(), None)?.id;
    let agent = configured(tx, team, id, name, worker);
    agents::create(tx, Initiator::System, &agent)?;
    set_config(tx, team, agent.id)?;
    teams::add_agent(tx, team.id, agent.id)?;
    for project in projects::list_for_team(tx, team.id)? {
        projects::add_member(tx, Initiator::System, &project, agent.id, &agent.name)?;
    }
    agents::apply(tx, Initiator::System, agent.id, AgentTransition::Start)
}

/// The team's name and a number, skipping names that are taken.
fn take_name(tx: &Tx, team: &ElasticTeam) -> Result<String> {
    let team_name = tx.get::<Team>(team.id)?.name;
    loop {
        let suffix = format!("-{}", elastic::take_number(tx, team.id)?);
        let prefix = team_name.chars().take(MAX_NAME_CHARS - suffix.len());
        let name = String::from_iter(prefix) + &suffix;
        if actors::by_name(tx, team.org, &name)?.is_none()
            && teams::by_name(tx, team.org, &name)?.is_none()
        {
            return Ok(name);
        }
    }
}

/// Gives an agent the team's settings. A run keeps those that it was launched with.
pub fn update(tx: &Tx, team: &ElasticTeam, id: ActorId) -> Result<()> {
    let Agent {
        name,
        worker: Some(worker),
        ..
    } = tx.get(id)?
    else {
        return Ok(());
    };
    set_config(tx, team, id)?;
    agents::update(
        tx,
        Initiator::System,
        &configured(tx, team, id, name, worker),
    )?;
    tx.request_dispatch(worker);
    Ok(())
}

/// A stopped agent with the team's settings.
fn configured(tx: &Tx, team: &ElasticTeam, id: ActorId, name: String, worker: WorkerId) -> Agent {
    let template = &team.template.0;
    Agent {
        id,
        org: team.org,
        name,
        owner: team.owner,
        shared: team.shared,
        shared_with: team.shared_with.clone(),
        worker: Some(worker),
        worker_labels: team.worker_labels.clone(),
        failover_seconds: team.failover_seconds,
        runtime: template.runtime.clone(),
        model: template.model.clone(),
        effort: template.effort,
        permission: template.permission,
        lifecycle: Lifecycle::Stopped,
        generation: 0,
        failure: None,
        created_at: tx.now,
        made_from: Some(team.role.clone()),
        team: Some(team.id),
        team_version: team.version,
        instructions: template.instructions.clone(),
    }
}

fn set_config(tx: &Tx, team: &ElasticTeam, agent: ActorId) -> Result<()> {
    let config = AgentConfig {
        agent,
        env: team.env.clone(),
        mcp_servers: Json(team.template.0.mcp_servers.clone()),
    };
    agent_config::set(tx, &config)?;
    skills::set_for_holder(tx, SkillHolder::Agent(agent), &team.template.0.skills)
}

/// The agent has no run, so this does not wait for its worker, which may be offline.
pub fn archive(tx: &Tx, id: ActorId) -> Result<()> {
    agents::apply(tx, Initiator::System, id, AgentTransition::Stop)?;
    // This logs the command that ends the agent's supervisor.
    tx.run_reactions_without_dispatch()?;
    if tx.get::<Agent>(id)?.lifecycle == Lifecycle::Stopping {
        agents::apply(tx, Initiator::System, id, AgentTransition::Stopped)?;
    }
    agents::apply(tx, Initiator::System, id, AgentTransition::Archive)
}
