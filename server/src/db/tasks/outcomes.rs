//! A log of how tasks' attempts, reviews and merges ended, which the report reads by time. Unlike
//! events, it is never pruned.

use belay_protocol::api::TaskState;
use belay_protocol::limits::truncate;
use belay_protocol::string_enum;

use super::Task;
use super::lifecycle::TaskTransition;
use crate::Result;
use crate::domain_events::Initiator;
use crate::store::Tx;

const MAX_REASON_BYTES: usize = 600;

string_enum! {
    Outcome {
        Completed = "completed",
        /// A run or the check failed, or the assignee gave up.
        Failed = "failed",
        Rejected = "rejected",
        Blocked = "blocked",
        Merged = "merged",
    }
}

/// Logs what a transition means for a task that is already in its new state.
pub(super) fn record_transition(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    from: TaskState,
    transition: TaskTransition,
) -> Result<()> {
    let is_by_assignee = task.assignee.is_some() && initiator.actor() == task.assignee;
    match transition {
        TaskTransition::Fail => record(tx, task, Outcome::Failed)?,
        TaskTransition::Block if is_by_assignee => record(tx, task, Outcome::Failed)?,
        TaskTransition::Reject => record(tx, task, Outcome::Rejected)?,
        _ => {}
    }
    match task.state {
        state if state == from => Ok(()),
        TaskState::Completed => record(tx, task, Outcome::Completed),
        TaskState::Blocked => record(tx, task, Outcome::Blocked),
        _ => Ok(()),
    }
}

pub(super) fn record(tx: &Tx, task: &Task, outcome: Outcome) -> Result<()> {
    let ends_attempt = matches!(outcome, Outcome::Completed | Outcome::Failed);
    let may_end_first_attempt = ends_attempt && task.attempts == 1;
    let reason = match outcome {
        Outcome::Failed | Outcome::Blocked => task.reason.as_deref().map(shorten),
        Outcome::Completed | Outcome::Rejected | Outcome::Merged => None,
    };
    tx.execute(
        "INSERT INTO task_outcomes (org, task, run, kind, ends_first_attempt, at, reason) VALUES (
             ?1, ?2,
             (SELECT r.id FROM runs r CROSS JOIN work_items w ON w.id = r.item
              WHERE r.task = ?2 AND r.agent = ?3 AND w.kind = 'task' ORDER BY r.id DESC LIMIT 1),
             ?4,
             ?5 AND NOT EXISTS (SELECT 1 FROM task_outcomes
                                WHERE task = ?2 AND kind IN ('completed', 'failed')),
             ?6, ?7)",
        &[
            &task.org,
            &task.id,
            &task.assignee,
            &outcome,
            &may_end_first_attempt,
            &tx.now,
            &reason,
        ],
    )?;
    Ok(())
}

/// Keeps both ends of a long reason: it starts with what failed, and a check's output ends with why.
fn shorten(reason: &str) -> String {
    if reason.len() <= MAX_REASON_BYTES {
        return reason.to_owned();
    }
    let start = truncate(reason, MAX_REASON_BYTES / 2);
    let end = &reason[reason.ceil_char_boundary(reason.len() - MAX_REASON_BYTES / 2)..];
    format!("{start} … {end}")
}
