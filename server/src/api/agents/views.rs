//! Builds an agent's view, with its availability and the actions that the caller may take.

use belay_protocol::api::{self, AgentAction, Availability, Lifecycle, WorkerStatus};

use crate::Result;
use crate::api::runs::views as run_views;
use crate::api::teams::elastic;
use crate::db::agents::{Agent, AgentTransition, agent_config};
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs::{self, Run, work_items};
use crate::db::skills::{self, SkillHolder};
use crate::db::spending::usage;
use crate::db::workers::Worker;
use crate::services::admission;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::scheduler::waiting;
use crate::store::Db;

pub fn agent_view(db: &Db, caller: &Caller, agent: Agent) -> Result<api::Agent> {
    let worker = agent
        .worker
        .map(|worker| db.get::<Worker>(worker))
        .transpose()?;
    let run = runs::find_live_for_agent(db, agent.id)?;
    let availability = match (
        worker.as_ref().map(|worker| worker.status),
        agent.lifecycle,
        &run,
    ) {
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
    let waiting = if step.is_some() {
        waiting::for_active_run(db, &agent)?
    } else if run.is_none()
        && let Some(next) = work_items::first_queued(db, agent.id)?
    {
        // The reason for one item can name its task, its project or its repository.
        if visibility::can_see_conversation(db, caller.id(), next.conversation)? {
            waiting::for_item(db, caller.id(), &next)?
        } else {
            admission::blocked_reason(db, caller.id(), &agent, None)?
        }
    } else {
        None
    };
    let actions = allowed_actions(db, caller, &agent, run.as_ref())?;
    // Only a caller who may edit the agent sees its config.
    let (env, mcp_servers) = if actions.contains(&AgentAction::Edit) {
        let config = agent_config::load(db, agent.id)?;
        (config.env.0, config.mcp_servers.0)
    } else {
        Default::default()
    };
    Ok(api::Agent {
        team: elastic::find_for_agent(db, &agent)?.map(|team| team.name),
        env,
        mcp_servers,
        skills: skills::names_for_holder(db, SkillHolder::Agent(agent.id))?,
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
        usage: usage::total_for_agent(db, agent.id)?,
        actions,
        name: agent.name,
        lifecycle: agent.lifecycle,
        failure: agent.failure,
        runtime: agent.runtime,
        model: agent.model,
        effort: agent.effort,
        instructions: agent.instructions,
        permission: agent.permission,
        shared: agent.shared,
        created_at: agent.created_at,
    })
}

fn allowed_actions(
    db: &Db,
    caller: &Caller,
    agent: &Agent,
    run: Option<&Run>,
) -> Result<Vec<AgentAction>> {
    let mut actions = Vec::new();
    for &action in AgentAction::ALL {
        if is_possible(agent, run, action)
            && access::is_allowed(access::authorize_agent_action(db, caller, agent, action))?
        {
            actions.push(action);
        }
    }
    Ok(actions)
}

/// Whether the agent's state allows an action, whoever the caller is.
fn is_possible(agent: &Agent, run: Option<&Run>, action: AgentAction) -> bool {
    match action {
        AgentAction::Direct | AgentAction::Edit => agent.lifecycle != Lifecycle::Archived,
        AgentAction::Start => agent.can(&AgentTransition::Start),
        AgentAction::Stop => agent.can(&AgentTransition::Stop),
        AgentAction::Interrupt => run.is_some_and(Run::holds_token),
        AgentAction::Archive => agent.can(&AgentTransition::Archive),
        AgentAction::Delete => agent.after(&AgentTransition::Archive).is_some(),
    }
}
