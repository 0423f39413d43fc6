//! The actions that resolve stalled work. Each is an ordinary operation, with that operation's own rules.

use belay_protocol::api::{
    self, AgentAction, AgentMove, AgentName, Assignment, AttentionKind, Done, Remedy, Resolution, TaskAction,
    TaskChanges, WorkState,
};

use crate::api::agents::handlers as agent_handlers;
use crate::api::core::registry::Registry;
use crate::api::tasks::handlers as task_handlers;
use crate::db::agents::Agent;
use crate::db::conversations::Conversation;
use crate::db::inbox::Item;
use crate::db::runs::{self, work_items};
use crate::db::tasks::{Task, by_key};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights};
use crate::services::{resolve, run_control};
use crate::store::{Db, Tx};
use crate::{Error, Result, reactions};

pub fn register(registry: &mut Registry) {
    registry.command::<api::ResolveAttention>(resolve);
}

/// The task and the agent that an item is about.
fn subjects(db: &Db, item: &Item) -> Result<(Option<Task>, Option<Agent>)> {
    let thread = item.conversation.map(|id| db.get::<Conversation>(id)).transpose()?;
    let task = thread.map(|thread| by_key(db, item.org, &thread.name)).transpose()?.flatten();
    Ok((task.filter(|task| Some(task.conversation) == item.conversation), item.agent.map(|id| db.get(id)).transpose()?))
}

/// What the caller can do about an item.
pub fn offered(db: &Db, caller: &Caller, item: &Item) -> Result<Vec<Remedy>> {
    use {AttentionKind::*, Remedy::*};
    let remedies: &[Remedy] = match item.kind {
        BlockedTask | FailedReview => &[Retry, Reassign, Cancel],
        FailedAgent => &[Retry, Move],
        SilentRun => &[Retry, Reassign, Move, Cancel],
        LostWorker => &[Reassign, Move, Cancel],
        _ => return Ok(Vec::new()),
    };
    let (task, agent) = subjects(db, item)?;
    let on_task = |action| match &task {
        Some(task) if task_rights::is_possible(task, action) => {
            access::allowed(task_rights::check(db, caller, task, action))
        }
        _ => Ok(false),
    };
    let on_agent =
        |action| agent.as_ref().map_or(Ok(false), |it| access::allowed(access::may_on_agent(db, caller, it, action)));
    let mut offered = Vec::new();
    for remedy in remedies {
        let allowed = match (remedy, item.kind) {
            (Retry, BlockedTask) => on_task(TaskAction::Unblock)?,
            (Retry, _) => on_agent(AgentAction::Start)?,
            (Reassign, _) => on_task(TaskAction::Assign)?,
            (Move, _) => on_agent(AgentAction::Edit)?,
            (Cancel, _) if task.is_some() => on_task(TaskAction::Cancel)?,
            (Cancel, _) => on_agent(AgentAction::Stop)?,
        };
        offered.extend(allowed.then_some(*remedy));
    }
    Ok(offered)
}

fn resolve(tx: &Tx, caller: &Caller, input: Resolution) -> Result<Done> {
    let filter = resolve::inbox(caller).and_with("id = ?v", input.item);
    let item: Item = tx
        .find(filter.clause(), &filter.params())?
        .ok_or_else(|| resolve::missing("open attention item", &input.item.to_string()))?;
    let offered = offered(tx, caller, &item)?;
    let to = || input.to.clone().ok_or_else(|| Error::invalid_input("Say in `to` who is to take it over."));

    match (input.action, item.kind, subjects(tx, &item)?) {
        (action, ..) if !offered.contains(&action) => {
            let offered: Vec<_> = offered.iter().map(|remedy| remedy.as_str()).collect();
            return Err(Error::conflict(format!("You cannot {action} this. You can: {}.", offered.join(", "))));
        }
        (Remedy::Retry, AttentionKind::BlockedTask, (Some(task), _)) => {
            task_handlers::act(tx, caller, &task.key(), TaskAction::Unblock, None)?;
        }
        (Remedy::Retry, AttentionKind::FailedReview, (Some(task), _)) => {
            reactions::reconcile_work_items(tx, caller.initiator(), &task)?
        }
        (Remedy::Retry, AttentionKind::SilentRun, (_, Some(agent))) => {
            runs::live_of(tx, agent.id)?
                .map_or(Ok(()), |run| run_control::stop(tx, caller.initiator(), run.id, WorkState::Queued))?;
        }
        (Remedy::Retry, _, (_, Some(agent))) => {
            drop(agent_handlers::start(tx, caller, AgentName { agent: agent.name })?)
        }
        (Remedy::Reassign, _, (Some(task), agent)) if agent.is_some() && task.reviewer == item.agent => {
            task_handlers::update(
                tx,
                caller,
                TaskChanges { task: task.key(), reviewer: Some(to()?), ..Default::default() },
            )?;
        }
        (Remedy::Reassign, _, (Some(task), _)) => {
            task_handlers::assign(tx, caller, Assignment { task: task.key(), assignee: to()? })?;
        }
        (Remedy::Move, _, (_, Some(agent))) => {
            agent_handlers::relocate(tx, caller, AgentMove { agent: agent.name, worker: input.to })?;
        }
        (Remedy::Cancel, _, (Some(task), _)) => {
            drop(task_handlers::act(tx, caller, &task.key(), TaskAction::Cancel, None)?)
        }
        (Remedy::Cancel, _, (None, Some(agent))) => {
            for talk in
                work_items::unfinished_of(tx, agent.id)?.iter().filter(|it| Some(it.conversation) == item.conversation)
            {
                run_control::abandon(tx, caller.initiator(), talk)?;
            }
        }
        _ => return Err(Error::internal("That remedy has nothing to act on.")),
    }
    Ok(Done {})
}
