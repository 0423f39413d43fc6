//! Handlers that create, edit, list and delete teams.

use belay_protocol::api::{self, Done, NewTeam, Page, Paging, TeamChanges, TeamName};
use belay_protocol::errors::Code;
use belay_protocol::ids::TeamId;

use super::elastic;
use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::teams::{self, Team};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::elastic::{reconcile, status};
use crate::services::scheduler::team_queue;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub(super) const MAX_TEAM_SIZE: usize = 200;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTeam>(create);
    registry.query::<api::ListTeams>(list);
    registry.query::<api::GetTeam>(|db, caller, input| {
        team_view(db, caller, require_team(db, caller, &input.team)?)
    });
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
    let changes = TeamChanges {
        team: input.name,
        agents: input.agents,
        role: input.role,
        size: input.size,
        runtime: input.runtime,
        worker_labels: input.worker_labels,
        failover_seconds: input.failover_seconds,
        shared: input.shared,
        shared_with: input.shared_with,
        env: input.env,
    };
    if changes.size.is_none() && !elastic::changes_settings(&changes) {
        return set_members(tx, caller, team, &changes.agents.unwrap_or_default());
    }
    elastic::create(tx, caller, &team, changes)?;
    team_view(tx, caller, team)
}

fn update(tx: &Tx, caller: &Caller, input: TeamChanges) -> Result<api::Team> {
    let team = require_editable_team(tx, caller, &input.team)?;
    if let Some(current) = teams::elastic::find(tx, team.id)? {
        elastic::update(tx, caller, &team, current, input)?;
        return team_view(tx, caller, team);
    }
    if input.size.is_some() || elastic::changes_settings(&input) {
        return Err(Error::conflict(format!(
            "{} is not an elastic team, so it has only `agents`. Create a team from a role instead.",
            team.name
        )));
    }
    set_members(tx, caller, team, &input.agents.unwrap_or_default())
}

/// Adding an agent makes it work on the team's queue, so the caller must be allowed to direct each
/// new member.
fn set_members(tx: &Tx, caller: &Caller, team: Team, names: &[String]) -> Result<api::Team> {
    if !(1..=MAX_TEAM_SIZE).contains(&names.len()) {
        return Err(Error::invalid_input(format!(
            "A team has 1 to {MAX_TEAM_SIZE} `agents`, or else a `role` and a `size`."
        )));
    }
    let current_members = teams::list_agents(tx, team.id)?;
    let mut agents = Vec::new();
    for name in names {
        let agent = resolve::agent(tx, caller, name)?;
        if agent.team.is_some() {
            return Err(Error::conflict(format!(
                "{} was made by an elastic team, so it cannot join another.",
                agent.name
            )));
        }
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

fn may_edit(db: &Db, caller: &Caller, team: &Team) -> Result<bool> {
    let owner = teams::elastic::find(db, team.id)?.map(|elastic| elastic.owner);
    Ok(owner.unwrap_or(team.creator) == caller.id() || caller.actor.is_admin())
}

fn require_team(db: &Db, caller: &Caller, name: &str) -> Result<Team> {
    teams::by_name(db, caller.org(), name)?.ok_or_else(|| resolve::not_found("team", name))
}

fn require_editable_team(db: &Db, caller: &Caller, name: &str) -> Result<Team> {
    let team = require_team(db, caller, name)?;
    if !may_edit(db, caller, &team)? {
        return Err(Error::forbidden(format!(
            "Only its creator or an admin may change {}.",
            team.name
        )));
    }
    Ok(team)
}

fn delete(tx: &Tx, caller: &Caller, input: TeamName) -> Result<Done> {
    let team = require_editable_team(tx, caller, &input.team)?;
    team_queue::request_dispatch(tx, team.id)?;
    teams::delete(tx, caller.initiator(), &team)?;
    reconcile(tx, team.id)?;
    Ok(Done {})
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Team>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    teams::list(db, caller.org(), &page)?.into_page(|team| team_view(db, caller, team))
}

fn team_view(db: &Db, caller: &Caller, team: Team) -> Result<api::Team> {
    let mut view = api::Team {
        agents: Vec::new(),
        creator: actors::name(db, team.creator)?,
        queued: teams::count_queued(db, team.id)?,
        editable: may_edit(db, caller, &team)?,
        name: team.name,
        created_at: team.created_at,
        role: None,
        size: None,
        problem: None,
        elastic: None,
    };
    let Some(elastic) = teams::elastic::find(db, team.id)? else {
        let agents = teams::list_agents(db, team.id)?;
        view.agents = agents.into_iter().map(|agent| agent.name).collect();
        return Ok(view);
    };
    let status = status::load(db, &elastic)?;
    let mut leaving = Vec::new();
    for member in status.members {
        if member.is_leaving {
            leaving.push(member.name);
        } else {
            view.agents.push(member.name);
        }
    }
    let is_owner = elastic.owner == caller.id();
    Ok(api::Team {
        role: Some(elastic.role),
        size: Some(elastic.size),
        problem: status.problem,
        elastic: Some(api::ElasticTeam {
            owner: actors::name(db, elastic.owner)?,
            runtime: elastic.runtime,
            worker_labels: elastic.worker_labels.0,
            failover_seconds: elastic.failover_seconds,
            shared: elastic.shared,
            shared_with: actors::names(db, &elastic.shared_with.0)?,
            env: if is_owner {
                elastic.env.0
            } else {
                Default::default()
            },
            leaving,
            role_changed_by: actors::maybe_name(db, elastic.role_editor)?,
        }),
        ..view
    })
}
