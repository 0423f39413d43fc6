//! Who may do what to a task that they can see. The handlers and the `actions` of a task both ask here.

use belay_protocol::api::{TaskAction, TaskState};
use belay_protocol::errors::Code;

use super::access;
use super::caller::Caller;
use crate::db::agents;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::Change;
use crate::store::Db;
use crate::{Error, Result};

/// The move that an action makes, if it makes one.
pub fn change_of(action: TaskAction) -> Option<Change> {
    Some(match action {
        TaskAction::Edit => return None,
        TaskAction::Assign => Change::Reassign,
        TaskAction::Complete => Change::Complete,
        TaskAction::Verify => Change::Verify,
        TaskAction::Reject => Change::Reject,
        TaskAction::Block => Change::Block,
        TaskAction::Unblock => Change::Unblock,
        TaskAction::Cancel => Change::Cancel,
        TaskAction::Reopen => Change::Reopen,
        TaskAction::Merge => Change::Merge,
    })
}

pub fn is_possible(task: &Task, action: TaskAction) -> bool {
    change_of(action).is_none_or(|change| task.can(change))
}

pub fn check(db: &Db, caller: &Caller, task: &Task, action: TaskAction) -> Result<()> {
    use TaskAction::*;
    let (key, me) = (task.key(), Some(caller.id()));
    if matches!(action, Verify | Reject | Merge) && task.state == TaskState::Completed && task.completer == me {
        return Err(Error::new(
            Code::SelfVerification,
            format!("You completed {key}, so someone else must review it."),
        ));
    }
    if action == Complete && task.reviewer == me {
        return Err(Error::new(Code::SelfVerification, format!("You review {key}, so someone else must complete it.")));
    }
    if let Some(run) = &caller.run {
        // The task may have come back since, but that is the next run's work.
        if run.task == Some(task.id) && run.ends_item() && matches!(action, Complete | Block | Verify | Reject) {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("Your part in {key} is over, and it is {}. End your turn.", task.state),
            ));
        }
        let (allowed, who) = match action {
            Complete | Block => (task.assignee == me, "its assignee"),
            Verify | Reject => (task.reviewer.is_none() || task.reviewer == me, "its reviewer"),
            Assign if task.assignee.is_none() => (true, "anyone"),
            Edit | Assign | Cancel => (task.assignee == me || Some(task.creator) == me, "its creator or its assignee"),
            Unblock | Reopen | Merge => (false, "a person"),
        };
        if !allowed {
            return Err(Error::forbidden(format!("Only {who} may {action} {key}. Say so in its thread instead.")));
        }
    }
    // These put the caller's words before the assignee, set it going again, or run commands on its worker.
    let directs = matches!(action, Edit | Unblock | Reopen | Merge) || (action == Reject && task.reviewer != me);
    match task.assignee.filter(|_| directs).map(|assignee| agents::find(db, assignee)).transpose()?.flatten() {
        Some(agent) if agent.worker.is_some() => access::must_direct(db, &caller.actor, &agent),
        _ => Ok(()),
    }
}
