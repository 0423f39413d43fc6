//! The slash commands that change something. Each returns the text of its reply.

use belay_protocol::api::{
    AgentAction, AgentName, Assignment, TaskAction, TaskState, WaitingReason, WakeEffect, WorkState,
};

use super::context::CommandContext;
use crate::api::memory::reflection;
use crate::api::tasks::handlers as task_handlers;
use crate::db::agents::Agent;
use crate::db::reads::{self, visibility};
use crate::db::runs::sessions::{self, NextLaunch};
use crate::db::runs::{self, work_items};
use crate::domain_events::{Cascade, DomainEvent};
use crate::services::authz::access;
use crate::services::messaging::delivery;
use crate::services::run_control;
use crate::services::runs::interrupt;
use crate::{Error, Result};

/// Also drops the messages that are queued for an agent, because they would start a new turn.
pub fn stop(context: &CommandContext) -> Result<String> {
    let &CommandContext {
        tx,
        caller,
        conversation,
        ..
    } = context;
    let mut stopped = Vec::new();
    for agent in context.target_agents()? {
        let run = runs::find_live_for_agent(tx, agent.id)?;
        let is_running =
            run.is_some_and(|run| run.conversation == conversation.id && run.holds_token());
        let queued_item = delivery::find_carrying_item(tx, agent.id, conversation.id)?
            .filter(|item| item.task.is_none());
        if !is_running && queued_item.is_none() {
            continue;
        }
        access::authorize_agent_action(tx, caller, &agent, AgentAction::Interrupt)?;
        if is_running {
            interrupt::interrupt(tx, caller.initiator(), &caller.actor.name, &agent)?;
        }
        if let Some(item) = queued_item {
            let cascade = Cascade::DropUnsentInputs(agent.id, conversation.id);
            tx.emit(caller.initiator(), DomainEvent::CascadeRequested(cascade));
            run_control::withdraw(tx, caller.initiator(), &item, WorkState::Canceled)?;
        }
        stopped.push(agent.name);
    }
    if stopped.is_empty() {
        return Err(Error::conflict("No turn is running here."));
    }
    Ok(format!("Stopped {}.", stopped.join(" and ")))
}

/// Runs `/new` or `/compact`.
pub fn set_next_session(context: &CommandContext, next: NextLaunch) -> Result<String> {
    let agent = context.single_target_agent()?;
    let name = &agent.name;
    let has_session = sessions::set_next(context.tx, agent.id, context.conversation.id, next)?;
    if !has_session {
        return Ok(format!(
            "{name} has no session here, so its next run starts a new one."
        ));
    }
    Ok(match next {
        NextLaunch::Compact => format!("{name} will compact its session at its next run here."),
        _ => format!(
            "{name} will start a new session at its next run here, with a digest of this thread."
        ),
    })
}

/// Unblocks or reopens the task, or ends a retry delay, or sends the last message again.
pub fn retry(context: &CommandContext) -> Result<String> {
    let &CommandContext { tx, caller, .. } = context;
    if context.target.is_none()
        && let Some(task) = &context.task
        && let Some(action) = retry_action(task.state)
    {
        task_handlers::apply_action(tx, caller, &task.key(), action, None)?;
        return Ok(format!(
            "{} will be tried again, and its attempts are reset.",
            task.key()
        ));
    }
    let agent = context.single_target_agent()?;
    let Some(item) = context.find_unfinished_item(agent.id)? else {
        return resend_last_message(context, agent);
    };
    if item.hold != Some(WaitingReason::Retry) {
        let message = format!(
            "{} has not failed here. Use `/status` to see its state.",
            agent.name
        );
        return Err(Error::conflict(message));
    }
    work_items::release_hold(tx, caller.initiator(), item.id)?;
    Ok(format!("{} will try again now.", agent.name))
}

fn retry_action(state: TaskState) -> Option<TaskAction> {
    match state {
        TaskState::Blocked => Some(TaskAction::Unblock),
        TaskState::Canceled => Some(TaskAction::Reopen),
        _ => None,
    }
}

fn resend_last_message(context: &CommandContext, agent: Agent) -> Result<String> {
    let &CommandContext {
        tx,
        caller,
        conversation,
        ..
    } = context;
    let Some(message) =
        reads::conversations::find_last_message_for_agent(tx, conversation.id, agent.id)?
    else {
        return Err(Error::conflict("There is nothing to retry here."));
    };
    if !visibility::has_conversation_access(tx, agent.id, conversation.id)? {
        return Err(Error::conflict(format!(
            "{} cannot see this conversation.",
            agent.name
        )));
    }
    let reply = format!("{} will get the last message again.", agent.name);
    let audience = vec![(agent, WakeEffect::Queues)];
    delivery::wake(
        tx,
        caller.initiator(),
        &caller.actor,
        conversation,
        &message,
        &audience,
    )?;
    Ok(reply)
}

pub fn assign(context: &CommandContext) -> Result<String> {
    let (Some(task), Some(assignee)) = (&context.task, &context.target) else {
        return Err(Error::invalid_input(
            "Write `/assign @name` in the thread of a task.",
        ));
    };
    let assignment = Assignment {
        task: task.key(),
        assignee: assignee.clone(),
    };
    task_handlers::assign(context.tx, context.caller, assignment)?;
    Ok(format!("{} is assigned to {assignee}.", task.key()))
}

pub fn reflect(context: &CommandContext) -> Result<String> {
    let name = context.single_target_agent()?.name;
    let queued = reflection::start(
        context.tx,
        context.caller,
        AgentName {
            agent: name.clone(),
        },
    )?;
    if queued.projects.is_empty() {
        return Ok(format!("{name} has nothing new to reflect on."));
    }
    Ok(format!("{name} will reflect when its other work is done."))
}
