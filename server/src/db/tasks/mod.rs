//! The `tasks` table. [`apply`] is the only writer of a task's state.

mod assignment;
pub mod cycles;
pub mod history;
pub mod lifecycle;
pub mod links;
mod merge_state;
mod outcomes;
pub mod record;

use belay_protocol::api::{MergeState, TaskState};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, IssueId, OrgId, ProjectId, TaskId, WakeBudgetId};

pub use self::assignment::{
    assign, assign_to_team, claim_for_agent, remove_team, set_reviewer, unassign,
};
use self::lifecycle::{TaskProgress, TaskTransition};
pub use self::merge_state::set_merge_state;
pub use self::record::{PlanFirst, Task, TaskStatus, key};
use crate::db::repositories::changes;
use crate::db::{backlogs, projects};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub const DEFAULT_MAX_ATTEMPTS: u32 = 5;

pub fn next_number(db: &Db, org: OrgId) -> Result<i64> {
    db.value(
        "SELECT coalesce(max(number), 0) + 1 FROM tasks WHERE org = ?",
        &[&org],
    )
}

pub fn create(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    assignment::forbid_self_review(task, task.assignee, task.reviewer)?;
    tx.insert(task)?;
    task.publish(tx, initiator, Event::TaskCreated { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskCreated(task.id));
    assignment::publish_initial(tx, initiator, task)
}

pub fn by_key(db: &Db, org: OrgId, key: &str) -> Result<Option<Task>> {
    let Some(number) = projects::parse_key_number(key, 'T') else {
        return Ok(None);
    };
    db.find("WHERE org = ? AND number = ?", &[&org, &number])
}

pub fn key_of(db: &Db, task: TaskId) -> Result<String> {
    db.value("SELECT number FROM tasks WHERE id = ?", &[&task])
        .map(key)
}

pub fn list_keys_for_issue(db: &Db, issue: IssueId) -> Result<Vec<String>> {
    let sql = "SELECT number FROM tasks WHERE issue = ? ORDER BY number";
    Ok(db.values(sql, &[&issue])?.into_iter().map(key).collect())
}

/// Whether an issue has a task that is neither canceled, nor verified with no merge to come.
pub fn has_unclosed_for_issue(db: &Db, issue: IssueId) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_keeping_issue_open
         WHERE issue = ? AND state != 'canceled'
         AND (state != 'verified' OR landing NOT IN ('unmerged', 'merged')))",
        &[&issue],
    )
}

/// The id of the task with this key, if it is in the same project as `task`.
pub fn find_in_same_project(db: &Db, task: &Task, key: &str) -> Result<Option<TaskId>> {
    db.maybe_value(
        "SELECT id FROM tasks WHERE org = ? AND number = ? AND project = ?",
        &[
            &task.org,
            &projects::parse_key_number(key, 'T'),
            &task.project,
        ],
    )
}

/// The task that undoes this one, unless it was canceled.
pub fn find_revert(db: &Db, task: TaskId) -> Result<Option<Task>> {
    db.find("WHERE reverts = ? AND state != 'canceled'", &[&task])
}

/// Makes a new task the one that undoes `reverted`.
pub fn set_reverts(tx: &Tx, task: TaskId, reverted: TaskId) -> Result<()> {
    tx.execute(
        "UPDATE tasks SET reverts = ? WHERE id = ?",
        &[&reverted, &task],
    )?;
    Ok(())
}

