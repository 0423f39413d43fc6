//! What one task's changes mean for the tasks that are linked to it, and for the agents that wait for it.

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::ids::TaskId;

use super::inbox;
use crate::Result;
use crate::db::runs;
use crate::db::runs::{waits, work_items};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::links::{self, Link};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::{prompt_format, task_graph};
use crate::store::Tx;

/// The server acts here, not whoever moved the task: each linked task stays in the chain that it was assigned in.
pub fn update_linked_tasks(tx: &Tx, task: &Task) -> Result<()> {
    {
        if !links::any(tx, task.id)? {
            return wake_those_who_wait(tx, task.id);
        }
        tidy_up_after(tx, task)?;
        wait_for_subtasks(tx, task)?;
        // A fallback's news is also news of the tasks that it stands in for.
        let mut next = Some(task.id);
        while let Some(subject) = next {
            for waiter in links::waiters(tx, subject)? {
                super::tasks::reconcile_work_items(tx, Initiator::System, &tx.get(waiter)?)?;
            }
            wake_those_who_wait(tx, subject)?;
            next = links::fallback_for(tx, subject)?;
            next.map_or(Ok(()), |first| inbox::sync_task(tx, Initiator::System, &tx.get(first)?))?;
        }
        Ok(())
    }
}

/// Cancels what a task's end has made pointless.
fn tidy_up_after(tx: &Tx, task: &Task) -> Result<()> {
    let key = task.key();
    let canceled = task.state == TaskState::Canceled;
    if let Some(fallback) = links::waiter(tx, task.id, Link::Fallback)?
        && (task.is_done() || canceled)
    {
        let unused = |fallback: &Task| fallback.state == TaskState::Open && fallback.attempts == 0;
        cancel(tx, fallback, unused, format!("It was not needed, since {key} is {}.", task.state))?;
    }
    let mut replaced = links::fallback_for(tx, task.id)?.filter(|_| task.is_done());
    while let Some(first) = replaced {
        cancel(tx, first, task_graph::has_failed, format!("{key} has done it instead."))?;
        replaced = links::fallback_for(tx, first)?;
    }
    if canceled {
        let unfinished = |child: &Task| !matches!(child.state, TaskState::Completed | TaskState::Verified);
        for child in links::targets(tx, task.id, Link::Parent)? {
            cancel(tx, child, unfinished, format!("Its parent {key} was canceled."))?;
        }
    }
    Ok(())
}

fn cancel(tx: &Tx, id: TaskId, pointless: fn(&Task) -> bool, why: String) -> Result<()> {
    let task: Task = tx.get(id)?;
    if pointless(&task) && task.can(Change::Cancel) {
        tasks::apply(tx, Initiator::System, id, Change::Cancel, Some(why))?;
    }
    Ok(())
}

fn wake_those_who_wait(tx: &Tx, task: TaskId) -> Result<()> {
    for item in waits::on(tx, task)? {
        let awaited = task_graph::stand_ins(tx, waits::of(tx, item)?)?;
        if task_graph::wait_is_over(&awaited) {
            waits::clear(tx, item)?;
            let item: work_items::Item = tx.get(item)?;
            delivery::note(tx, Initiator::System, &item, prompt_format::results(&awaited))?;
            item.task.map_or(Ok(()), |own| wait_for_subtasks(tx, &tx.get(own)?))?;
        }
    }
    Ok(())
}

/// A parent that has begun parks for its new sub-tasks when its turn ends. One that has not is simply held back.
pub fn wait_for_subtasks(tx: &Tx, parent: &Task) -> Result<()> {
    let under_way = task_graph::children_under_way(tx, parent.id)?;
    if under_way.is_empty() {
        return Ok(());
    }
    let items = work_items::unfinished_in(tx, parent.conversation)?;
    let Some(item) = items.iter().rfind(|item| item.kind == WorkKind::Task && parent.attempts > 0) else {
        return Ok(());
    };
    if runs::live_of(tx, item.agent)?.is_some_and(|run| run.item == item.id && run.ends_item()) {
        return Ok(());
    }
    under_way.into_iter().try_for_each(|child| waits::add(tx, item.id, child))
}
