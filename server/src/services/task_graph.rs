//! What the links between tasks mean: when a task may start, and when a fallback's result counts in
//! place of another task's.

use belay_protocol::api::{TaskLinks, TaskState, Waiting, WaitingReason};
use belay_protocol::ids::TaskId;

use crate::Result;
use crate::db::tasks::links::{self, LinkKind};
use crate::db::tasks::{self, Task, TaskStatus};
use crate::services::wait_reason::{self, waiting};
use crate::store::Db;

/// The task whose outcome counts for this one: the task itself, or the fallback that replaced it.
pub fn effective_task(db: &Db, id: TaskId) -> Result<Task> {
    db.get(effective_status(db, db.get(id)?)?.id)
}

fn effective_status(db: &Db, mut task: TaskStatus) -> Result<TaskStatus> {
    while (task.has_failed() || task.state == TaskState::Canceled)
        && let Some(fallback) = links::find_fallback(db, task.id)?
    {
        let fallback: TaskStatus = db.get(fallback)?;
        // A fallback that was canceled before it started replaces nothing. One that was canceled
        // after it failed may have been replaced by its own fallback.
        if fallback.state == TaskState::Canceled && fallback.attempts == 0 {
            break;
        }
        task = fallback;
    }
    Ok(task)
}

pub fn effective_statuses(db: &Db, tasks: Vec<TaskStatus>) -> Result<Vec<TaskStatus>> {
    tasks
        .into_iter()
        .map(|task| effective_status(db, task))
        .collect()
}

pub fn effective_tasks(db: &Db, tasks: Vec<TaskId>) -> Result<Vec<Task>> {
    tasks
        .into_iter()
        .map(|task| effective_task(db, task))
        .collect()
}

/// Whether there is nothing more to wait for: all of the tasks are done, or one is stuck.
pub fn wait_is_over(awaited: &[TaskStatus]) -> bool {
    awaited.iter().all(TaskStatus::is_done) || awaited.iter().any(TaskStatus::is_stuck)
}

/// The sub-tasks that are neither done nor stuck.
pub fn list_active_subtasks(db: &Db, parent: TaskId) -> Result<Vec<TaskId>> {
    let mut active = Vec::new();
    for subtask in links::list_subtasks(db, parent)? {
        let id = subtask.id;
        let effective = effective_status(db, subtask)?;
        if !effective.is_done() && !effective.is_stuck() {
            active.push(id);
        }
    }
    Ok(active)
}

/// The tasks that `task` depends on, or the fallbacks that replaced them.
pub fn list_dependencies(db: &Db, task: TaskId) -> Result<Vec<Task>> {
    effective_tasks(db, links::list_targets(db, task, LinkKind::DependsOn)?)
}

/// The tasks whose results a task builds on: its dependencies and its sub-tasks.
pub fn list_input_tasks(db: &Db, task: TaskId) -> Result<Vec<Task>> {
    let mut inputs = links::list_targets(db, task, LinkKind::DependsOn)?;
    inputs.extend(
        links::list_subtasks(db, task)?
            .iter()
            .map(|subtask| subtask.id),
    );
    effective_tasks(db, inputs)
}

/// Whether [`blocked_reason`] has none. This usually looks at only one dependency.
pub fn may_start(db: &Db, task: &Task) -> Result<bool> {
    let is_unstarted = task.state == TaskState::Open && task.attempts == 0;
    if is_unstarted && links::has_dependency_in_progress(db, task.id)? {
        return Ok(false);
    }
    Ok(blocked_reason(db, task)?.is_none())
}

/// Why a task cannot start yet. Links do not block a task that has already started.
pub fn blocked_reason(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    if task.state != TaskState::Open || task.attempts > 0 {
        return Ok(None);
    }
    if links::has_links(db, task.id)?
        && let Some(reason) = blocked_by_links(db, task)?
    {
        return Ok(Some(reason));
    }
    Ok(if task.held_by_wake_budget {
        wait_reason::wake_budget_exhausted()
    } else {
        None
    })
}

fn blocked_by_links(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    if let Some(primary) = links::find_primary(db, task.id)? {
        let primary: TaskStatus = db.get(primary)?;
        // If the primary task is done, this fallback was canceled and a person has reopened it, so
        // it runs after all.
        if !primary.has_failed() && primary.state != TaskState::Canceled && !primary.is_done() {
            let key = primary.key();
            return Ok(waiting(
                WaitingReason::FallbackNotNeeded,
                Some(&key),
                format!("It starts only if {key} fails."),
            ));
        }
    }
    let dependencies = effective_statuses(db, links::list_dependencies(db, task.id)?)?;
    if let Some(stuck) = dependencies.iter().find(|task| task.is_stuck()) {
        let detail = format!("It needs {}, which is {}.", stuck.key(), stuck.state);
        return Ok(waiting(
            WaitingReason::AwaitingDependency,
            Some(&stuck.key()),
            detail,
        ));
    }
    if !dependencies.iter().all(TaskStatus::is_done) {
        return Ok(waiting_for_unfinished(
            WaitingReason::AwaitingDependency,
            "It needs",
            &dependencies,
        ));
    }
    let subtasks = effective_statuses(db, links::list_subtasks(db, task.id)?)?;
    if !wait_is_over(&subtasks) {
        return Ok(waiting_for_unfinished(
            WaitingReason::AwaitingTasks,
            "It waits for its sub-tasks",
            &subtasks,
        ));
    }
    Ok(None)
}

fn waiting_for_unfinished(
    reason: WaitingReason,
    prefix: &str,
    awaited: &[TaskStatus],
) -> Option<Waiting> {
    let keys: Vec<_> = awaited
        .iter()
        .filter(|task| !task.is_done())
        .map(TaskStatus::key)
        .collect();
    waiting(
        reason,
        Some(keys.first()?),
        format!("{prefix} {}.", keys.join(", ")),
    )
}

/// A task's links as the API shows them, by key.
pub fn links_view(db: &Db, task: TaskId) -> Result<TaskLinks> {
    if !links::has_links(db, task)? {
        return Ok(TaskLinks::default());
    }
    let key = |task| tasks::key_of(db, task);
    Ok(TaskLinks {
        depends_on: links::list_dependency_keys(db, task)?,
        parent: links::find_parent(db, task)?.map(key).transpose()?,
        on_failure: links::find_fallback(db, task)?.map(key).transpose()?,
        fallback_for: links::find_primary(db, task)?.map(key).transpose()?,
    })
}