/// For each agent that a worker may still run something for in a project, without a person's
/// request: one such task.
pub fn sample_active(db: &Db, project: ProjectId) -> Result<Vec<Task>> {
    db.all(
        "WHERE id IN (
            SELECT (SELECT t.id FROM tasks t INDEXED BY tasks_needing_assignee
                WHERE t.assignee = a.id AND t.project = ?1
                AND t.state NOT IN ('completed', 'verified', 'canceled'))
            FROM agents a WHERE a.org = (SELECT org FROM projects WHERE id = ?1)
            UNION SELECT (SELECT t.id FROM tasks t INDEXED BY tasks_needing_reviewer
                WHERE t.reviewer = a.id AND t.project = ?1 AND t.state NOT IN ('verified', 'canceled'))
            FROM agents a WHERE a.org = (SELECT org FROM projects WHERE id = ?1)
            UNION SELECT min(id) FROM tasks INDEXED BY tasks_in_review
            WHERE org = (SELECT org FROM projects WHERE id = ?1) AND project = ?1
            AND state = 'completed' AND (reviewer IS NOT NULL OR landing IS NOT NULL) GROUP BY assignee
            UNION SELECT min(id) FROM tasks INDEXED BY tasks_being_merged
            WHERE project = ?1 AND landing IN ('queued', 'merging', 'pull_request')
            GROUP BY assignee, reviewer
         )",
        &[&project],
    )
}

/// A project's completed tasks that have a commit to merge, and whose merge has not been queued.
pub fn list_unmerged_in_review(db: &Db, project: ProjectId) -> Result<Vec<Task>> {
    db.all(
        "INDEXED BY tasks_in_review
         WHERE org = (SELECT org FROM projects WHERE id = ?1) AND project = ?1
         AND state = 'completed' AND (reviewer IS NOT NULL OR landing IS NOT NULL)
         AND landing IN (?2, ?3)",
        &[&project, &MergeState::Unmerged, &MergeState::Pending],
    )
}

pub fn count_unfinished(db: &Db, project: ProjectId) -> Result<u32> {
    backlogs::length(db, project.0)
}

/// Stores the editable fields.
pub fn edit(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tx.execute(
        "UPDATE tasks SET title = ?, description = ?, priority = ?, model = ?, effort = ?,
         labels = ?, max_attempts = ?,
         check_command = ?, base = ?, updated_at = ? WHERE id = ?",
        &[
            &task.title,
            &task.description,
            &task.priority,
            &task.model,
            &task.effort,
            &task.labels,
            &task.max_attempts,
            &task.check_command,
            &task.base,
            &tx.now,
            &task.id,
        ],
    )?;
    publish_update(tx, initiator, task);
    Ok(())
}

pub fn set_plan_first(tx: &Tx, initiator: Initiator, task: &Task, to: PlanFirst) -> Result<()> {
    tx.execute(
        "UPDATE tasks SET plan_first = ?, updated_at = ? WHERE id = ?",
        &[&to, &tx.now, &task.id],
    )?;
    publish_update(tx, initiator, task);
    Ok(())
}

/// Records the wake budget that a task was assigned under. A `held` task does not start, because
/// that budget is exhausted.
pub fn set_wake_budget(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    budget: WakeBudgetId,
    held: bool,
) -> Result<()> {
    tx.execute(
        "UPDATE tasks SET chain = ?, chain_held = ? WHERE id = ?",
        &[&budget, &held, &task.id],
    )?;
    if held != task.held_by_wake_budget {
        publish_update(tx, initiator, task);
    }
    Ok(())
}

