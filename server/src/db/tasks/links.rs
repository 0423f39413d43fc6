//! The `task_links` table. Links never form a cycle, because no task in a cycle could start. Whoever
//! adds links checks that with [`super::cycles`], and then publishes the change.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use belay_protocol::events::Event;
use belay_protocol::ids::TaskId;
use belay_protocol::string_enum;

use super::record::{Task, TaskStatus, key};
use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Tx};

string_enum! {
    /// Why a task waits for the link's target.
    LinkKind {
        /// The task depends on the target's result.
        DependsOn = "needs",
        /// The task is the target's fallback: it starts only if the target fails.
        Fallback = "fallback",
        /// The task is the target's parent.
        Parent = "parent",
    }
}

/// Whether a task has a link in either direction. Most have none, so callers check this first.
pub fn has_links(db: &Db, task: TaskId) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM task_links WHERE task = ?1)
         OR EXISTS (SELECT 1 FROM task_links WHERE target = ?1)",
        &[&task],
    )
}

/// The targets of a task's links of one kind, oldest first.
pub fn list_targets(db: &Db, task: TaskId, kind: LinkKind) -> Result<Vec<TaskId>> {
    db.values(
        "SELECT target FROM task_links WHERE task = ? AND kind = ? ORDER BY target",
        &[&task, &kind],
    )
}

/// The targets of a task's links of every kind.
pub fn list_all_targets(db: &Db, task: TaskId) -> Result<Vec<TaskId>> {
    db.values("SELECT target FROM task_links WHERE task = ?", &[&task])
}

/// Oldest first.
pub fn list_dependencies(db: &Db, task: TaskId) -> Result<Vec<TaskStatus>> {
    db.all(
        "WHERE id IN (SELECT target FROM task_links WHERE task = ? AND kind = 'needs') ORDER BY id",
        &[&task],
    )
}

pub fn list_dependency_keys(db: &Db, task: TaskId) -> Result<Vec<String>> {
    let numbers = db.values(
        "SELECT t.number FROM task_links l CROSS JOIN tasks t ON t.id = l.target
         WHERE l.task = ? AND l.kind = 'needs' ORDER BY l.target",
        &[&task],
    )?;
    Ok(numbers.into_iter().map(key).collect())
}

/// Whether a task depends on one that has no result yet. The newest is the most likely.
pub fn has_dependency_in_progress(db: &Db, task: TaskId) -> Result<bool> {
    let found: Option<TaskId> = db.maybe_value(
        "SELECT l.target FROM task_links l CROSS JOIN tasks t ON t.id = l.target
         WHERE l.task = ? AND l.kind = 'needs' AND t.state IN ('open', 'running', 'checking')
         ORDER BY l.target DESC",
        &[&task],
    )?;
    Ok(found.is_some())
}

/// The sub-tasks that a parent waits for, oldest first. A fallback counts only through its primary
/// task.
pub fn list_subtasks(db: &Db, parent: TaskId) -> Result<Vec<TaskStatus>> {
    db.all(
        "WHERE id IN (SELECT target FROM task_links WHERE task = ? AND kind = 'parent')
         AND NOT EXISTS (SELECT 1 FROM task_links WHERE task = tasks.id AND kind = 'fallback')
         ORDER BY id",
        &[&parent],
    )
}

pub fn find_parent(db: &Db, task: TaskId) -> Result<Option<TaskId>> {
    find_waiter(db, task, LinkKind::Parent)
}

/// The task that starts if `task` fails.
pub fn find_fallback(db: &Db, task: TaskId) -> Result<Option<TaskId>> {
    find_waiter(db, task, LinkKind::Fallback)
}

/// The task whose failure starts `fallback`.
pub fn find_primary(db: &Db, fallback: TaskId) -> Result<Option<TaskId>> {
    Ok(list_targets(db, fallback, LinkKind::Fallback)?.pop())
}

fn find_waiter(db: &Db, target: TaskId, kind: LinkKind) -> Result<Option<TaskId>> {
    db.maybe_value(
        "SELECT task FROM task_links WHERE target = ? AND kind = ? AND kind != 'needs'",
        &[&target, &kind],
    )
}

/// Links `task` to `target`, which must be another task.
pub fn add(tx: &Tx, task: TaskId, kind: LinkKind, target: TaskId) -> Result<()> {
    tx.execute(
        "INSERT OR IGNORE INTO task_links (task, kind, target) VALUES (?, ?, ?)",
        &[&task, &kind, &target],
    )?;
    Ok(())
}

/// Makes each task depend on its targets. This is one statement, because SQLite copies a page for
/// each statement that changes it, and the links of one task change up to 100 pages.
pub fn add_dependencies(tx: &Tx, targets: &BTreeMap<TaskId, Vec<TaskId>>) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    tx.execute(
        "WITH added AS MATERIALIZED (SELECT unhex(key, '-') AS task, value AS targets FROM json_each(?))
         INSERT OR IGNORE INTO task_links (task, kind, target)
         SELECT task, 'needs', unhex(value, '-') FROM added CROSS JOIN json_each(targets)",
        &[&Json(targets)],
    )?;
    Ok(())
}

pub fn clear_dependencies(tx: &Tx, task: TaskId) -> Result<()> {
    tx.execute(
        "DELETE FROM task_links WHERE task = ? AND kind = 'needs'",
        &[&task],
    )?;
    Ok(())
}

/// How a task's links have changed, in the order of how much depends on it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkChange {
    Parent,
    Dependencies,
    SubtasksOrFallback,
}

pub fn publish_change(tx: &Tx, initiator: Initiator, task: &Task, change: LinkChange) {
    task.publish(tx, initiator, Event::TaskLinked { task: task.key() });
    match change {
        LinkChange::Parent => {}
        LinkChange::Dependencies => {
            tx.emit(initiator, DomainEvent::TaskDependenciesChanged(task.id))
        }
        LinkChange::SubtasksOrFallback => {
            tx.emit(initiator, DomainEvent::TaskLinksChanged(task.id))
        }
    }
}

pub struct ConnectedTasks {
    pub tasks: BTreeSet<TaskId>,
    /// More tasks are connected than the limit allowed.
    pub truncated: bool,
}

/// A task and the tasks connected to it by links in either direction: the nearest `limit` of them.
pub fn list_connected(db: &Db, start: TaskId, limit: usize) -> Result<ConnectedTasks> {
    let mut tasks = BTreeSet::from([start]);
    let mut frontier = VecDeque::from([start]);
    while let Some(task) = frontier.pop_front() {
        let neighbors: Vec<TaskId> = db.values(
            "SELECT target FROM task_links WHERE task = ?1
             UNION SELECT task FROM task_links WHERE target = ?1",
            &[&task],
        )?;
        for neighbor in neighbors {
            if tasks.contains(&neighbor) {
                continue;
            }
            if tasks.len() == limit {
                return Ok(ConnectedTasks {
                    tasks,
                    truncated: true,
                });
            }
            tasks.insert(neighbor);
            frontier.push_back(neighbor);
        }
    }
    Ok(ConnectedTasks {
        tasks,
        truncated: false,
    })
}
