//! Handlers that read and change an agent's reflection settings, and start a reflection.

use belay_protocol::api::{
    self, AgentAction, AgentName, QueuedReflections, ReflectionChanges, ReflectionRun,
};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::memory::reflections::{self, Reflection};
use crate::db::projects;
use crate::db::reads::{self, visibility};
use crate::db::runs::work_items::WorkItem;
use crate::db::timers::{self, Timer};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::memory::reflection;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};

const MAX_DELAY_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetReflection>(|db, caller, input| {
        reflection_view(db, caller, resolve::agent(db, caller, &input.agent)?)
    });
    registry.command::<api::UpdateReflection>(update_settings);
    registry.command::<api::Reflect>(start);
}

fn update_settings(tx: &Tx, caller: &Caller, input: ReflectionChanges) -> Result<api::Reflection> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::authorize_agent_action(tx, caller, &agent, AgentAction::Edit)?;

    let mut settings = reflections::get_settings(tx, agent.id)?;
    let after_seconds = input.after_seconds.unwrap_or(settings.after_seconds);
    let token_budget = input.token_budget.unwrap_or(settings.token_budget);
    settings.enabled = input.enabled.unwrap_or(settings.enabled);
    settings.after_seconds = validate::in_range("after_seconds", after_seconds, MAX_DELAY_SECONDS)?;
    settings.token_budget = validate::in_range("token_budget", token_budget, u32::MAX)?;
    reflections::save_settings(tx, &settings)?;

    timers::clear(tx, Timer::Reflect(agent.id))?;
    reflection::schedule(tx, agent.id)?;
    reflection::publish_change(tx, caller.initiator(), &agent);
    reflection_view(tx, caller, agent)
}

/// Queues the agent's reflections. The reply names only the projects that the caller can see.
pub fn start(tx: &Tx, caller: &Caller, input: AgentName) -> Result<QueuedReflections> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::require_can_direct(tx, &caller.actor, &agent)?;
    let mut names = Vec::new();
    for project in reflection::queue(tx, caller.initiator(), &agent)? {
        if visibility::can_see_project(tx, caller.id(), project)? {
            names.push(projects::name(tx, project)?);
        }
    }
    Ok(QueuedReflections { projects: names })
}

fn reflection_view(db: &Db, caller: &Caller, agent: Agent) -> Result<api::Reflection> {
    let settings = reflections::get_settings(db, agent.id)?;
    let recent = reads::memory::list_recent_reflections(db, caller.id(), agent.id)?;
    let mut visible_lessons = 0;
    for lessons in reflections::pending_lessons_by_project(db, agent.id)? {
        if visibility::can_see_project(db, caller.id(), lessons.project)? {
            visible_lessons += lessons.count;
        }
    }
    Ok(api::Reflection {
        enabled: settings.enabled,
        after_seconds: settings.after_seconds,
        token_budget: settings.token_budget,
        news: visible_lessons,
        next_at: timers::due_at(db, Timer::Reflect(agent.id))?,
        recent: recent
            .iter()
            .map(|reflection| run_view(db, reflection))
            .collect::<Result<_>>()?,
        editable: access::is_allowed(access::authorize_agent_action(
            db,
            caller,
            &agent,
            AgentAction::Edit,
        ))?,
        agent: agent.name,
    })
}

fn run_view(db: &Db, reflection: &Reflection) -> Result<ReflectionRun> {
    let item: WorkItem = db.get(reflection.item)?;
    Ok(ReflectionRun {
        project: projects::name(db, reflection.project)?,
        state: item.state,
        tokens: reflection.tokens,
        conversation: item.conversation,
        created_at: item.created_at,
    })
}
