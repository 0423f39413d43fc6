//! Handlers that create, edit, move, start, stop and delete agents.

use belay_protocol::api::{
    self, ActorStatus, AgentAction, AgentChanges, AgentFilter, AgentMove, AgentName, Done,
    Lifecycle, NewAgent, Page, Permission, WorkerAction, WorkerStatus,
};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::truncate;

use super::{agent_config, views};
use crate::api::core::registry::Registry;
use crate::api::teams::elastic;
use crate::api::workers::handlers as worker_handlers;
use crate::api::{roles, skills, watchdog};
use crate::db::agents::{self, Agent, AgentQuery, AgentTransition};
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::skills::SkillHolder;
use crate::db::teams;
use crate::db::workers::Worker;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::jobs::warm;
use crate::services::resolve;
use crate::services::runs::interrupt;
use crate::services::scheduler::placement::{self, Needs};
use crate::services::scheduler::{failover, team_queue};
use crate::services::validate::{self, MAX_MODEL_CHARS};
use crate::store::{Db, Json, Scope, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateAgent>(create);
    registry.query::<api::ListAgents>(list);
    registry.query::<api::GetAgent>(get);
    registry.command::<api::UpdateAgent>(update);
    registry.command::<api::StartAgent>(start);
    registry.command::<api::MoveAgent>(relocate);
    registry.command::<api::StopAgent>(stop);
    registry.command::<api::ArchiveAgent>(archive);
    registry.command::<api::InterruptAgent>(interrupt);
    registry.command::<api::DeleteAgent>(delete);
}

/// Runs the pending reactions first, so that the reply shows their effects.
fn updated_view(tx: &Tx, caller: &Caller, id: ActorId) -> Result<api::Agent> {
    tx.run_reactions()?;
    views::agent_view(tx, caller, tx.get(id)?)
}

fn create(tx: &Tx, caller: &Caller, input: NewAgent) -> Result<api::Agent> {
    let name = validate::actor_name("agent", &input.name)?;
    if let Some(team) = teams::by_name(tx, caller.org(), &name)? {
        return Err(Error::new(
            Code::NameTaken,
            format!("The name is taken by the team `{}`.", team.name),
        ));
    }
    let input = roles::apply_role_defaults(tx, caller, input)?;
    let runtime = input.runtime.ok_or_else(|| {
        Error::invalid_input(
            "`runtime` is missing. Name a runtime that a worker offers, or a role that has one.",
        )
    })?;
    let labels = validate::labels(&input.worker_labels)?;
    let permission = input.permission.unwrap_or(Permission::Edits);
    let needs = Needs {
        runtime: &runtime,
        labels: &labels,
        permission,
        has_sandboxed_work: false,
    };
    let worker = match &input.worker {
        Some(name) => resolve::worker(tx, caller, name)?,
        None => placement::choose(tx, caller.org(), caller.id(), &needs, None)?
            .ok_or_else(|| no_suitable_worker("No worker", &needs))?,
    };
    require_placeable(caller, &worker, &runtime)?;
    let agent = Agent {
        id: actors::create(tx, caller.org(), name.clone(), None)?.id,
        org: caller.org(),
        name,
        owner: caller.id(),
        shared: input.shared.unwrap_or(false),
        shared_with: Json::default(),
        worker: Some(worker.id),
        worker_labels: Json(labels),
        failover_seconds: input
            .failover_seconds
            .map(validate_failover_seconds)
            .transpose()?
            .flatten(),
        runtime,
        made_from: input.role,
        team: None,
        team_version: 0,
        model: input
            .model
            .as_deref()
            .map(validate::model)
            .transpose()?
            .flatten(),
        effort: validate::effort(&input.effort.unwrap_or_default())?,
        permission,
        lifecycle: Lifecycle::Stopped,
        generation: 0,
        failure: None,
        created_at: tx.now,
        instructions: validate::text("instructions", input.instructions.unwrap_or_default())?,
    };
    agents::create(tx, caller.initiator(), &agent)?;
    agent_config::update(tx, &agent, input.env, input.mcp_servers)?;
    skills::assign(
        tx,
        caller,
        SkillHolder::Agent(agent.id),
        &agent.name,
        input.skills,
    )?;
    agents::apply(tx, caller.initiator(), agent.id, AgentTransition::Start)?;
    updated_view(tx, caller, agent.id)
}

/// `subject` starts the sentence, as in "No other worker".
fn no_suitable_worker(subject: &str, needs: &Needs) -> Error {
    let offers = format!(
        "offers the runtime `{}`",
        truncate(needs.runtime, MAX_MODEL_CHARS)
    );
    let labels = needs.labels;
    let requirements = match labels {
        [] => format!("is online and {offers}"),
        [label] => format!("is online, {offers} and has the label {label}"),
        _ => format!(
            "is online, {offers} and has the labels {}",
            labels.join(", ")
        ),
    };
    let sandbox = if needs.includes_sandbox() {
        " It must also have a sandbox: `belay worker show NAME` gives the remedy."
    } else {
        ""
    };
    Error::conflict(format!(
        "{subject} that you may use {requirements}.{sandbox}"
    ))
}

