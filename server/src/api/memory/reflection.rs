//! An agent's settings for reflection, and asking for one.

use belay_protocol::api::{self, AgentAction, AgentName, Reflected, ReflectionChanges, ReflectionRun};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::memory::reflections::{self, Reflection};
use crate::db::projects;
use crate::db::reads::visibility;
use crate::db::runs::work_items::Item;
use crate::db::timers::{self, Timer};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::memory::reflection;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};

const LONGEST_WAIT_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry
        .query::<api::GetReflection>(|db, caller, input| view(db, caller, resolve::agent(db, caller, &input.agent)?));
    registry.command::<api::UpdateReflection>(configure);
    registry.command::<api::Reflect>(reflect);
}

fn configure(tx: &Tx, caller: &Caller, input: ReflectionChanges) -> Result<api::Reflection> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::may_on_agent(tx, caller, &agent, AgentAction::Edit)?;
    let mut settings = reflections::settings(tx, agent.id)?;
    let (after, budget) = (input.after_seconds, input.token_budget);
    settings.enabled = input.enabled.unwrap_or(settings.enabled);
    settings.after_seconds =
        validate::within("after_seconds", after.unwrap_or(settings.after_seconds), LONGEST_WAIT_SECONDS)?;
    settings.token_budget = validate::within("token_budget", budget.unwrap_or(settings.token_budget), u32::MAX)?;
    reflections::configure(tx, &settings)?;
    timers::clear(tx, Timer::Reflect(agent.id))?;
    reflection::arm(tx, agent.id)?;
    reflection::changed(tx, caller.initiator(), &agent);
    view(tx, caller, agent)
}

pub fn reflect(tx: &Tx, caller: &Caller, input: AgentName) -> Result<Reflected> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::must_direct(tx, &caller.actor, &agent)?;
    let mut names = Vec::new();
    for project in reflection::queue(tx, caller.initiator(), &agent)? {
        if visibility::can_see_project(tx, caller.id(), project)? {
            names.push(projects::name(tx, project)?);
        }
    }
    Ok(Reflected { projects: names })
}

fn view(db: &Db, caller: &Caller, agent: Agent) -> Result<api::Reflection> {
    let settings = reflections::settings(db, agent.id)?;
    let clause = format!(
        "WHERE agent = ?2 AND {} ORDER BY item DESC LIMIT 10",
        visibility::project_visible("reflections.project")
    );
    let run = |it: Reflection| {
        let Item { state, conversation, created_at, .. } = db.get(it.item)?;
        Ok(ReflectionRun {
            project: projects::name(db, it.project)?,
            state,
            tokens: it.tokens,
            conversation,
            created_at,
        })
    };
    let mut news = 0;
    for it in reflections::news(db, agent.id)? {
        news += if visibility::can_see_project(db, caller.id(), it.project)? { it.count } else { 0 };
    }
    Ok(api::Reflection {
        enabled: settings.enabled,
        after_seconds: settings.after_seconds,
        token_budget: settings.token_budget,
        news,
        next_at: timers::due_at(db, Timer::Reflect(agent.id))?,
        recent: db.all(&clause, &[&caller.id(), &agent.id])?.into_iter().map(run).collect::<Result<_>>()?,
        editable: access::allowed(access::may_on_agent(db, caller, &agent, AgentAction::Edit))?,
        agent: agent.name,
    })
}
