//! Keeps a task's entry in line with the task.

use std::collections::BTreeSet;

use belay_protocol::api::{MergeState, Priority, TaskState};
use belay_protocol::ids::TaskId;

use crate::Result;
use crate::db::jobs;
use crate::db::repositories::merge_queue::{self, Candidate, Entry, Placement, Queue};
use crate::db::repositories::{changes, settings};
use crate::db::tasks::Task;
use crate::db::triggers;
use crate::services::jobs::{queue as job_queue, spec};
use crate::services::revisions::stack;
use crate::services::sandbox;
use crate::store::{Db, Tx};

/// Each step of priority passes at most this many earlier arrivals, so no entry waits for ever.
const ARRIVALS_PER_PRIORITY: i64 = 1000;

pub(super) fn is_queued(task: &Task) -> bool {
    task.state == TaskState::Verified
        && matches!(
            task.merge_state,
            Some(MergeState::Queued | MergeState::Merging)
        )
}

/// Adds, moves or removes a task's entry.
pub fn sync_entry(tx: &Tx, task: &Task) -> Result<()> {
    let entry = merge_queue::find_entry(tx, task.id)?;
    if !is_queued(task) {
        sync_descendants(tx, task)?;
        return match entry {
            Some(entry) if task.merge_state == Some(MergeState::Merged) => remove(tx, &entry),
            Some(entry) => withdraw(tx, &entry),
            None => Ok(()),
        };
    }
    let has_left = entry.is_none() && merge_queue::has_outcome(tx, task.id)?;
    if has_left || changes::find(tx, task.id)?.is_none() {
        return Ok(());
    }

    let settings = settings::get_or_default(tx, task.project)?;
    let base = spec::base_branch(tx, &settings, Some(task))?;
    let queue = merge_queue::find_or_create(tx, task.org, task.project, base.as_deref())?;
    let arrival = match &entry {
        Some(entry) if entry.queue == queue.id => entry.arrival,
        Some(entry) => {
            withdraw(tx, entry)?;
            merge_queue::next_arrival(tx, queue.id)?
        }
        None => merge_queue::next_arrival(tx, queue.id)?,
    };
    let placement = placement(tx, task, &queue, arrival)?;
    if entry.is_some_and(|entry| entry.queue == queue.id && entry.placement() == placement) {
        return Ok(());
    }
    merge_queue::place_entry(tx, queue.id, task.id, arrival, &placement)?;
    move_descendants(tx, task)?;
    merge_queue::request_planning(tx, queue.id)
}

fn placement(db: &Db, task: &Task, queue: &Queue, arrival: i64) -> Result<Placement> {
    let stack = stack::resolve_current(db, task)?;
    let unmerged = stack.included.iter().chain(&stack.left_out);
    let mut ancestors: BTreeSet<_> = unmerged.map(|revision| revision.task).collect();
    ancestors.remove(&task.id);
    Ok(Placement {
        position: position(db, queue.id, task.priority, arrival, &ancestors)?,
        ancestors,
        is_sandboxed: sandbox::is_task_marked(db, task)?,
        is_untrusted: triggers::find_untrusted_mark(db, task.id.0)?.is_some(),
    })
}

/// An entry is behind the tasks that it builds on, each of which then lands as its own commit.
fn position(
    db: &Db,
    queue: i64,
    priority: Priority,
    arrival: i64,
    ancestors: &BTreeSet<TaskId>,
) -> Result<i64> {
    let rank = match priority {
        Priority::Urgent => 0,
        Priority::High => 1,
        Priority::Normal => 2,
        Priority::Low => 3,
    };
    let mut position = arrival + rank * ARRIVALS_PER_PRIORITY;
    for ancestor in ancestors {
        if let Some(ahead) = merge_queue::find_position(db, queue, *ancestor)? {
            position = position.max(ahead + 1);
        }
    }
    Ok(position)
}

/// Keeps the entries that build on a task behind it, from the bottom of the stack up.
fn move_descendants(tx: &Tx, task: &Task) -> Result<()> {
    let mut descendants = merge_queue::list_descendants(tx, task.id)?;
    descendants.sort_by_key(|entry| entry.ancestors.0.len());
    for entry in descendants {
        let ancestors = &entry.ancestors.0;
        let position = position(tx, entry.queue, entry.priority, entry.arrival, ancestors)?;
        merge_queue::set_position(tx, entry.id, position)?;
    }
    Ok(())
}

/// Handles a change of a task that is not queued, but would land with the entries that build on it.
fn sync_descendants(tx: &Tx, task: &Task) -> Result<()> {
    for queue in merge_queue::list_queues_of_descendants(tx, task.id)? {
        if task.merge_state == Some(MergeState::Merged) {
            merge_queue::forget_ancestor(tx, task.id)?;
        } else if !stack::is_accepted(task) {
            stop_candidates(tx, &queue, |candidate| {
                candidate.included_tasks().any(|other| other == task.id)
            })?;
        }
        merge_queue::request_planning(tx, queue.id)?;
    }
    Ok(())
}

fn stop_candidates(tx: &Tx, queue: &Queue, must_stop: impl Fn(&Candidate) -> bool) -> Result<()> {
    for job in jobs::list_started_merges(tx, queue.project)? {
        if job.candidate().is_some_and(&must_stop) {
            job_queue::cancel(tx, &job)?;
        }
    }
    Ok(())
}

/// Removes an entry that running candidates leave out by themselves, as they do one that has landed.
pub(super) fn remove(tx: &Tx, entry: &Entry) -> Result<()> {
    merge_queue::delete_entry(tx, entry.id)?;
    tx.request_dispatch(entry.home);
    merge_queue::request_planning(tx, entry.queue)
}

/// Removes an entry that must not land, and stops the candidates that contain it.
pub(super) fn withdraw(tx: &Tx, entry: &Entry) -> Result<()> {
    let queue: Queue = tx.get(entry.queue)?;
    stop_candidates(tx, &queue, |candidate| candidate.contains(entry.id))?;
    // It may have caused those failures. A suspect was not part of their candidates.
    if entry.standing != merge_queue::Standing::Suspect {
        merge_queue::forget_failures(tx, queue.id)?;
    }
    remove(tx, entry)
}
