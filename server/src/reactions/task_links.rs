//! Reactions to a task's changes in the tasks that are linked to it, and in the agents that wait
//! for it.

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::ids::TaskId;

use super::{cascades, inbox};
use crate::Result;
use crate::db::reads::visibility;
use crate::db::runs;
use crate::db::runs::{waits, work_items};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::links;
use crate::db::tasks::{self, Task, TaskStatus};
use crate::domain_events::{Cascade, Initiator};
use crate::services::messaging::delivery;
use crate::services::{prompt_format, task_graph};
use crate::store::Tx;

/// The server is the initiator here, not whoever changed the task. That keeps each linked task
/// under the wake budget that it was assigned under.
pub fn update_linked_tasks(tx: &Tx, task: &Task) -> Result<()> {
    if !links::has_links(tx, task.id)? {
        return wake_waiting_agents(tx, task.id);
    }
    cancel_obsolete_tasks(tx, task)?;
    wait_for_subtasks(tx, task)?;
    // A change to a fallback also affects whatever waits for the tasks that it replaces.
    let mut changed = task.id;
    loop {
        cascades::start(tx, Initiator::System, Cascade::UpdateWaiters(changed))?;
        wake_waiting_agents(tx, changed)?;
        let Some(primary) = links::find_primary(tx, changed)? else {
            return Ok(());
        };
        inbox::sync_task(tx, Initiator::System, &tx.get(primary)?)?;
        changed = primary;
    }
}

/// Cancels the tasks that are no longer needed now that `task` has ended: its unused fallback, the
/// failed tasks that it replaced, and its unfinished sub-tasks.
fn cancel_obsolete_tasks(tx: &Tx, task: &Task) -> Result<()> {
    let key = task.key();
    let canceled = task.state == TaskState::Canceled;
    if (task.is_done() || canceled)
        && let Some(fallback) = links::find_fallback(tx, task.id)?
    {
        let is_unused =
            |fallback: &Task| fallback.state == TaskState::Open && fallback.attempts == 0;
        cancel_if(
            tx,
            fallback,
            is_unused,
            format!("It was not needed, since {key} is {}.", task.state),
        )?;
    }
    if task.is_done() {
        let mut fallback = task.id;
        while let Some(primary) = links::find_primary(tx, fallback)? {
            cancel_if(
                tx,
                primary,
                |primary| primary.status().has_failed(),
                format!("{key} has done it instead."),
            )?;
            fallback = primary;
        }
    }
    if canceled {
        cascades::start(tx, Initiator::System, Cascade::CancelSubtasks(task.id))?;
    }
    Ok(())
}

/// Cancels an unfinished sub-task, unless its parent has been reopened.
pub fn cancel_subtask(tx: &Tx, parent: TaskId, subtask: TaskId) -> Result<()> {
    let parent: TaskStatus = tx.get(parent)?;
    if parent.state != TaskState::Canceled {
        return Ok(());
    }
    let reason = format!("Its parent {} was canceled.", parent.key());
    cancel_if(tx, subtask, Task::needs_assignee, reason)
}

fn cancel_if(tx: &Tx, id: TaskId, is_obsolete: fn(&Task) -> bool, reason: String) -> Result<()> {
    let task: Task = tx.get(id)?;
    if is_obsolete(&task) && task.can(TaskTransition::Cancel) {
        tasks::apply(
            tx,
            Initiator::System,
            id,
            TaskTransition::Cancel,
            Some(reason),
        )?;
    }
    Ok(())
}

/// Delivers the results to each work item that waits for `task` and has nothing else to wait for.
fn wake_waiting_agents(tx: &Tx, task: TaskId) -> Result<()> {
    for item in waits::list_waiting_items(tx, task)? {
        let statuses = task_graph::effective_statuses(tx, waits::list_awaited_statuses(tx, item)?)?;
        if !task_graph::wait_is_over(&statuses) {
            continue;
        }
        let awaited = task_graph::effective_tasks(tx, waits::list_awaited_tasks(tx, item)?)?;
        waits::clear(tx, item)?;
        let item: work_items::WorkItem = tx.get(item)?;
        let results = format_visible_results(tx, &item, awaited)?;
        delivery::wake_with_text(tx, Initiator::System, &item, results)?;
        if let Some(own_task) = item.task {
            wait_for_subtasks(tx, &tx.get(own_task)?)?;
        }
    }
    Ok(())
}

/// The agent or its audience may have lost access to a task while the item waited for it.
fn format_visible_results(
    tx: &Tx,
    item: &work_items::WorkItem,
    awaited: Vec<Task>,
) -> Result<String> {
    let mut visible = Vec::new();
    let mut hidden = String::new();
    for task in awaited {
        if visibility::run_would_see_project(tx, item.agent, item.conversation, task.project)? {
            visible.push(task);
        } else {
            hidden += &format!("\n\n### {} can no longer be read from here", task.key());
        }
    }
    Ok(prompt_format::format_task_results(&visible) + &hidden)
}

/// Makes a parent that has started park for its active sub-tasks when its turn ends. A parent that
/// has not started needs nothing here, because its links block it.
fn wait_for_subtasks(tx: &Tx, parent: &Task) -> Result<()> {
    if parent.attempts == 0 {
        return Ok(());
    }
    let subtasks = task_graph::list_active_subtasks(tx, parent.id)?;
    if subtasks.is_empty() {
        return Ok(());
    }
    let items = work_items::list_unfinished_in_conversation(tx, parent.conversation)?;
    let Some(item) = items.iter().rfind(|item| item.kind == WorkKind::Task) else {
        return Ok(());
    };
    if runs::find_live_for_agent(tx, item.agent)?
        .is_some_and(|run| run.item == item.id && run.ends_item())
    {
        return Ok(());
    }
    for subtask in subtasks {
        waits::add(tx, item.id, subtask)?;
    }
    Ok(())
}
