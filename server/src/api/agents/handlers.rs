//! Creating, editing, starting and retiring agents.

use belay_protocol::api::{
    self, ActorStatus, AgentAction, AgentChanges, AgentFilter, AgentMove, AgentName, Done, Lifecycle, NewAgent, Order,
    Page, Permission, WorkerAction, WorkerStatus,
};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::ActorId;

use super::{agent_config, views};
use crate::api::core::registry::Registry;
use crate::api::workers::handlers as worker_handlers;
use crate::api::{roles, skills, watchdog};
use crate::db::agents::{self, Agent, Change};
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::teams;
use crate::db::workers::Worker;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::services::runs::interrupt;
use crate::services::scheduler::{failover, placement};
use crate::services::validate::{self, MODEL_CHARS, model};
use crate::store::{Db, Filter, Json, Scope, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateAgent>(create);
    registry.query::<api::ListAgents>(list);
    registry.query::<api::GetAgent>(get);
    registry.command::<api::UpdateAgent>(update);
    registry.command::<api::StartAgent>(start);
    registry.command::<api::MoveAgent>(relocate);
    registry.command::<api::StopAgent>(|tx, caller, input| make(tx, caller, input, AgentAction::Stop, Change::Stop));
    registry.command::<api::ArchiveAgent>(|tx, caller, it| make(tx, caller, it, AgentAction::Archive, Change::Archive));
    registry.command::<api::InterruptAgent>(interrupt);
    registry.command::<api::DeleteAgent>(delete);
}

fn reply(tx: &Tx, caller: &Caller, id: ActorId) -> Result<api::Agent> {
    tx.run_reactions()?;
    views::agent(tx, caller, tx.get(id)?)
}

fn create(tx: &Tx, caller: &Caller, input: NewAgent) -> Result<api::Agent> {
    let name = validate::actor_name("agent", &input.name)?;
    if let Some(team) = teams::by_name(tx, caller.org(), &name)? {
        return Err(Error::new(Code::NameTaken, format!("The team `{}` already has that name.", team.name)));
    }
    let input = roles::fill_in(tx, caller, input)?;
    let runtime = input.runtime.ok_or_else(|| {
        Error::invalid_input("`runtime` is missing, and no role names one. Name one that a worker offers.")
    })?;
    let labels = validate::labels(&input.worker_labels)?;
    let worker = match &input.worker {
        Some(name) => resolve::worker(tx, caller, name)?,
        None => placement::choose(tx, (caller.org(), caller.id()), &runtime, &labels, None)?
            .ok_or_else(|| nowhere("No", &runtime, &labels))?,
    };
    must_fit(caller, &worker, &runtime)?;
    let agent = Agent {
        id: actors::create(tx, caller.org(), name.clone(), None)?.id,
        org: caller.org(),
        name,
        owner: caller.id(),
        shared: input.shared.unwrap_or(false),
        shared_with: Json::default(),
        worker: Some(worker.id),
        worker_labels: Json(labels),
        failover_seconds: input.failover_seconds.map(failover).transpose()?.flatten(),
        runtime,
        made_from: input.role,
        model: input.model.as_deref().map(model).transpose()?.flatten(),
        permission: input.permission.unwrap_or(Permission::Edits),
        lifecycle: Lifecycle::Stopped,
        generation: 0,
        failure: None,
        created_at: tx.now,
        instructions: validate::text("instructions", input.instructions.unwrap_or_default())?,
    };
    agents::create(tx, caller.initiator(), &agent)?;
    agent_config::equip(tx, &agent, input.env, input.mcp_servers)?;
    skills::give(tx, caller, &agent.id, &agent.name, input.skills)?;
    agents::apply(tx, caller.initiator(), agent.id, Change::Start)?;
    reply(tx, caller, agent.id)
}

fn nowhere(which: &str, runtime: &str, labels: &[String]) -> Error {
    let labels = if labels.is_empty() { String::new() } else { format!(" and has the labels {}", labels.join(", ")) };
    let runtime = belay_protocol::limits::clip(runtime, MODEL_CHARS);
    Error::conflict(format!("{which} worker that you may use is online, offers the runtime `{runtime}`{labels}."))
}

fn failover(seconds: u32) -> Result<Option<u32>> {
    (seconds > 0).then(|| validate::within("failover_seconds", seconds, watchdog::LONGEST_SECONDS)).transpose()
}

/// The server can only name a runtime that the worker offers. One that has never connected has offered nothing
/// yet, so there the receipt of the start decides.
fn must_fit(caller: &Caller, worker: &Worker, runtime: &str) -> Result<()> {
    worker_handlers::may(caller, worker, WorkerAction::PlaceAgent)?;
    validate::filled("runtime", validate::line("runtime", runtime, MODEL_CHARS)?)?;
    let offered: Vec<_> = worker.runtimes.0.iter().map(|runtime| runtime.name.as_str()).collect();
    if offered.contains(&runtime) || worker.version.is_empty() {
        return Ok(());
    }
    let instead = match offered[..] {
        [] => "It offers none: install an agent CLI there, or name a runtime in its worker.toml".to_owned(),
        _ => format!("It offers: {}", offered.join(", ")),
    };
    Err(Error::invalid_input(format!("The worker {} has no runtime `{runtime}`. {instead}.", worker.name)))
}

