//! Inbox actions, which resolve stalled work: retry, reassign, move and cancel. Where an ordinary
//! operation does the same, the action calls it, so that operation's rules apply.

use belay_protocol::api::{
    self, AgentMove, AgentName, Assignment, Done, InboxAction, InboxItemKind, Resolution,
    TaskAction, TaskChanges, WorkState, WorkerStatus,
};

use super::stall::Stall;
use crate::api::agents::handlers as agent_handlers;
use crate::api::core::registry::Registry;
use crate::api::tasks::handlers as task_handlers;
use crate::db::identity::actors;
use crate::db::runs::RunState;
use crate::db::workers::Worker;
use crate::db::{agents, reads};
use crate::services::authz::caller::Caller;
use crate::services::runs::exit;
use crate::services::scheduler::job_failover;
use crate::services::{admission, jobs, resolve, run_control};
use crate::store::{Db, Tx};
use crate::{Error, Result, reactions};

pub fn register(registry: &mut Registry) {
    registry.command::<api::ResolveInboxItem>(resolve_item);
}

fn resolve_item(tx: &Tx, caller: &Caller, input: Resolution) -> Result<Done> {
    let Some(item) = reads::inbox::find_visible(tx, &caller.actor, input.item)? else {
        return Err(resolve::not_found(
            "open inbox item",
            &input.item.to_string(),
        ));
    };
    let stall = Stall::load(tx, &item)?;
    let available = stall.available_actions(tx, caller)?;
    if !available.contains(&input.action) {
        let names: Vec<_> = available.iter().map(|action| action.as_str()).collect();
        let listed = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        };
        let message = format!(
            "You cannot {} this item. Available actions: {listed}.",
            input.action
        );
        return Err(Error::conflict(message));
    }

    match input.action {
        InboxAction::Retry => retry(tx, caller, stall)?,
        InboxAction::Reassign => reassign(tx, caller, stall, input.to)?,
        InboxAction::Move => move_agent(tx, caller, stall, input.to)?,
        InboxAction::Cancel => cancel(tx, caller, stall)?,
    }
    Ok(Done {})
}

fn missing_subject() -> Error {
    Error::internal("an available inbox action has nothing to act on")
}

fn retry(tx: &Tx, caller: &Caller, stall: Stall) -> Result<()> {
    let initiator = caller.initiator();
    if let Some(job) = &stall.job {
        return jobs::watchdog::restart(tx, initiator, job);
    }
    if let Some(run) = &stall.run {
        if run.state == RunState::Stopping {
            return exit::fence(tx, initiator, run.id);
        }
        return run_control::stop(tx, initiator, run.id, WorkState::Queued);
    }
    match (stall.kind, stall.task, stall.agent) {
        (InboxItemKind::BlockedTask, Some(task), _) => {
            task_handlers::apply_action(tx, caller, &task.key(), TaskAction::Unblock, None)?;
        }
        (InboxItemKind::FailedReview, Some(task), _) => {
            reactions::reconcile_work_items(tx, initiator, &task)?;
        }
        (InboxItemKind::FailedAgent, _, Some(agent)) => {
            agent_handlers::start(tx, caller, AgentName { agent: agent.name })?;
        }
        _ => return Err(missing_subject()),
    }
    Ok(())
}

/// Replaces the task's reviewer if the item is about the reviewer, and otherwise its assignee.
fn reassign(tx: &Tx, caller: &Caller, stall: Stall, successor: Option<String>) -> Result<()> {
    let Some(successor) = successor.filter(|name| !name.trim().is_empty()) else {
        return Err(Error::invalid_input(
            "Set `to` to the person or agent who takes over.",
        ));
    };
    require_useful_successor(tx, caller, &stall, &successor)?;
    let task = stall.task.ok_or_else(missing_subject)?;
    if stall
        .agent
        .is_some_and(|agent| task.reviewer == Some(agent.id))
    {
        let changes = TaskChanges {
            task: task.key(),
            reviewer: Some(successor),
            ..Default::default()
        };
        task_handlers::update(tx, caller, changes)?;
    } else {
        let assignment = Assignment {
            task: task.key(),
            assignee: successor,
        };
        task_handlers::assign(tx, caller, assignment)?;
    }
    Ok(())
}

/// Refuses a successor with whom the work would be stalled as it is now.
fn require_useful_successor(db: &Db, caller: &Caller, stall: &Stall, name: &str) -> Result<()> {
    let Some(actor) = actors::by_name(db, caller.org(), name.trim())? else {
        return Ok(());
    };
    if stall
        .agent
        .as_ref()
        .is_some_and(|agent| agent.id == actor.id)
    {
        return Err(Error::conflict(format!(
            "{} has this work already. Choose someone else.",
            actor.name
        )));
    }
    if stall.kind == InboxItemKind::OfflineWorker
        && let Some(agent) = agents::find(db, actor.id)?
        && let Some(worker) = admission::find_agent_worker(db, &agent)?
    {
        require_not_offline(&worker)?;
    }
    Ok(())
}

fn require_not_offline(worker: &Worker) -> Result<()> {
    if worker.status == WorkerStatus::Offline {
        return Err(Error::conflict(format!(
            "The worker {} is offline, so the work would not continue there.",
            worker.name
        )));
    }
    Ok(())
}

fn move_agent(tx: &Tx, caller: &Caller, stall: Stall, worker: Option<String>) -> Result<()> {
    if let Some(name) = &worker {
        require_not_offline(&resolve::worker(tx, caller, name)?)?;
    }
    let agent = stall.agent.ok_or_else(missing_subject)?.name;
    agent_handlers::relocate(tx, caller, AgentMove { agent, worker })?;
    // The task's merge may be on a worker that the agent had left earlier.
    if let Some(task) = stall.task {
        job_failover::reconcile_task_job(tx, caller.initiator(), task.id)?;
    }
    Ok(())
}

/// Cancels the task or, if the work is not on a task, the agent's turn in the conversation.
fn cancel(tx: &Tx, caller: &Caller, stall: Stall) -> Result<()> {
    if let Some(task) = stall.task {
        task_handlers::apply_action(tx, caller, &task.key(), TaskAction::Cancel, None)?;
        return Ok(());
    }
    let work_item = stall.work_item.ok_or_else(missing_subject)?;
    run_control::abandon(tx, caller.initiator(), &work_item)
}
