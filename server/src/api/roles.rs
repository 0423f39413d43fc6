//! Keeping roles, and filling in a new agent from one.

use belay_protocol::api::{
    self, AgentRole, AgentRoleChanges, AgentRoleName, Done, NewAgent, NewAgentRole, Page, Paging, Settings,
    TemplateAction,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::{NAME_CHARS, TITLE_CHARS};

use crate::api::agents::agent_config;
use crate::api::core::registry::Registry;
use crate::api::skills as skill_handlers;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::roles::{self, Role};
use crate::db::skills;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateRole>(create);
    registry.query::<api::ListRoles>(list);
    registry.query::<api::GetRole>(|db, caller, input| view(db, caller, find(db, caller, &input.role)?));
    registry.command::<api::UpdateRole>(update);
    registry.command::<api::DeleteRole>(delete);
}

fn find(db: &Db, caller: &Caller, name: &str) -> Result<Role> {
    roles::by_name(db, caller.org(), name)?.ok_or_else(|| resolve::missing("role", name))
}

/// People make agents from a built-in role without reading it, so only an admin changes one.
fn may(caller: &Caller, role: &Role, action: TemplateAction) -> Result<()> {
    let name = &role.name;
    if action == TemplateAction::Delete && role.author.is_none() {
        return Err(Error::conflict(format!("The role {name} is built in, and is as it came.")));
    }
    if caller.actor.is_admin() || (role.author == Some(caller.id()) && !role.is_built_in()) {
        return Ok(());
    }
    let who = if role.is_built_in() { "an admin" } else { "its author or an admin" };
    Err(Error::forbidden(format!("Only {who} may {action} the role {name}.")))
}

fn create(tx: &Tx, caller: &Caller, input: NewAgentRole) -> Result<AgentRole> {
    let NewAgentRole { name, description, instructions, runtime, model, permission, mcp_servers, skills } = input;
    let role = validate::name("role", &name)?;
    if roles::by_name(tx, caller.org(), &role)?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is a role `{role}` already.")));
    }
    let blank = Role::blank(caller.org(), role.clone());
    let fields = AgentRoleChanges { role, description, instructions, runtime, model, permission, mcp_servers, skills };
    save(tx, caller, blank, fields)
}

fn update(tx: &Tx, caller: &Caller, input: AgentRoleChanges) -> Result<AgentRole> {
    let role = find(tx, caller, &input.role)?;
    may(caller, &role, TemplateAction::Edit)?;
    save(tx, caller, role, input)
}

fn save(tx: &Tx, caller: &Caller, mut role: Role, input: AgentRoleChanges) -> Result<AgentRole> {
    role.author = role.author.or(Some(caller.id()));
    role.permission = input.permission.unwrap_or(role.permission);
    if let Some(text) = input.description {
        role.description = validate::line("description", &text, TITLE_CHARS)?;
    }
    if let Some(text) = input.instructions {
        role.instructions = validate::text("instructions", text)?;
    }
    if let Some(name) = input.runtime {
        role.runtime = Some(validate::line("runtime", &name, NAME_CHARS)?).filter(|name| !name.is_empty());
    }
    if let Some(name) = input.model {
        role.model = validate::model(&name)?;
    }
    if let Some(servers) = input.mcp_servers {
        agent_config::check_equipment(&Settings::new(), &servers)?;
        role.mcp_servers.0 = servers;
    }
    skill_handlers::give(tx, caller, &role.id, &role.name, input.skills)?;
    roles::save(tx, caller.initiator(), &role)?;
    view(tx, caller, role)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<AgentRole>> {
    let window = PageRequest::<String>::new(input.limit, input.cursor)?;
    let roles = roles::listed(db, caller.org(), window.after.as_deref().unwrap_or_default(), window.limit + 1)?;
    window.page_of(roles, |role| role.name.clone()).into_page(|role| view(db, caller, role))
}

fn delete(tx: &Tx, caller: &Caller, input: AgentRoleName) -> Result<Done> {
    let role = find(tx, caller, &input.role)?;
    may(caller, &role, TemplateAction::Delete)?;
    roles::delete(tx, caller.initiator(), role)?;
    Ok(Done {})
}

fn view(db: &Db, caller: &Caller, role: Role) -> Result<AgentRole> {
    Ok(AgentRole {
        skills: skills::names_held_by(db, &role.id)?,
        built_in: role.is_built_in(),
        author: actors::maybe_name(db, role.author)?,
        actions: TemplateAction::ALL.iter().copied().filter(|action| may(caller, &role, *action).is_ok()).collect(),
        name: role.name,
        description: role.description,
        instructions: role.instructions,
        runtime: role.runtime,
        model: role.model,
        permission: role.permission,
        mcp_servers: role.mcp_servers.0,
    })
}

/// Takes what a new agent leaves unsaid from the role that it names. A role's model is one of its own runtime's.
pub fn fill_in(db: &Db, caller: &Caller, input: NewAgent) -> Result<NewAgent> {
    let Some(name) = &input.role else { return Ok(input) };
    let role = view(db, caller, find(db, caller, name)?)?;
    let same_runtime = input.runtime.is_none() || role.runtime.is_none() || input.runtime == role.runtime;
    Ok(NewAgent {
        role: Some(role.name),
        runtime: input.runtime.or(role.runtime),
        model: input.model.or(role.model.filter(|_| same_runtime)),
        instructions: input.instructions.or(Some(role.instructions)),
        permission: input.permission.or(Some(role.permission)),
        mcp_servers: input.mcp_servers.or(Some(role.mcp_servers)),
        skills: input.skills.or(Some(role.skills)),
        ..input
    })
}
