//! The operations on teams of agents.

use belay_protocol::api::{self, Done, NewTeam, Page, Paging, TeamChanges, TeamName};
use belay_protocol::errors::Code;
use belay_protocol::ids::TeamId;

use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::teams::{self, Team};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::team_queue;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_TEAM_SIZE: usize = 200;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTeam>(create);
    registry.query::<api::ListTeams>(list);
    registry.command::<api::UpdateTeam>(update);
    registry.command::<api::DeleteTeam>(delete);
}

fn create(tx: &Tx, caller: &Caller, input: NewTeam) -> Result<api::Team> {
    let name = validate::actor_name("team", &input.name)?;
    if let Some(other) = actors::by_name(tx, caller.org(), &name)? {
        return Err(Error::new(
            Code::NameTaken,
            format!("The name is taken by the {} `{}`.", other.kind, other.name),
        ));
    }
    let team = Team {
        id: TeamId::new(),
        org: caller.org(),
        name,
        creator: caller.id(),
        created_at: tx.now,
    };
    teams::create(tx, &team)?;
    set_members(tx, caller, team, &input.agents)
}

fn update(tx: &Tx, caller: &Caller, input: TeamChanges) -> Result<api::Team> {
    let team = require_editable_team(tx, caller, &input.team)?;
    set_members(tx, caller, team, &input.agents)
}

/// Adding an agent makes it work on the team's queue, so the caller must be allowed to direct each
/// new member.
fn set_members(tx: &Tx, caller: &Caller, team: Team, names: &[String]) -> Result<api::Team> {
    if !(1..=MAX_TEAM_SIZE).contains(&names.len()) {
        return Err(Error::invalid_input(format!(
            "A team has 1 to {MAX_TEAM_SIZE} `agents`."
        )));
    }
    let current_members = teams::list_agents(tx, team.id)?;
    let mut agents = Vec::new();
    for name in names {
        let agent = resolve::agent(tx, caller, name)?;
        if current_members.iter().all(|member| member.id != agent.id) {
            access::require_can_direct(tx, &caller.actor, &agent)?;
        }
        agents.push(agent.id);
    }
    // The workers of agents that leave may have an inbox item about this team's queue.
    team_queue::request_dispatch(tx, team.id)?;
    teams::set_agents(tx, caller.initiator(), &team, &agents)?;
    team_queue::request_dispatch(tx, team.id)?;
    tx.run_reactions()?;
    team_view(tx, caller, team)
}

fn may_edit(caller: &Caller, team: &Team) -> bool {
    team.creator == caller.id() || caller.actor.is_admin()
}

fn require_editable_team(db: &Db, caller: &Caller, name: &str) -> Result<Team> {
    match teams::by_name(db, caller.org(), name)? {
        Some(team) if may_edit(caller, &team) => Ok(team),
        Some(team) => Err(Error::forbidden(format!(
            "Only its creator or an admin may change {}.",
            team.name
        ))),
        None => Err(resolve::not_found("team", name)),
    }
}

fn delete(tx: &Tx, caller: &Caller, input: TeamName) -> Result<Done> {
    let team = require_editable_team(tx, caller, &input.team)?;
    team_queue::request_dispatch(tx, team.id)?;
    teams::delete(tx, caller.initiator(), &team)?;
    Ok(Done {})
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Team>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    teams::list(db, caller.org(), &page)?.into_page(|team| team_view(db, caller, team))
}

fn team_view(db: &Db, caller: &Caller, team: Team) -> Result<api::Team> {
    Ok(api::Team {
        agents: teams::list_agents(db, team.id)?
            .into_iter()
            .map(|agent| agent.name)
            .collect(),
        creator: actors::name(db, team.creator)?,
        queued: teams::count_queued(db, team.id)?,
        editable: may_edit(caller, &team),
        name: team.name,
        created_at: team.created_at,
    })
}