/// Zero turns failover off.
pub fn validate_failover_seconds(seconds: u32) -> Result<Option<u32>> {
    if seconds == 0 {
        return Ok(None);
    }
    Ok(Some(validate::in_range(
        "failover_seconds",
        seconds,
        watchdog::MAX_DEADLINE_SECONDS,
    )?))
}

/// Checks that the caller may place an agent on the worker, and that the worker offers the runtime.
/// A worker that has never connected has reported no runtimes, so it accepts or refuses the runtime
/// when the agent starts.
fn require_placeable(caller: &Caller, worker: &Worker, runtime: &str) -> Result<()> {
    worker_handlers::authorize(caller, worker, WorkerAction::PlaceAgent)?;
    validate::required_text(
        "runtime",
        validate::line("runtime", runtime, MAX_MODEL_CHARS)?,
    )?;
    let offered: Vec<_> = worker
        .runtimes
        .0
        .iter()
        .map(|runtime| runtime.name.as_str())
        .collect();
    let never_connected = worker.version.is_empty();
    if offered.contains(&runtime) || never_connected {
        return Ok(());
    }
    let hint = match offered[..] {
        [] => "It offers none: install an agent CLI there, or name a runtime in its worker.toml"
            .to_owned(),
        _ => format!("It offers: {}", offered.join(", ")),
    };
    Err(Error::invalid_input(format!(
        "The worker {} has no runtime `{runtime}`. {hint}.",
        worker.name
    )))
}

fn get(db: &Db, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    views::agent_view(db, caller, resolve::agent(db, caller, &input.agent)?)
}

fn list(db: &Db, caller: &Caller, input: AgentFilter) -> Result<Page<api::Agent>> {
    let worker = input
        .worker
        .map(|name| resolve::worker(db, caller, &name))
        .transpose()?;
    let query = AgentQuery {
        org: caller.org(),
        worker: worker.map(|worker| worker.id),
        include_archived: input.archived == Some(true),
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    agents::list(db, &query, &page)?.into_page(|agent| views::agent_view(db, caller, agent))
}

fn update(tx: &Tx, caller: &Caller, input: AgentChanges) -> Result<api::Agent> {
    let mut agent = resolve::agent(tx, caller, &input.agent)?;
    access::authorize_agent_action(tx, caller, &agent, AgentAction::Edit)?;
    let Some(current_worker) = agent.worker else {
        return Err(Error::conflict(format!("{} is archived.", agent.name)));
    };
    if let Some(team) = elastic::find_for_agent(tx, &agent)? {
        return Err(Error::conflict(format!(
            "The team {} decides the settings of {}. Edit that team, or the role {}.",
            team.name,
            agent.name,
            agent.made_from.unwrap_or_default()
        )));
    }
    let worker = match input.worker {
        Some(name) => resolve::worker(tx, caller, &name)?,
        None => tx.get(current_worker)?,
    };
    let runtime = input.runtime.unwrap_or_else(|| agent.runtime.clone());
    // An admin who edits an agent whose owner has left becomes its owner, and so must be allowed
    // to use its worker.
    if worker.id != current_worker || runtime != agent.runtime || agent.owner != caller.id() {
        if !matches!(agent.lifecycle, Lifecycle::Stopped | Lifecycle::Failed) {
            let message = format!(
                "{} is {}. Stop it before you move it.",
                agent.name, agent.lifecycle
            );
            return Err(Error::new(Code::MustStopFirst, message));
        }
        require_placeable(caller, &worker, &runtime)?;
        agent.owner = caller.id();
        agent.worker = Some(worker.id);
        agent.runtime = runtime;
    }
    if let Some(name) = input.model {
        agent.model = validate::model(&name)?;
    }
    if let Some(level) = input.effort {
        agent.effort = validate::effort(&level)?;
    }
    if let Some(instructions) = input.instructions {
        agent.instructions = validate::text("instructions", instructions)?;
    }
    if let Some(names) = input.shared_with {
        agent.shared_with.0 = resolve::people(tx, caller, &names)?;
    }
    if let Some(labels) = input.worker_labels {
        agent.worker_labels.0 = validate::labels(&labels)?;
    }
    if let Some(seconds) = input.failover_seconds {
        agent.failover_seconds = validate_failover_seconds(seconds)?;
    }
    agent.permission = input.permission.unwrap_or(agent.permission);
    agent.shared = input.shared.unwrap_or(agent.shared);
    agent_config::update(tx, &agent, input.env, input.mcp_servers)?;
    skills::assign(
        tx,
        caller,
        SkillHolder::Agent(agent.id),
        &agent.name,
        input.skills,
    )?;
    agents::update(tx, caller.initiator(), &agent)?;
    // With another permission, its work may no longer need a sandbox.
    tx.request_dispatch(worker.id);
    warm::request_for_worker(tx, &worker)?;
    team_queue::request_dispatch_for_teammates(tx, agent.id)?;
    failover::reconcile_agent(tx, caller.initiator(), agent.id)?;
    updated_view(tx, caller, agent.id)
}

pub fn relocate(tx: &Tx, caller: &Caller, input: AgentMove) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::authorize_agent_action(tx, caller, &agent, AgentAction::Edit)?;
    require_active_owner(tx, &agent)?;
    let target = match input.worker {
        Some(name) => resolve::worker(tx, caller, &name)?,
        None => {
            let needs = Needs::of(tx, &agent)?;
            placement::choose(tx, agent.org, agent.owner, &needs, agent.worker)?
                .ok_or_else(|| no_suitable_worker("No other worker", &needs))?
        }
    };
    if agent.worker == Some(target.id) {
        return Err(Error::conflict(format!(
            "{} is on the worker {} already.",
            agent.name, target.name
        )));
    }
    require_placeable(caller, &target, &agent.runtime)?;
    placement::relocate(tx, caller.initiator(), &agent, target.id)?;
    updated_view(tx, caller, agent.id)
}