fn get(db: &Db, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    views::agent(db, caller, resolve::agent(db, caller, &input.agent)?)
}

fn list(db: &Db, caller: &Caller, input: AgentFilter) -> Result<Page<api::Agent>> {
    let worker = input.worker.map(|name| resolve::worker(db, caller, &name)).transpose()?;
    let filter = Filter::with_first(caller.org())
        .and("org = ?1 AND (SELECT status FROM actors WHERE actors.id = agents.id) != 'removed'")
        .and_if("worker = ?v", worker.map(|worker| worker.id))
        .and_if("lifecycle != ?v", (input.archived != Some(true)).then_some(Lifecycle::Archived));
    let by_name = Sort::by("name", Order::Asc, |agent: &Agent| agent.name.clone());
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, by_name)?
        .into_page(|agent| views::agent(db, caller, agent))
}

fn update(tx: &Tx, caller: &Caller, input: AgentChanges) -> Result<api::Agent> {
    let mut agent = resolve::agent(tx, caller, &input.agent)?;
    access::may_on_agent(tx, caller, &agent, AgentAction::Edit)?;
    let Some(current) = agent.worker else {
        return Err(Error::conflict(format!("{} is archived.", agent.name)));
    };
    let worker = input.worker.map_or_else(|| tx.get(current), |name| resolve::worker(tx, caller, &name))?;
    let runtime = input.runtime.unwrap_or_else(|| agent.runtime.clone());
    // An admin who edits an agent whose owner has left adopts it, and so must be welcome on its worker.
    if worker.id != current || runtime != agent.runtime || agent.owner != caller.id() {
        if !matches!(agent.lifecycle, Lifecycle::Stopped | Lifecycle::Failed) {
            let detail = format!("{} is {}. Stop it before you move it.", agent.name, agent.lifecycle);
            return Err(Error::new(Code::MustStopFirst, detail));
        }
        must_fit(caller, &worker, &runtime)?;
        (agent.owner, agent.worker, agent.runtime) = (caller.id(), Some(worker.id), runtime);
    }
    if let Some(name) = input.model {
        agent.model = model(&name)?;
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
    agent.failover_seconds = input.failover_seconds.map_or(Ok(agent.failover_seconds), failover)?;
    agent.permission = input.permission.unwrap_or(agent.permission);
    agent.shared = input.shared.unwrap_or(agent.shared);
    agent_config::equip(tx, &agent, input.env, input.mcp_servers)?;
    skills::give(tx, caller, &agent.id, &agent.name, input.skills)?;
    agents::edit(tx, caller.initiator(), &agent)?;
    failover::reconcile_agent(tx, caller.initiator(), agent.id)?;
    reply(tx, caller, agent.id)
}

pub fn relocate(tx: &Tx, caller: &Caller, input: AgentMove) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::may_on_agent(tx, caller, &agent, AgentAction::Edit)?;
    must_have_its_owner(tx, &agent)?;
    let to = match input.worker {
        Some(name) => resolve::worker(tx, caller, &name)?,
        None => placement::elsewhere(tx, &agent)?
            .ok_or_else(|| nowhere("No other", &agent.runtime, &agent.worker_labels.0))?,
    };
    if agent.worker == Some(to.id) {
        return Err(Error::conflict(format!("{} is on the worker {} already.", agent.name, to.name)));
    }
    must_fit(caller, &to, &agent.runtime)?;
    placement::relocate(tx, caller.initiator(), &agent, to.id)?;
    reply(tx, caller, agent.id)
}

fn must_have_its_owner(db: &Db, agent: &Agent) -> Result<()> {
    if agent.worker.is_some() && access::has_left(db, agent.owner)? {
        let detail = format!("The owner of {} has left. An admin can adopt it, by editing it.", agent.name);
        return Err(Error::conflict(detail));
    }
    Ok(())
}

pub fn start(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    must_have_its_owner(tx, &agent)?;
    if let Some(worker) = agent.worker.map(|worker| tx.get::<Worker>(worker)).transpose()?
        && (worker.status == WorkerStatus::Revoked || !access::places_on(agent.owner, &worker))
    {
        let detail = format!("{} can no longer run on the worker {}. Move it to another.", agent.name, worker.name);
        return Err(Error::conflict(detail));
    }
    make(tx, caller, input, AgentAction::Start, Change::Start)
}

fn make(tx: &Tx, caller: &Caller, input: AgentName, action: AgentAction, change: Change) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::may_on_agent(tx, caller, &agent, action)?;
    agents::apply(tx, caller.initiator(), agent.id, change)?;
    reply(tx, caller, agent.id)
}

fn interrupt(tx: &Tx, caller: &Caller, input: AgentName) -> Result<api::Agent> {
    let agent = resolve::agent(tx, caller, &input.agent)?;
    access::may_on_agent(tx, caller, &agent, AgentAction::Interrupt)?;
    interrupt::interrupt(tx, caller.initiator(), &caller.actor.name, &agent)?;
    reply(tx, caller, agent.id)
}

fn delete(tx: &Tx, caller: &Caller, input: AgentName) -> Result<Done> {
    let agent = make(tx, caller, input, AgentAction::Delete, Change::Archive)?;
    actors::set_status(tx, agent.id, ActorStatus::Removed)?;
    tx.publish(caller.initiator(), caller.org(), Scope::Org, Event::AgentDeleted { agent: agent.name });
    Ok(Done {})
}
