//! Agents, with their derived availability.

use belay_protocol::api::{self, AgentAction, Availability, Lifecycle, WorkerStatus};

use crate::Result;
use crate::api::runs::views as run_views;
use crate::db::agents::{Agent, Change, agent_config};
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs::{self, work_items};
use crate::db::skills;
use crate::db::spending::usage;
use crate::db::workers::Worker;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::waiting;
use crate::store::Db;

pub fn agent(db: &Db, caller: &Caller, agent: Agent) -> Result<api::Agent> {
    let worker = agent.worker.map(|worker| db.get::<Worker>(worker)).transpose()?;
    let run = runs::live_of(db, agent.id)?;
    let availability = match (worker.as_ref().map(|worker| worker.status), agent.lifecycle, &run) {
        (Some(WorkerStatus::Online), Lifecycle::Running, None) => Availability::Available,
        (Some(WorkerStatus::Online), Lifecycle::Running, Some(_)) => Availability::Busy,
        _ => Availability::Unavailable,
    };
    let step = match &run {
        Some(run) if visibility::can_see_conversation(db, caller.id(), run.conversation)? => {
            Some(run_views::step(db, run)?)
        }
        _ => None,
    };
    let waiting = match work_items::first_queued(db, agent.id)?.filter(|_| run.is_none()) {
        Some(next) => waiting::of_item(db, caller.id(), &next)?,
        None if step.is_some() => waiting::active(db, &agent)?,
        None => None,
    };

    let mut actions = Vec::new();
    for action in AgentAction::ALL {
        if is_possible(&agent, run.as_ref(), *action)
            && access::allowed(access::may_on_agent(db, caller, &agent, *action))?
        {
            actions.push(*action);
        }
    }
    let equipment = actions.contains(&AgentAction::Edit).then(|| agent_config::of(db, agent.id)).transpose()?;
    let (env, mcp_servers) = equipment.map(|it| (it.env.0, it.mcp_servers.0)).unwrap_or_default();
    Ok(api::Agent {
        env,
        mcp_servers,
        skills: skills::names_held_by(db, &agent.id)?,
        role: agent.made_from,
        id: agent.id,
        availability,
        worker: worker.map(|worker| worker.name),
        worker_labels: agent.worker_labels.0,
        failover_seconds: agent.failover_seconds,
        owner: actors::name(db, agent.owner)?,
        shared_with: actors::names(db, &agent.shared_with.0)?,
        step,
        queued: work_items::count_queued(db, agent.id)?,
        waiting,
        usage: usage::of_agent(db, agent.id)?,
        actions,
        name: agent.name,
        lifecycle: agent.lifecycle,
        failure: agent.failure,
        runtime: agent.runtime,
        model: agent.model,
        instructions: agent.instructions,
        permission: agent.permission,
        shared: agent.shared,
        created_at: agent.created_at,
    })
}

fn is_possible(agent: &Agent, run: Option<&runs::Run>, action: AgentAction) -> bool {
    match action {
        AgentAction::Direct | AgentAction::Edit => agent.lifecycle != Lifecycle::Archived,
        AgentAction::Start => agent.can(&Change::Start),
        AgentAction::Stop => agent.can(&Change::Stop),
        AgentAction::Interrupt => run.is_some_and(runs::Run::holds_token),
        AgentAction::Archive => agent.can(&Change::Archive),
        AgentAction::Delete => agent.after(&Change::Archive).is_some(),
    }
}
