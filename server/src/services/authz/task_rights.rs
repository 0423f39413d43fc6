//! Who may do what to a task that they can see. The handlers and a task's `actions` field use the
//! same rules.

use belay_protocol::api::{MergeState, TaskAction, TaskState};
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;

use super::access;
use super::caller::Caller;
use crate::db::agents;
use crate::db::runs::Run;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::store::Db;
use crate::{Error, Result};

/// The transition that an action applies, if any.
pub fn transition_for(action: TaskAction) -> Option<TaskTransition> {
    Some(match action {
        TaskAction::Edit | TaskAction::Revert => return None,
        TaskAction::Assign => TaskTransition::Reassign,
        TaskAction::Complete => TaskTransition::Complete,
        TaskAction::Verify => TaskTransition::Verify,
        TaskAction::Reject => TaskTransition::Reject,
        TaskAction::Block => TaskTransition::Block,
        TaskAction::Unblock => TaskTransition::Unblock,
        TaskAction::Cancel => TaskTransition::Cancel,
        TaskAction::Reopen => TaskTransition::Reopen,
        TaskAction::Merge => TaskTransition::Merge,
    })
}

/// Whether the task's state allows the action, whoever the caller is.
pub fn is_possible(task: &Task, action: TaskAction) -> bool {
    if action == TaskAction::Revert {
        return task.merge_state == Some(MergeState::Merged);
    }
    transition_for(action).is_none_or(|transition| task.can(transition))
}

/// Fails unless the caller may take this action on the task.
pub fn authorize(db: &Db, caller: &Caller, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    forbid_self_review(caller.id(), task, action)?;
    if let Some(run) = &caller.run {
        authorize_run(run, task, action)?;
    }
    // These actions put the caller's text in the assignee's prompt, start the assignee again, or
    // run commands on its worker.
    let directs_assignee = matches!(action, Edit | Unblock | Reopen | Merge | Revert)
        || (action == Reject && task.reviewer != Some(caller.id()));
    if directs_assignee
        && let Some(assignee) = task.assignee
        && let Some(agent) = agents::find(db, assignee)?
        && agent.worker.is_some()
    {
        access::require_can_direct(db, &caller.actor, &agent)?;
    }
    Ok(())
}

fn forbid_self_review(actor: ActorId, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    let message = match action {
        Verify | Reject | Merge
            if task.state == TaskState::Completed && task.completer == Some(actor) =>
        {
            format!(
                "You completed {}, so someone else must review it.",
                task.key()
            )
        }
        Complete if task.reviewer == Some(actor) => {
            format!(
                "You review {}, so someone else must complete it.",
                task.key()
            )
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::SelfVerification, message))
}

/// The rules that apply only to agents.
fn authorize_run(run: &Run, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    // The task may have been reopened since this run finished with it, but that is the next run's
    // work.
    if run.task == Some(task.id)
        && run.ends_item()
        && matches!(action, Complete | Block | Verify | Reject)
    {
        return Err(Error::new(
            Code::IllegalTransition,
            format!(
                "Your part in {} is over, and it is {}. End your turn.",
                task.key(),
                task.state
            ),
        ));
    }
    let is_assignee = task.assignee == Some(run.agent);
    let (allowed, who) = match action {
        Complete | Block => (is_assignee, "its assignee"),
        Verify | Reject => (
            task.reviewer.is_none_or(|reviewer| reviewer == run.agent),
            "its reviewer",
        ),
        Assign if task.assignee.is_none() => return Ok(()),
        Edit | Assign | Cancel => (
            is_assignee || task.creator == run.agent,
            "its creator or its assignee",
        ),
        Unblock | Reopen | Merge | Revert => (false, "a person"),
    };
    if !allowed {
        let key = task.key();
        return Err(Error::forbidden(format!(
            "Only {who} may {action} {key}. Ask in the task's thread instead."
        )));
    }
    Ok(())
}
