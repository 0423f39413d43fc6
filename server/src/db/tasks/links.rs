//! The `task_links` table. Links never form a cycle, because no task in a cycle could start.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::TaskId;
use belay_protocol::string_enum;

use super::record::Task;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Tx};
use crate::{Error, Result};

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

/// The tasks that have a link of any kind to `target`.
pub fn list_waiters(db: &Db, target: TaskId) -> Result<Vec<TaskId>> {
    db.values(
        "SELECT task FROM task_links WHERE target = ? ORDER BY task",
        &[&target],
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
        "SELECT task FROM task_links WHERE target = ? AND kind = ?",
        &[&target, &kind],
    )
}

/// Links `task` to `target`. Error messages call each task by its `display_name`.
pub fn add(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    kind: LinkKind,
    target: &Task,
    display_name: &dyn Fn(TaskId) -> Result<String>,
) -> Result<()> {
    if task.project != target.project {
        return Err(Error::invalid_input(format!(
            "{} is in another project.",
            display_name(target.id)?
        )));
    }
    if kind != LinkKind::DependsOn && find_waiter(tx, target.id, kind)?.is_some() {
        let relative = if kind == LinkKind::Parent {
            "a parent"
        } else {
            "a fallback"
        };
        return Err(Error::conflict(format!(
            "{} already has {relative}.",
            display_name(target.id)?
        )));
    }
    if kind == LinkKind::Fallback && find_primary(tx, task.id)?.is_some() {
        let name = display_name(task.id)?;
        return Err(Error::conflict(format!(
            "{name} is already the fallback of another task."
        )));
    }

    let cycle = if task.id == target.id {
        Some(vec![task.id, task.id])
    } else {
        tx.execute(
            "INSERT OR IGNORE INTO task_links (task, kind, target) VALUES (?, ?, ?)",
            &[&task.id, &kind, &target.id],
        )?;
        find_cycle(tx, task.id)?
    };
    if let Some(cycle) = cycle {
        let names = cycle
            .into_iter()
            .map(display_name)
            .collect::<Result<Vec<_>>>()?;
        return Err(Error::new(
            Code::Cycle,
            format!(
                "These tasks would wait for each other in a cycle: {}.",
                names.join(" → ")
            ),
        ));
    }
    publish_change(tx, initiator, task);
    publish_change(tx, initiator, target);
    Ok(())
}

pub fn clear_dependencies(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tx.execute(
        "DELETE FROM task_links WHERE task = ? AND kind = 'needs'",
        &[&task.id],
    )?;
    publish_change(tx, initiator, task);
    Ok(())
}

fn publish_change(tx: &Tx, initiator: Initiator, task: &Task) {
    task.publish(tx, initiator, Event::TaskLinked { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskLinksChanged(task.id));
}

/// The tasks that `task` may have to wait for directly. That includes their fallbacks, because a
/// fallback replaces a task that fails.
fn list_awaited(db: &Db, task: TaskId) -> Result<Vec<TaskId>> {
    db.values(
        "WITH RECURSIVE awaited (id) AS (
            SELECT target FROM task_links WHERE task = ?1 AND kind != 'fallback'
            UNION SELECT l.task FROM task_links l
                JOIN awaited ON l.target = awaited.id AND l.kind = 'fallback'
         ) SELECT id FROM awaited UNION SELECT target FROM task_links WHERE task = ?1",
        &[&task],
    )
}

/// The shortest path from a task back to itself, including both ends.
fn find_cycle(db: &Db, start: TaskId) -> Result<Option<Vec<TaskId>>> {
    let mut predecessors = HashMap::new();
    let mut frontier = VecDeque::from([start]);
    while let Some(task) = frontier.pop_front() {
        for next in list_awaited(db, task)? {
            if next == start {
                let mut path: Vec<_> =
                    std::iter::successors(Some(task), |step| predecessors.get(step).copied())
                        .collect();
                path.reverse();
                path.push(start);
                return Ok(Some(path));
            }
            if let Entry::Vacant(predecessor) = predecessors.entry(next) {
                predecessor.insert(task);
                frontier.push_back(next);
            }
        }
    }
    Ok(None)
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
