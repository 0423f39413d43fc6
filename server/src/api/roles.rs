//! The operations on roles, and the defaults that a role gives to a new agent.

use belay_protocol::api::{
    self, AgentRole, AgentRoleChanges, AgentRoleName, ConfigValues, Done, NewAgent, NewAgentRole,
    Page, Paging, TemplateAction,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::{MAX_NAME_CHARS, MAX_TITLE_CHARS};

use crate::api::agents::agent_config;
use crate::api::core::registry::Registry;
use crate::api::skills as skill_handlers;
use crate::api::teams::elastic;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::roles::{self, Role};
use crate::db::skills::{self, SkillHolder};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateRole>(create);
    registry.query::<api::ListRoles>(list);
    registry.query::<api::GetRole>(get);
    registry.command::<api::UpdateRole>(update);
    registry.command::<api::DeleteRole>(delete);
}

fn require_role(db: &Db, caller: &Caller, name: &str) -> Result<Role> {
    roles::find_by_name(db, caller.org(), name)?.ok_or_else(|| resolve::not_found("role", name))
}

/// People create agents from a built-in role without reading it, so only an admin may change one.
fn authorize(caller: &Caller, role: &Role, action: TemplateAction) -> Result<()> {
    let name = &role.name;
    if action == TemplateAction::Delete && role.author.is_none() {
        return Err(Error::conflict(format!(
            "The role {name} is built in and has not been edited, so it cannot be deleted."
        )));
    }
    if caller.actor.is_admin() || (role.author == Some(caller.id()) && !role.is_built_in()) {
        return Ok(());
    }
    let allowed_people = if role.is_built_in() {
        "an admin"
    } else {
        "its author or an admin"
    };
    Err(Error::forbidden(format!(
        "Only {allowed_people} may {action} the role {name}."
    )))
}

fn create(tx: &Tx, caller: &Caller, input: NewAgentRole) -> Result<AgentRole> {
    let NewAgentRole {
        name,
        description,
        instructions,
        runtime,
        model,
        effort,
        permission,
        mcp_servers,
        skills,
    } = input;
    let role = validate::name("role", &name)?;
    if roles::find_by_name(tx, caller.org(), &role)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is a role `{role}` already."),
        ));
    }
    let blank = Role::blank(caller.org(), role.clone());
    let changes = AgentRoleChanges {
        role,
        description,
        instructions,
        runtime,
        model,
        effort,
        permission,
        mcp_servers,
        skills,
    };
    save(tx, caller, blank, changes)
}

fn update(tx: &Tx, caller: &Caller, input: AgentRoleChanges) -> Result<AgentRole> {
    let role = require_role(tx, caller, &input.role)?;
    authorize(caller, &role, TemplateAction::Edit)?;
    save(tx, caller, role, input)
}

fn save(tx: &Tx, caller: &Caller, mut role: Role, input: AgentRoleChanges) -> Result<AgentRole> {
    role.author = role.author.or(Some(caller.id()));
    role.permission = input.permission.unwrap_or(role.permission);
    if let Some(text) = input.description {
        role.description = validate::line("description", &text, MAX_TITLE_CHARS)?;
    }
    if let Some(text) = input.instructions {
        role.instructions = validate::text("instructions", text)?;
    }
    if let Some(name) = input.runtime {
        let name = validate::line("runtime", &name, MAX_NAME_CHARS)?;
        role.runtime = if name.is_empty() { None } else { Some(name) };
    }
    if let Some(name) = input.model {
        role.model = validate::model(&name)?;
    }
    if let Some(level) = input.effort {
        role.effort = validate::effort(&level)?;
    }
    if let Some(servers) = input.mcp_servers {
        agent_config::validate_config(&ConfigValues::new(), &servers)?;
        role.mcp_servers.0 = servers;
    }
    skill_handlers::assign(
        tx,
        caller,
        SkillHolder::Role(role.id),
        &role.name,
        input.skills,
    )?;
    roles::save(tx, caller.initiator(), &role)?;
    elastic::follow_role(tx, caller, &role.name)?;
    role_view(tx, caller, role)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<AgentRole>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    roles::list(db, caller.org(), &page)?.into_page(|role| role_view(db, caller, role))
}

fn get(db: &Db, caller: &Caller, input: AgentRoleName) -> Result<AgentRole> {
    role_view(db, caller, require_role(db, caller, &input.role)?)
}

fn delete(tx: &Tx, caller: &Caller, input: AgentRoleName) -> Result<Done> {
    let role = require_role(tx, caller, &input.role)?;
    authorize(caller, &role, TemplateAction::Delete)?;
    let name = role.name.clone();
    roles::delete(tx, caller.initiator(), role)?;
    elastic::follow_role(tx, caller, &name)?;
    Ok(Done {})
}

fn role_view(db: &Db, caller: &Caller, role: Role) -> Result<AgentRole> {
    Ok(AgentRole {
        skills: skills::names_for_holder(db, SkillHolder::Role(role.id))?,
        built_in: role.is_built_in(),
        author: actors::maybe_name(db, role.author)?,
        actions: TemplateAction::ALL
            .iter()
            .copied()
            .filter(|action| authorize(caller, &role, *action).is_ok())
            .collect(),
        name: role.name,
        description: role.description,
        instructions: role.instructions,
        runtime: role.runtime,
        model: role.model,
        effort: role.effort,
        permission: role.permission,
        mcp_servers: role.mcp_servers.0,
    })
}

/// Fills the fields that a new agent leaves out from the role that it names.
pub fn apply_role_defaults(db: &Db, caller: &Caller, input: NewAgent) -> Result<NewAgent> {
    let Some(name) = &input.role else {
        return Ok(input);
    };
    let role = role_view(db, caller, require_role(db, caller, name)?)?;
    let same_runtime =
        input.runtime.is_none() || role.runtime.is_none() || input.runtime == role.runtime;
    // A role's model is valid only for the role's runtime.
    let role_model = if same_runtime { role.model } else { None };
    Ok(NewAgent {
        role: Some(role.name),
        runtime: input.runtime.or(role.runtime),
        model: input.model.or(role_model),
        effort: input
            .effort
            .or(role.effort.map(|effort| effort.to_string())),
        instructions: input.instructions.or(Some(role.instructions)),
        permission: input.permission.or(Some(role.permission)),
        mcp_servers: input.mcp_servers.or(Some(role.mcp_servers)),
        skills: input.skills.or(Some(role.skills)),
        ..input
    })
}