fn require_active_owner(db: &Db, agent: &Agent) -> Result<()> {
    if agent.worker.is_some() && access::has_left(db, agent.owner)? {
        let message = format!(
            "The owner of {} has left. An admin can adopt it, by editing it.",
            agent.name
        );
        return Err(Error::conflict(message));
    }
    Ok(())
}

/// Fails if the agent has lost its owner or its worker.
pub fn require_startable(db: &Db, agent: &Agent) -> Result<()> {
    require_active_owner(db, agent)?;
    if let Some(worker) = agent.worker {
        let worker: Worker = db.get(worker)?;
        if worker.status == WorkerStatus::Revoked || !access::can_place_agents(agent.owner, &worker)
        {
            let message = format!(
                "{} can no longer run on the worker {}. Move it to another.",
                agent.name, worker.name
            );
            return Err(Error::conflict(message));
        }
    }
    Ok(())
}

pub fn start(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    require_startable(tx, &resolve::agent(tx, caller, &input.agent)?)?;
    change_lifecycle(
        tx,
        caller,
        input,
        AgentAction::Start,
        AgentTransition::Start,
    )
}

fn stop(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    change_lifecycle(tx, caller, input, AgentAction::Stop, AgentTransition::Stop)
}

fn archive(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    change_lifecycle(
        tx,
        caller,
        input,
        AgentAction::Archive,
        AgentTransition::Archive,
    )
}

fn change_lifecycle(
    tx: &Tx,
    caller: &Caller,
    input: AgentName,
    action: AgentAction,
    transition: AgentTransition,
) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::authorize_agent_action(tx, caller, &agent, action)?;
    agents::apply(tx, caller.initiator(), agent.id, transition)?;
    updated_view(tx, caller, agent.id)
}

fn interrupt(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::authorize_agent_action(tx, caller, &agent, AgentAction::Interrupt)?;
    interrupt::interrupt(tx, caller.initiator(), &caller.actor.name, &agent)?;
    updated_view(tx, caller, agent.id)
}

fn delete(tx: &Tx, caller: &Caller, input: AgentName) -> Result<Done> {
    let agent = change_lifecycle(
        tx,
        caller,
        input,
        AgentAction::Delete,
        AgentTransition::Archive,
    )?;
    actors::set_status(tx, agent.id, ActorStatus::Removed)?;
    tx.publish(
        caller.initiator(),
        caller.org(),
        Scope::Org,
        Event::AgentDeleted { agent: agent.name },
    );
    Ok(Done {})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_for_no_suitable_worker_is_a_sentence_with_any_number_of_labels() {
        let cases: [(&[&str], &str); 3] = [
            (&[], "is online and offers the runtime `claude`."),
            (
                &["gpu"],
                "is online, offers the runtime `claude` and has the label gpu.",
            ),
            (
                &["gpu", "eu"],
                "is online, offers the runtime `claude` and has the labels gpu, eu.",
            ),
        ];
        for (labels, ending) in cases {
            let labels: Vec<_> = labels.iter().map(|label| label.to_string()).collect();
            let needs = Needs {
                runtime: "claude",
                labels: &labels,
                permission: Permission::Edits,
                has_sandboxed_work: false,
            };
            let error = no_suitable_worker("No worker", &needs);
            assert_eq!(
                error.to_string(),
                format!("No worker that you may use {ending}")
            );
        }
    }
}
