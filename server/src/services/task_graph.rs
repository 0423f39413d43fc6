//! What the links between tasks mean: which task may start, and whose result stands for whose.

use belay_protocol::api::{TaskLinks, TaskState, Waiting, WaitingReason};
use belay_protocol::ids::TaskId;

use crate::Result;
use crate::db::tasks::links::{self, Link};
use crate::db::tasks::{self, Task};
use crate::services::wait_reason::{self, waiting};
use crate::store::Db;

/// Whether a task's own work has failed, as opposed to being held up after it was done.
pub fn has_failed(task: &Task) -> bool {
    task.state == TaskState::Blocked && task.completer.is_none()
}

/// Whether nothing will come of a task unless a person steps in.
pub fn is_stuck(task: &Task) -> bool {
    matches!(task.state, TaskState::Blocked | TaskState::Canceled)
}

/// The task whose outcome counts for this one: itself, or the fallback that has taken its place.
pub fn stand_in(db: &Db, id: TaskId) -> Result<Task> {
    let mut task: Task = db.get(id)?;
    while (has_failed(&task) || task.state == TaskState::Canceled)
        && let Some(fallback) = links::waiter(db, task.id, Link::Fallback)?
    {
        match db.get::<Task>(fallback)? {
            // One that is canceled after a failure may have handed on to a fallback of its own.
            next if next.state == TaskState::Canceled && next.attempts == 0 => break,
            next => task = next,
        }
    }
    Ok(task)
}

pub fn stand_ins(db: &Db, tasks: Vec<TaskId>) -> Result<Vec<Task>> {
    tasks.into_iter().map(|task| stand_in(db, task)).collect()
}

/// Whether there is nothing more to wait for: all are done, or one will not be.
pub fn wait_is_over(awaited: &[Task]) -> bool {
    awaited.iter().all(Task::is_done) || awaited.iter().any(is_stuck)
}

/// The sub-tasks that a parent waits for. A fallback counts only through the task that it stands in for.
pub fn children(db: &Db, parent: TaskId) -> Result<Vec<TaskId>> {
    let mut children = Vec::new();
    for child in links::targets(db, parent, Link::Parent)? {
        children.extend(links::fallback_for(db, child)?.is_none().then_some(child));
    }
    Ok(children)
}

/// Its sub-tasks that are neither done nor stuck.
pub fn children_under_way(db: &Db, parent: TaskId) -> Result<Vec<TaskId>> {
    let mut under_way = Vec::new();
    for child in children(db, parent)? {
        let stand_in = stand_in(db, child)?;
        under_way.extend((!stand_in.is_done() && !is_stuck(&stand_in)).then_some(child));
    }
    Ok(under_way)
}

pub fn needed(db: &Db, task: TaskId) -> Result<Vec<Task>> {
    stand_ins(db, links::targets(db, task, Link::Needs)?)
}

/// The tasks whose results a task builds on: those that it needs, and its sub-tasks.
pub fn inputs_of(db: &Db, task: TaskId) -> Result<Vec<Task>> {
    stand_ins(db, [links::targets(db, task, Link::Needs)?, children(db, task)?].concat())
}

/// What keeps a task that has not begun from being given to anyone. Once it has begun, its links hold it no more.
pub fn holdback(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    if task.state != TaskState::Open || task.attempts > 0 {
        return Ok(None);
    }
    let by_links = if links::any(db, task.id)? { held_by_links(db, task)? } else { None };
    Ok(by_links.or_else(|| task.chain_held.then(wait_reason::chain_spent).flatten()))
}

fn held_by_links(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    if let Some(first) = links::fallback_for(db, task.id)?.map(|first| db.get::<Task>(first)).transpose()?
        && !has_failed(&first)
        && first.state != TaskState::Canceled
        // One that was not needed runs after all if a person reopens it.
        && !first.is_done()
    {
        let key = first.key();
        return Ok(waiting(WaitingReason::Standby, Some(&key), format!("It starts only if {key} fails.")));
    }
    let needed = needed(db, task.id)?;
    if let Some(stuck) = needed.iter().find(|task| is_stuck(task)) {
        let detail = format!("It needs {}, which is {}.", stuck.key(), stuck.state);
        return Ok(waiting(WaitingReason::Needs, Some(&stuck.key()), detail));
    }
    let children = stand_ins(db, children(db, task.id)?)?;
    let (reason, lead, awaited) = if !needed.iter().all(Task::is_done) {
        (WaitingReason::Needs, "It needs", needed)
    } else if !wait_is_over(&children) {
        (WaitingReason::AwaitingTasks, "It waits for its sub-tasks", children)
    } else {
        return Ok(None);
    };
    let keys: Vec<_> = awaited.iter().filter(|task| !task.is_done()).map(Task::key).collect();
    Ok(waiting(reason, Some(&keys[0]), format!("{lead} {}.", keys.join(", "))))
}

pub fn links_of(db: &Db, task: TaskId) -> Result<TaskLinks> {
    if !links::any(db, task)? {
        return Ok(TaskLinks::default());
    }
    let key = |task: Option<TaskId>| task.map(|task| tasks::key_of(db, task)).transpose();
    let needed = links::targets(db, task, Link::Needs)?;
    Ok(TaskLinks {
        depends_on: needed.into_iter().map(|task| tasks::key_of(db, task)).collect::<Result<_>>()?,
        parent: key(links::waiter(db, task, Link::Parent)?)?,
        on_failure: key(links::waiter(db, task, Link::Fallback)?)?,
        fallback_for: key(links::fallback_for(db, task)?)?,
    })
}
