//! Teams of agents.

use belay_protocol::api::{self, Done, NewTeam, Order, Page, Paging, TeamChanges, TeamName};
use belay_protocol::errors::Code;
use belay_protocol::ids::TeamId;

use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::tasks;
use crate::db::teams::{self, Team};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::team_queue;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

const MOST_AGENTS: usize = 200;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTeam>(create);
    registry.query::<api::ListTeams>(list);
    registry.command::<api::UpdateTeam>(update);
    registry.command::<api::DeleteTeam>(delete);
}

fn create(tx: &Tx, caller: &Caller, input: NewTeam) -> Result<api::Team> {
    let name = validate::actor_name("team", &input.name)?;
    if let Some(other) = actors::by_name(tx, caller.org(), &name)? {
        return Err(Error::new(Code::NameTaken, format!("The {} `{}` already has that name.", other.kind, other.name)));
    }
    let team = Team { id: TeamId::random(), org: caller.org(), name, creator: caller.id(), created_at: tx.now };
    teams::create(tx, &team)?;
    staff(tx, caller, team, &input.agents)
}

fn update(tx: &Tx, caller: &Caller, input: TeamChanges) -> Result<api::Team> {
    staff(tx, caller, editable(tx, caller, &input.team)?, &input.agents)
}

/// Whoever adds an agent sets it to work on the team's queue, and so must be one who may direct it.
fn staff(tx: &Tx, caller: &Caller, team: Team, names: &[String]) -> Result<api::Team> {
    if !(1..=MOST_AGENTS).contains(&names.len()) {
        return Err(Error::invalid_input(format!("A team has 1 to {MOST_AGENTS} `agents`.")));
    }
    let (before, mut agents) = (teams::agents(tx, team.id)?, Vec::new());
    for name in names {
        let agent = resolve::agent(tx, caller, name)?;
        if before.iter().all(|member| member.id != agent.id) {
            access::must_direct(tx, &caller.actor, &agent)?;
        }
        agents.push(agent.id);
    }
    teams::set_agents(tx, caller.initiator(), &team, &agents)?;
    team_queue::call(tx, team.id)?;
    tx.run_reactions()?;
    view(tx, caller, team)
}

fn may_edit(caller: &Caller, team: &Team) -> bool {
    team.creator == caller.id() || caller.actor.is_admin()
}

fn editable(db: &Db, caller: &Caller, name: &str) -> Result<Team> {
    match teams::by_name(db, caller.org(), name)? {
        Some(team) if may_edit(caller, &team) => Ok(team),
        Some(team) => Err(Error::forbidden(format!("Only its creator or an admin may change {}.", team.name))),
        None => Err(resolve::missing("team", name)),
    }
}

fn delete(tx: &Tx, caller: &Caller, input: TeamName) -> Result<Done> {
    let team = editable(tx, caller, &input.team)?;
    tasks::forget_team(tx, caller.initiator(), team.id)?;
    teams::delete(tx, caller.initiator(), &team).map(|()| Done {})
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Team>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1");
    let by_name = Sort::by("name", Order::Asc, |team: &Team| team.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|team| view(db, caller, team))
}

fn view(db: &Db, caller: &Caller, team: Team) -> Result<api::Team> {
    Ok(api::Team {
        agents: teams::agents(db, team.id)?.into_iter().map(|agent| agent.name).collect(),
        creator: actors::name(db, team.creator)?,
        queued: teams::count_queued(db, team.id)?,
        editable: may_edit(caller, &team),
        name: team.name,
        created_at: team.created_at,
    })
}
