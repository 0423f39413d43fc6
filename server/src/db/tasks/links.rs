//! The links between tasks. They never form a cycle, since nothing in one could start.

use std::collections::{BTreeSet, HashMap, VecDeque};

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::TaskId;
use belay_protocol::string_enum;

use super::record::Task;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx};
use crate::{Error, Result};

string_enum! {
    /// Why a task waits on its target.
    Link {
        Needs = "needs",
        /// It starts only if the target fails.
        Fallback = "fallback",
        /// The target is its sub-task.
        Parent = "parent",
    }
}

/// Most tasks have no links, and this spares them every other question.
pub fn any(db: &Db, task: TaskId) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM task_links WHERE task = ?1) OR EXISTS (SELECT 1 FROM task_links WHERE target = ?1)";
    db.value(sql, &[&task])
}

/// What `task` waits on in this way, oldest first.
pub fn targets(db: &Db, task: TaskId, kind: Link) -> Result<Vec<TaskId>> {
    db.values("SELECT target FROM task_links WHERE task = ? AND kind = ? ORDER BY target", &[&task, &kind])
}

/// A task's parent, or its fallback.
pub fn waiter(db: &Db, target: TaskId, kind: Link) -> Result<Option<TaskId>> {
    db.maybe_value("SELECT task FROM task_links WHERE target = ? AND kind = ?", &[&target, &kind])
}

pub fn waiters(db: &Db, target: TaskId) -> Result<Vec<TaskId>> {
    db.values("SELECT task FROM task_links WHERE target = ? ORDER BY task", &[&target])
}

pub fn fallback_for(db: &Db, task: TaskId) -> Result<Option<TaskId>> {
    Ok(targets(db, task, Link::Fallback)?.pop())
}

/// `name` says what to call a task in a refusal.
pub fn add(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    kind: Link,
    target: &Task,
    name: &dyn Fn(TaskId) -> Result<String>,
) -> Result<()> {
    let refuse = |code: Code, why: String| Err(Error::new(code, why));
    if task.project != target.project {
        return refuse(Code::InvalidInput, format!("{} is in another project.", name(target.id)?));
    }
    if kind != Link::Needs && waiter(tx, target.id, kind)?.is_some() {
        let what = if kind == Link::Parent { "a parent" } else { "a fallback" };
        return refuse(Code::Conflict, format!("{} already has {what}.", name(target.id)?));
    }
    if kind == Link::Fallback && fallback_for(tx, task.id)?.is_some() {
        return refuse(Code::Conflict, format!("{} is already the fallback of another task.", name(task.id)?));
    }
    if task.id != target.id {
        tx.execute(
            "INSERT OR IGNORE INTO task_links (task, kind, target) VALUES (?, ?, ?)",
            &[&task.id, &kind, &target.id],
        )?;
    }
    let cycle = if task.id == target.id { Some(vec![task.id; 2]) } else { cycle_through(tx, task.id)? };
    if let Some(cycle) = cycle {
        let names = cycle.into_iter().map(name).collect::<Result<Vec<_>>>()?;
        return refuse(Code::Cycle, format!("These would wait for each other for ever: {}.", names.join(" → ")));
    }
    publish(tx, initiator, task);
    publish(tx, initiator, target);
    Ok(())
}

pub fn clear_needs(tx: &Tx, initiator: Initiator, task: &Task) -> Result<()> {
    tx.execute("DELETE FROM task_links WHERE task = ? AND kind = 'needs'", &[&task.id])?;
    publish(tx, initiator, task);
    Ok(())
}

fn publish(tx: &Tx, initiator: Initiator, task: &Task) {
    tx.publish(initiator, task.org, Scope::Project(task.project), Event::TaskLinked { task: task.key() });
    tx.emit(initiator, DomainEvent::TaskLinksChanged(task.id));
}

/// All that a task may have to wait for. A fallback takes its task's place, so it is waited for too.
fn awaited(db: &Db, task: TaskId) -> Result<Vec<TaskId>> {
    db.values(
        "WITH RECURSIVE awaited (id) AS (
            SELECT target FROM task_links WHERE task = ?1 AND kind != 'fallback'
            UNION SELECT l.task FROM task_links l JOIN awaited ON l.target = awaited.id AND l.kind = 'fallback'
         ) SELECT id FROM awaited UNION SELECT target FROM task_links WHERE task = ?1",
        &[&task],
    )
}

/// The shortest way from a task back to itself, with both ends.
fn cycle_through(db: &Db, start: TaskId) -> Result<Option<Vec<TaskId>>> {
    let mut reached_from = HashMap::new();
    let mut frontier = VecDeque::from([start]);
    while let Some(task) = frontier.pop_front() {
        for next in awaited(db, task)? {
            if next == start {
                let mut way: Vec<_> = std::iter::successors(Some(task), |at| reached_from.get(at).copied()).collect();
                way.reverse();
                way.push(start);
                return Ok(Some(way));
            }
            reached_from.entry(next).or_insert_with(|| {
                frontier.push_back(next);
                task
            });
        }
    }
    Ok(None)
}

/// The task with those that are linked to it in any direction, nearest first, up to `most`. True if that is all.
pub fn connected(db: &Db, start: TaskId, most: usize) -> Result<(BTreeSet<TaskId>, bool)> {
    let (mut found, mut frontier) = (BTreeSet::from([start]), VecDeque::from([start]));
    while let Some(task) = frontier.pop_front() {
        let sql = "SELECT target FROM task_links WHERE task = ?1 UNION SELECT task FROM task_links WHERE target = ?1";
        for next in db.values::<TaskId>(sql, &[&task])? {
            if !found.contains(&next) {
                if found.len() == most {
                    return Ok((found, false));
                }
                found.insert(next);
                frontier.push_back(next);
            }
        }
    }
    Ok((found, true))
}
