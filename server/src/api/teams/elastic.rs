//! Validates and stores what an elastic team should be.
//!
//! Its agents run code on their owner's workers and with their owner's secrets. So only the owner
//! decides their settings, also when those come from a role that others may edit.

use belay_protocol::api::TeamChanges;
use belay_protocol::limits::MAX_NAME_CHARS;

use super::handlers::MAX_TEAM_SIZE;
use crate::api::agents::{agent_config, handlers as agent_handlers};
use crate::db::agents::Agent;
use crate::db::identity::actors;
use crate::db::roles::{self, Role};
use crate::db::skills::{self, SkillHolder};
use crate::db::teams::elastic::{self, ElasticTeam, Template};
use crate::db::teams::{self, Team};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::elastic::{reconcile, wake};
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

/// Each of a team's agents has a copy of the instructions, and one write changes many agents.
const MAX_INSTRUCTIONS_KIB: usize = 32;

/// Whether the input names a setting of an elastic team's agents. The size is none.
pub(super) fn changes_settings(input: &TeamChanges) -> bool {
    input.role.is_some()
        || input.runtime.is_some()
        || input.worker_labels.is_some()
        || input.failover_seconds.is_some()
        || input.shared.is_some()
        || input.shared_with.is_some()
        || input.env.is_some()
}

pub(super) fn create(tx: &Tx, caller: &Caller, team: &Team, input: TeamChanges) -> Result<()> {
    let (Some(role), Some(size), None) = (&input.role, input.size, &input.agents) else {
        return Err(Error::invalid_input(
            "A team has either `agents`, or a `role` and a `size`.",
        ));
    };
    let role = require_role(tx, caller, role)?;
    let runtime = validate_runtime(input.runtime.as_deref().unwrap_or_default())?;
    let elastic = ElasticTeam {
        id: team.id,
        org: team.org,
        owner: caller.id(),
        size,
        template: Json(copy_role(tx, &role, runtime.as_deref())?),
        role: role.name,
        runtime,
        worker_labels: Json::default(),
        failover_seconds: None,
        shared: false,
        shared_with: Json::default(),
        env: Json::default(),
        version: 0,
        next_number: 1,
        role_editor: None,
    };
    update(tx, caller, team, elastic, input)
}

pub(super) fn update(
    tx: &Tx,
    caller: &Caller,
    team: &Team,
    mut elastic: ElasticTeam,
    input: TeamChanges,
) -> Result<()> {
    if input.agents.is_some() {
        return Err(Error::conflict(format!(
            "{} makes its own agents. Change its `size` or its `role` instead.",
            team.name
        )));
    }
    let size = input.size.unwrap_or(elastic.size);
    if size as usize > MAX_TEAM_SIZE {
        return Err(Error::invalid_input(format!(
            "`size` must be from 0 to {MAX_TEAM_SIZE}, not {size}."
        )));
    }
    let adopts = access::has_left(tx, elastic.owner)?;
    if adopts {
        elastic.owner = caller.id();
    }
    if elastic.owner != caller.id() && (size > elastic.size || changes_settings(&input)) {
        return Err(Error::forbidden(format!(
            "Only {}, who owns its agents, may change {}. An admin may shrink or delete it.",
            actors::name(tx, elastic.owner)?,
            team.name
        )));
    }
    elastic.size = size;
    if adopts || changes_settings(&input) {
        apply_settings(tx, caller, &mut elastic, input)?;
    }
    elastic::save(tx, &elastic)?;
    teams::publish_change(tx, caller.initiator(), team);
    reconcile(tx, team.id)?;
    tx.run_reactions()
}

fn apply_settings(
    db: &Db,
    caller: &Caller,
    team: &mut ElasticTeam,
    input: TeamChanges,
) -> Result<()> {
    if let Some(name) = &input.runtime {
        team.runtime = validate_runtime(name)?;
    }
    if input.runtime.is_some() && input.role.is_none() && team.role_editor.is_some() {
        return Err(Error::conflict(format!(
            "Someone else has changed the role {}. Read it, and name it as `role` to apply it.",
            team.role
        )));
    }
    if input.role.is_some() || input.runtime.is_some() {
        let role = require_role(db, caller, input.role.as_ref().unwrap_or(&team.role))?;
        team.template.0 = copy_role(db, &role, team.runtime.as_deref())?;
        team.role = role.name;
        team.role_editor = None;
    }
    if let Some(labels) = input.worker_labels {
        team.worker_labels.0 = validate::labels(&labels)?;
    }
    if let Some(seconds) = input.failover_seconds {
        team.failover_seconds = agent_handlers::validate_failover_seconds(seconds)?;
    }
    if let Some(names) = input.shared_with {
        team.shared_with.0 = resolve::people(db, caller, &names)?;
    }
    if let Some(env) = input.env {
        team.env.0 = env;
    }
    team.shared = input.shared.unwrap_or(team.shared);
    team.version += 1;
    agent_config::validate_for_owner(db, team.owner, &team.env.0, &team.template.0.mcp_servers)
}

