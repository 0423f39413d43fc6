//! Tasks. [`apply`] is the only writer of their state.

pub mod lifecycle;
pub mod links;
pub mod record;

use belay_protocol::api::{Landing, TaskState};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ChainId, IssueId, OrgId, ProjectId, TaskId, TeamId};

use self::lifecycle::{Change, Progress};
pub use self::record::{Task, key};
use crate::db::projects;
use crate::db::repositories::changes;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub const DEFAULT_MAX_ATTEMPTS: u32 = 5;

pub fn next_number(db: &Db, org: OrgId) -> Result<i64> {
    db.value("SELECT coalesce(max(number), 0) + 1 FROM tasks WHERE org = ?", &[&org])
}

pub fn create(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tx.insert(task)?;
    task.publish(tx, initiator, Event::TaskCreated { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskCreated(task.id));
    Ok(())
}

pub fn by_key(db: &Db, org: OrgId, key: &str) -> Result<Option<Task>> {
    let Some(number) = projects::number_in(key, 'T') else { return Ok(None) };
    db.find("WHERE org = ? AND number = ?", &[&org, &number])
}

pub fn key_of(db: &Db, task: TaskId) -> Result<String> {
    db.value("SELECT number FROM tasks WHERE id = ?", &[&task]).map(key)
}

pub fn of_issue(db: &Db, issue: IssueId) -> Result<Vec<Task>> {
    db.all("WHERE issue = ? ORDER BY number", &[&issue])
}

/// The tasks that still need this actor, as their assignee or their reviewer.
pub fn needing(db: &Db, actor: ActorId) -> Result<Vec<Task>> {
    db.all(
        "WHERE (assignee = ?1 AND state NOT IN ('completed', 'verified', 'canceled'))
         OR (reviewer = ?1 AND state NOT IN ('verified', 'canceled'))",
        &[&actor],
    )
}

/// The tasks of a project for which a worker may still run something with no further word from a person.
pub fn in_hand(db: &Db, project: ProjectId) -> Result<Vec<Task>> {
    db.all(
        "WHERE project = ? AND (state NOT IN ('completed', 'verified', 'canceled')
         OR state = 'completed' AND (reviewer IS NOT NULL OR landing IS NOT NULL)
         OR landing IN ('queued', 'merging', 'pull_request'))",
        &[&project],
    )
}

pub fn count_unfinished(db: &Db, project: ProjectId) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM tasks WHERE project = ? AND state IN ('open', 'running', 'checking', 'blocked')",
        &[&project],
    )
}

