//! Inbox actions, which resolve stalled work: retry, reassign, move and cancel. Each calls an
//! ordinary operation, so that operation's rules apply.

use belay_protocol::api::{
    self, AgentAction, AgentMove, AgentName, Assignment, Done, InboxAction, InboxItemKind,
    Resolution, TaskAction, TaskChanges, WorkState,
};

use crate::api::agents::handlers as agent_handlers;
use crate::api::core::registry::Registry;
use crate::api::tasks::handlers as task_handlers;
use crate::db::agents::Agent;
use crate::db::inbox::InboxItem;
use crate::db::reads;
use crate::db::runs::{self, work_items};
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights};
use crate::services::{conversation_info, resolve, run_control};
use crate::store::{Db, Tx};
use crate::{Error, Result, reactions};

pub fn register(registry: &mut Registry) {
    registry.command::<api::ResolveInboxItem>(resolve_item);
}

/// The task and the agent that an inbox item is about.
struct Subjects {
    task: Option<Task>,
    agent: Option<Agent>,
}

impl Subjects {
    fn load(db: &Db, item: &InboxItem) -> Result<Self> {
        let task = match item.conversation {
            Some(conversation) => conversation_info::find_task(db, &db.get(conversation)?)?,
            None => None,
        };
        let agent = item.agent.map(|id| db.get(id)).transpose()?;
        Ok(Self { task, agent })
    }

    fn allows_on_task(&self, db: &Db, caller: &Caller, action: TaskAction) -> Result<bool> {
        match &self.task {
            Some(task) if task_rights::is_possible(task, action) => {
                access::is_allowed(task_rights::authorize(db, caller, task, action))
            }
            _ => Ok(false),
        }
    }

    fn allows_on_agent(&self, db: &Db, caller: &Caller, action: AgentAction) -> Result<bool> {
        match &self.agent {
            Some(agent) => {
                access::is_allowed(access::authorize_agent_action(db, caller, agent, action))
            }
            None => Ok(false),
        }
    }
}

/// The actions that the caller may take on an item now.
pub(super) fn available_actions(
    db: &Db,
    caller: &Caller,
    item: &InboxItem,
) -> Result<Vec<InboxAction>> {
    use {InboxAction::*, InboxItemKind::*};
    let candidates: &[InboxAction] = match item.kind {
        BlockedTask | FailedReview => &[Retry, Reassign, Cancel],
        FailedAgent => &[Retry, Move],
        SilentRun => &[Retry, Reassign, Move, Cancel],
        OfflineWorker => &[Reassign, Move, Cancel],
        ExcessiveOutput => &[Cancel],
        _ => return Ok(Vec::new()),
    };
    let subjects = Subjects::load(db, item)?;
    let mut available = Vec::new();
    for &action in candidates {
        let is_allowed = match action {
            Retry if item.kind == BlockedTask => {
                subjects.allows_on_task(db, caller, TaskAction::Unblock)?
            }
            Retry => subjects.allows_on_agent(db, caller, AgentAction::Start)?,
            Reassign => subjects.allows_on_task(db, caller, TaskAction::Assign)?,
            Move => subjects.allows_on_agent(db, caller, AgentAction::Edit)?,
            Cancel if subjects.task.is_some() => {
                subjects.allows_on_task(db, caller, TaskAction::Cancel)?
            }
            Cancel => subjects.allows_on_agent(db, caller, AgentAction::Stop)?,
        };
        if is_allowed {
            available.push(action);
        }
    }
    Ok(available)
}

fn resolve_item(tx: &Tx, caller: &Caller, input: Resolution) -> Result<Done> {
    let Some(item) = reads::inbox::find_visible(tx, &caller.actor, input.item)? else {
        return Err(resolve::not_found(
            "open inbox item",
            &input.item.to_string(),
        ));
    };
    let available = available_actions(tx, caller, &item)?;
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

    let subjects = Subjects::load(tx, &item)?;
    match input.action {
        InboxAction::Retry => retry(tx, caller, item.kind, subjects)?,
        InboxAction::Reassign => reassign(tx, caller, subjects, input.to)?,
        InboxAction::Move => {
            let agent = subjects.agent.ok_or_else(missing_subject)?;
            agent_handlers::relocate(
                tx,
                caller,
                AgentMove {
                    agent: agent.name,
                    worker: input.to,
                },
            )?;
        }
        InboxAction::Cancel => cancel(tx, caller, &item, subjects)?,
    }
    Ok(Done {})
}

fn missing_subject() -> Error {
    Error::internal("an available inbox action has no task or agent to act on")
}

fn retry(tx: &Tx, caller: &Caller, kind: InboxItemKind, subjects: Subjects) -> Result<()> {
    match (kind, subjects.task, subjects.agent) {
        (InboxItemKind::BlockedTask, Some(task), _) => {
            task_handlers::apply_action(tx, caller, &task.key(), TaskAction::Unblock, None)?;
        }
        (InboxItemKind::FailedReview, Some(task), _) => {
            reactions::reconcile_work_items(tx, caller.initiator(), &task)?;
        }
        (InboxItemKind::SilentRun, _, Some(agent)) => {
            if let Some(run) = runs::find_live_for_agent(tx, agent.id)? {
                run_control::stop(tx, caller.initiator(), run.id, WorkState::Queued)?;
            }
        }
        (_, _, Some(agent)) => {
            agent_handlers::start(tx, caller, AgentName { agent: agent.name })?;
        }
        (_, _, None) => return Err(missing_subject()),
    }
    Ok(())
}

/// Replaces the task's reviewer if the item is about the reviewer, and otherwise its assignee.
fn reassign(tx: &Tx, caller: &Caller, subjects: Subjects, successor: Option<String>) -> Result<()> {
    let task = subjects.task.ok_or_else(missing_subject)?;
    let Some(successor) = successor else {
        return Err(Error::invalid_input(
            "Set `to` to the person or agent who takes over.",
        ));
    };
    if subjects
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
        task_handlers::assign(
            tx,
            caller,
            Assignment {
                task: task.key(),
                assignee: successor,
            },
        )?;
    }
    Ok(())
}

/// Cancels the task or, if there is none, the agent's work in the item's conversation.
fn cancel(tx: &Tx, caller: &Caller, item: &InboxItem, subjects: Subjects) -> Result<()> {
    if let Some(task) = subjects.task {
        task_handlers::apply_action(tx, caller, &task.key(), TaskAction::Cancel, None)?;
        return Ok(());
    }
    let agent = subjects.agent.ok_or_else(missing_subject)?;
    let Some(conversation) = item.conversation else {
        return Ok(());
    };
    for work_item in work_items::list_unfinished_in_conversation(tx, conversation)? {
        if work_item.agent == agent.id {
            run_control::abandon(tx, caller.initiator(), &work_item)?;
        }
    }
    Ok(())
}