fn require_role(db: &Db, caller: &Caller, name: &str) -> Result<Role> {
    roles::find_by_name(db, caller.org(), name)?.ok_or_else(|| resolve::not_found("role", name))
}

fn validate_runtime(name: &str) -> Result<Option<String>> {
    let name = validate::line("runtime", name, MAX_NAME_CHARS)?;
    Ok((!name.is_empty()).then_some(name))
}

/// `runtime` overrides the role's.
fn copy_role(db: &Db, role: &Role, runtime: Option<&str>) -> Result<Template> {
    let Some(runtime) = runtime.or(role.runtime.as_deref()) else {
        return Err(Error::invalid_input(format!(
            "The role {} has no runtime. Give the team or the role a `runtime`.",
            role.name
        )));
    };
    if role.instructions.len() > MAX_INSTRUCTIONS_KIB * 1024 {
        return Err(Error::invalid_input(format!(
            "The instructions of the role {} are over the limit of {MAX_INSTRUCTIONS_KIB} KiB for \
             an elastic team. Move some of them into a skill.",
            role.name
        )));
    }
    // A role's model is valid only for the role's runtime.
    let is_model_valid = role.runtime.as_deref().is_none_or(|own| own == runtime);
    let skills = skills::list_for_holder(db, SkillHolder::Role(role.id))?;
    Ok(Template {
        runtime: runtime.to_owned(),
        model: role.model.clone().filter(|_| is_model_valid),
        effort: role.effort,
        permission: role.permission,
        instructions: role.instructions.clone(),
        mcp_servers: role.mcp_servers.0.clone(),
        skills: skills.into_iter().map(|skill| skill.id).collect(),
    })
}

/// After the caller has changed or deleted a role: the caller's own teams follow it, and the owners
/// of the others are asked. A team whose owner has yet to answer keeps waiting, because the role still
/// has the other person's change. A role that no longer exists must have no teams.
pub fn follow_role(tx: &Tx, caller: &Caller, name: &str) -> Result<()> {
    let role = roles::find_by_name(tx, caller.org(), name)?;
    for mut elastic in elastic::list_with_role(tx, caller.org(), name)? {
        let team: Team = tx.get(elastic.id)?;
        let Some(role) = &role else {
            return Err(Error::conflict(format!(
                "The team {} is made from the role {name}. Give it another role, or delete it.",
                team.name
            )));
        };
        // A role that loses its runtime leaves the team with the one that it has.
        let current = Some(elastic.template.0.runtime.as_str());
        let runtime = elastic
            .runtime
            .as_deref()
            .or(role.runtime.as_deref())
            .or(current);
        let template = copy_role(tx, role, runtime)?;
        if serde_json::json!(template) == serde_json::json!(elastic.template.0) {
            elastic.role_editor = None;
        } else if elastic.owner != caller.id() {
            elastic.role_editor = Some(caller.id());
        } else if elastic.role_editor.is_none() {
            agent_config::validate_for_owner(
                tx,
                elastic.owner,
                &elastic.env.0,
                &template.mcp_servers,
            )
            .map_err(|error| error.with_context(&format!("For the team {}", team.name)))?;
            elastic.template.0 = template;
            elastic.version += 1;
        }
        elastic::save(tx, &elastic)?;
        teams::publish_change(tx, caller.initiator(), &team);
        if tx.is_over_budget() {
            wake(tx, team.id)?;
        } else {
            reconcile(tx, team.id)?;
        }
    }
    Ok(())
}

/// The elastic team that decides the agent's settings, unless that team has been deleted.
pub fn find_for_agent(db: &Db, agent: &Agent) -> Result<Option<Team>> {
    match agent.team {
        Some(team) if elastic::find(db, team)?.is_some() => db.get(team).map(Some),
        _ => Ok(None),
    }
}

/// The elastic team with this name, unless a person or an agent has the name too.
pub fn find_by_name(db: &Db, caller: &Caller, name: &str) -> Result<Option<Team>> {
    let Some(team) = teams::by_name(db, caller.org(), name.trim())? else {
        return Ok(None);
    };
    let is_meant = elastic::find(db, team.id)?.is_some()
        && actors::by_name(db, caller.org(), &team.name)?.is_none();
    Ok(is_meant.then_some(team))
}