/// Stores the fields that can be edited.
pub fn edit(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tx.execute(
        "UPDATE tasks SET title = ?, description = ?, priority = ?, labels = ?, max_attempts = ?,
         check_command = ?, updated_at = ? WHERE id = ?",
        &[
            &task.title,
            &task.description,
            &task.priority,
            &task.labels,
            &task.max_attempts,
            &task.check_command,
            &tx.now,
            &task.id,
        ],
    )?;
    task.publish(tx, initiator, Event::TaskUpdated { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskUpdated(task.id));
    Ok(())
}

pub fn assign(tx: &Tx, initiator: Initiator, id: TaskId, assignee: Option<(ActorId, &str)>) -> Result<()> {
    let (assignee, name) = assignee.unzip();
    reassign(tx, initiator, &tx.get(id)?, (assignee, None), name)
}

pub fn assign_to_team(tx: &Tx, initiator: Initiator, id: TaskId, team: TeamId) -> Result<()> {
    reassign(tx, initiator, &tx.get(id)?, (None, Some(team)), None)
}

/// Takes a task from its assignee. If it is a team's, another of the team may then take it.
pub fn hand_back(tx: &Tx, initiator: Initiator, id: TaskId) -> Result<()> {
    let task: Task = tx.get(id)?;
    reassign(tx, initiator, &task, (None, task.team), None)
}

/// One of its team's agents takes it.
pub fn take(tx: &Tx, initiator: Initiator, id: TaskId, agent: ActorId, name: &str) -> Result<()> {
    let task: Task = tx.get(id)?;
    give(tx, initiator, &task, (Some(agent), task.team), Some(name))
}

type Holder = (Option<ActorId>, Option<TeamId>);

fn reassign(tx: &Tx, initiator: Initiator, task: &Task, (assignee, team): Holder, name: Option<&str>) -> Result<()> {
    let same = assignee == task.assignee && (assignee.is_some() || team == task.team);
    if same && matches!(task.state, TaskState::Open | TaskState::Running) {
        return Ok(());
    }
    give(tx, initiator, task, (assignee, team), name)?;
    apply(tx, initiator, task.id, Change::Reassign, None).map(drop)
}

fn give(tx: &Tx, initiator: Initiator, task: &Task, (assignee, team): Holder, name: Option<&str>) -> Result<()> {
    refuse_self_review(task, assignee, task.reviewer)?;
    let sql = "UPDATE tasks SET assignee = ?, team = ?, chain_held = FALSE WHERE id = ?";
    tx.execute(sql, &[&assignee, &team, &task.id])?;
    task.publish(tx, initiator, Event::TaskAssigned { task: task.key(), assignee: name.map(str::to_owned) });
    tx.emit(initiator, DomainEvent::TaskAssigned(task.id));
    Ok(())
}

/// A team's tasks stay with the agents that have taken them, and the rest have no assignee.
pub fn forget_team(tx: &Tx, initiator: Initiator, team: TeamId) -> Result<()> {
    for task in tx.all::<Task>("WHERE team = ? AND assignee IS NULL AND state = 'open'", &[&team])? {
        give(tx, initiator, &task, (None, None), None)?;
    }
    tx.execute("UPDATE tasks SET team = NULL WHERE team = ?", &[&team]).map(drop)
}

pub fn set_chain(tx: &Tx, initiator: Initiator, task: &Task, chain: ChainId, held: bool) -> Result<()> {
    tx.execute("UPDATE tasks SET chain = ?, chain_held = ? WHERE id = ?", &[&chain, &held, &task.id])?;
    if held != task.chain_held {
        task.publish(tx, initiator, Event::TaskUpdated { task: task.key() });
        tx.emit(initiator, DomainEvent::TaskUpdated(task.id));
    }
    Ok(())
}

pub fn held_by(db: &Db, chain: ChainId) -> Result<Vec<Task>> {
    db.all("WHERE chain = ? AND chain_held ORDER BY number", &[&chain])
}

/// Adds to the time that its runs have taken since its attempts were last renewed, and returns the sum.
pub fn count_worked(tx: &Tx, id: TaskId, seconds: u32) -> Result<u32> {
    tx.execute("UPDATE tasks SET worked_seconds = worked_seconds + ? WHERE id = ?", &[&seconds, &id])?;
    tx.value("SELECT worked_seconds FROM tasks WHERE id = ?", &[&id])
}

pub fn set_reviewer(tx: &Tx, initiator: Initiator, id: TaskId, reviewer: Option<(ActorId, &str)>) -> Result<()> {
    let task: Task = tx.get(id)?;
    let (reviewer, name) = reviewer.unzip();
    if reviewer == task.reviewer {
        return Ok(());
    }
    refuse_self_review(&task, task.completer.or(task.assignee), reviewer)?;
    tx.execute("UPDATE tasks SET reviewer = ?, updated_at = ? WHERE id = ?", &[&reviewer, &tx.now, &id])?;
    task.publish(tx, initiator, Event::TaskReviewerChanged { task: task.key(), reviewer: name.map(str::to_owned) });
    tx.emit(initiator, DomainEvent::TaskReviewerChanged(task.id));
    Ok(())
}

fn refuse_self_review(task: &Task, doer: Option<ActorId>, reviewer: Option<ActorId>) -> Result<()> {
    if doer.is_some() && doer == reviewer {
        let key = task.key();
        return Err(Error::new(
            Code::SelfVerification,
            format!("Whoever does {key} cannot also review it. Name another."),
        ));
    }
    Ok(())
}

/// Moves a task in the name of the transaction's actor. `words` are the summary or the reason.
pub fn apply(tx: &Tx, initiator: Initiator, id: TaskId, change: Change, words: Option<String>) -> Result<Task> {
    let mut task: Task = tx.get(id)?;
    let (key, from) = (task.key(), task.state);
    let mut next = task.progress().after(change).ok_or_else(|| {
        let is = if task.landing == Some(Landing::Merged) { "merged" } else { from.as_str() };
        Error::new(Code::IllegalTransition, format!("{key} is {is}, so it cannot be {}.", change.participle()))
    })?;
    if change == Change::Complete && !changes::need_sealing(tx, &task)? {
        next = next.after(Change::Pass).unwrap_or(next);
    }
    // A person who merges a completed task verifies it.
    let change = if (change, from) == (Change::Merge, TaskState::Completed) { Change::Verify } else { change };

    match change {
        Change::Start | Change::Pass => {}
        Change::Stall => task.reason = words,
        Change::Unblock | Change::Merge if next.state != TaskState::Open => task.reason = None,
        Change::Complete => {
            refuse_self_review(&task, initiator.actor(), task.reviewer)?;
            (task.completer, task.verifier, task.summary, task.reason) = (initiator.actor(), None, words, None);
        }
        Change::Verify if initiator.actor() == task.completer => {
            return Err(Error::new(
                Code::SelfVerification,
                format!("You completed {key}, so someone else must verify it."),
            ));
        }
        Change::Verify => (task.verifier, task.reason) = (initiator.actor(), words),
        _ => (task.completer, task.verifier, task.reason) = (None, None, words),
    }
    Progress { state: task.state, cause: task.cause, attempts: task.attempts, .. } = next;
    task.updated_at = tx.now;

    tx.execute(
        "UPDATE tasks SET state = ?1, cause = ?2, attempts = ?3, completer = ?4, verifier = ?5, summary = ?6, reason = ?7,
         updated_at = ?8, chain_held = chain_held AND ?1 = 'open', worked_seconds = iif(?3 = 0, 0, worked_seconds)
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
        task.publish(tx, initiator, Event::TaskStateChanged { task: key, from, to: task.state });
        tx.emit(initiator, DomainEvent::TaskStateChanged { task: task.id, from, to: task.state });
    }
    land(tx, initiator, id, next.landing)?;
    Ok(Task { landing: next.landing, ..task })
}

/// The only writer of a task's landing. [`apply`] moves it with the task's state, and jobs move it in between.
pub fn land(tx: &Tx, initiator: Initiator, id: TaskId, landing: Option<Landing>) -> Result<()> {
    let sql = "UPDATE tasks SET landing = ?1, updated_at = ?2 WHERE id = ?3 AND landing IS NOT ?1";
    if tx.execute(sql, &[&landing, &tx.now, &id])? > 0 {
        let task: Task = tx.get(id)?;
        task.publish(tx, initiator, Event::TaskLandingChanged { task: task.key(), landing });
        tx.emit(initiator, DomainEvent::TaskMergeStateChanged(task.id));
    }
    Ok(())
}