fn publish_update(tx: &Tx, initiator: Initiator, task: &Task) {
    task.publish(tx, initiator, Event::TaskUpdated { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskUpdated(task.id));
}

/// Adds to the time that a task's runs have taken since its attempts were last reset, and returns
/// the total.
pub fn count_worked(tx: &Tx, id: TaskId, seconds: u32) -> Result<u32> {
    tx.execute(
        "UPDATE tasks SET worked_seconds = worked_seconds + ? WHERE id = ?",
        &[&seconds, &id],
    )?;
    tx.value("SELECT worked_seconds FROM tasks WHERE id = ?", &[&id])
}

/// Applies a transition to a task. `note` is the summary for `Complete`, and otherwise the reason.
pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    id: TaskId,
    transition: TaskTransition,
    note: Option<String>,
) -> Result<Task> {
    let mut task: Task = tx.get(id)?;
    let from = task.state;
    let next = next_progress(tx, &task, transition)?;
    task.state = next.state;
    task.cause = next.cause;
    task.attempts = next.attempts;
    task.updated_at = tx.now;

    // A person who merges a completed task also verifies it.
    let is_verifying_merge = transition == TaskTransition::Merge && from == TaskState::Completed;
    let transition = if is_verifying_merge {
        TaskTransition::Verify
    } else {
        transition
    };
    record_actor_and_note(&mut task, initiator.actor(), transition, note)?;

    tx.execute(
        "UPDATE tasks SET state = ?1, cause = ?2, attempts = ?3, completer = ?4, verifier = ?5,
         summary = ?6, reason = ?7, updated_at = ?8, chain_held = chain_held AND ?1 = 'open',
         worked_seconds = iif(?3 = 0, 0, worked_seconds)
         WHERE id = ?9",
        &[
            &task.state,
            &task.cause,
            &task.attempts,
            &task.completer,
            &task.verifier,
            &task.summary,
            &task.reason,
            &tx.now,
            &id,
        ],
    )?;
    if task.state != from {
        task.publish(
            tx,
            initiator,
            Event::TaskStateChanged {
                task: task.key(),
                from,
                to: task.state,
            },
        );
        tx.emit(
            initiator,
            DomainEvent::TaskStateChanged {
                task: task.id,
                from,
                to: task.state,
            },
        );
    }
    outcomes::record_transition(tx, initiator, &task, from, transition)?;
    set_merge_state(tx, initiator, id, next.merge_state)?;
    Ok(Task {
        merge_state: next.merge_state,
        ..task
    })
}

/// Looks the transition up in the lifecycle table. A task with nothing to submit skips `checking`.
fn next_progress(db: &Db, task: &Task, transition: TaskTransition) -> Result<TaskProgress> {
    let Some(next) = task.progress().after(transition) else {
        let state = if task.merge_state == Some(MergeState::Merged) {
            "merged"
        } else {
            task.state.as_str()
        };
        return Err(Error::new(
            Code::IllegalTransition,
            format!(
                "{} is {state}, so it cannot be {}.",
                task.key(),
                transition.participle()
            ),
        ));
    };
    if transition == TaskTransition::Complete && !changes::needs_submit(db, task)? {
        return Ok(next.after(TaskTransition::Pass).unwrap_or(next));
    }
    Ok(next)
}

/// Updates the completer, verifier, summary and reason of a task that is already in its new state.
fn record_actor_and_note(
    task: &mut Task,
    actor: Option<ActorId>,
    transition: TaskTransition,
    note: Option<String>,
) -> Result<()> {
    use TaskTransition::*;
    match transition {
        Start | Pass => {}
        Stall => task.reason = note,
        Resubmit => {
            task.verifier = None;
            task.reason = note;
        }
        // The task resumes after a stall, so its result still stands.
        Unblock | Merge if task.state != TaskState::Open => task.reason = None,
        Complete => {
            assignment::forbid_self_review(task, actor, task.reviewer)?;
            task.completer = actor;
            task.verifier = None;
            task.summary = note;
            task.reason = None;
        }
        Amend => {
            task.completer = actor;
            task.verifier = None;
            task.summary = note.or(task.summary.take());
            task.reason = None;
        }
        Verify if actor == task.completer => {
            return Err(Error::new(
                Code::SelfVerification,
                format!(
                    "You completed {}, so someone else must verify it.",
                    task.key()
                ),
            ));
        }
        Verify => {
            task.verifier = actor;
            task.reason = note;
        }
        Reject | Fail | Block | Unblock | Cancel | Reopen | FollowUp | Reassign | Merge
        | Conflict | Redo => {
            task.completer = None;
            task.verifier = None;
            task.reason = note;
        }
    }
    Ok(())
}
