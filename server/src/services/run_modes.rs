//! Decides whether a run in a task's folder is read-only or a follow-up, and what that changes in
//! its launch.

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::ids::TaskId;
use belay_protocol::worker as wire;
use belay_protocol::worker::workspace::Checkout;

use crate::Result;
use crate::db::repositories::changes;
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run, RunMode};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{PlanFirst, Task};
use crate::services::{conversation_info, workspace_names};
use crate::store::{Db, Tx};

/// The mode that a run of `item` would have now.
pub fn for_item(db: &Db, item: &WorkItem) -> Result<RunMode> {
    Ok(find_special(db, item)?.map_or(RunMode::Normal, |(mode, _)| mode))
}

/// The task whose budget pays for a run of `item`.
pub fn charged_task(db: &Db, item: &WorkItem) -> Result<Option<TaskId>> {
    if item.kind == WorkKind::Conversation
        && let Some((RunMode::FollowUp, task)) = find_special(db, item)?
    {
        return Ok(Some(task.id));
    }
    Ok(item.task)
}

/// Any mode but the normal one, with the task that calls for it.
fn find_special(db: &Db, item: &WorkItem) -> Result<Option<(RunMode, Task)>> {
    let task = match item.kind {
        WorkKind::Task => Some(db.get::<Task>(item.task)?),
        WorkKind::Conversation => conversation_info::find_task(db, &db.get(item.conversation)?)?,
        WorkKind::Review | WorkKind::Reflection => None,
    };
    let Some(task) = task.filter(|task| item.folder == workspace_names::task_folder(task)) else {
        return Ok(None);
    };
    if task.plan_first == PlanFirst::Unapproved {
        return Ok(Some((RunMode::ReadOnly, task)));
    }
    let is_follow_up = item.kind == WorkKind::Conversation
        && task.state == TaskState::Completed
        && task.can(TaskTransition::Amend)
        && changes::find(db, task.id)?.is_some_and(|changes| changes.agent == item.agent);
    Ok(is_follow_up.then_some((RunMode::FollowUp, task)))
}

/// Gives a run that is being launched its mode.
pub fn assign(tx: &Tx, mut run: Run, item: &WorkItem) -> Result<Run> {
    let Some((mode, task)) = find_special(tx, item)? else {
        return Ok(run);
    };
    run.mode = mode;
    if mode == RunMode::FollowUp {
        run.task = Some(task.id);
        run.task_key = Some(task.key());
    }
    runs::set_mode(tx, &run)?;
    Ok(run)
}

pub fn adjust_launch(run: &Run, mut launch: wire::Launch) -> wire::Launch {
    match run.mode {
        RunMode::Normal => {}
        // The project's commands, and the checkout's hooks and MCP servers, would write.
        RunMode::ReadOnly => {
            launch.read_only = true;
            launch.trust_repository = false;
            if let Some(workspace) = &mut launch.workspace {
                workspace.setup = None;
                workspace.run_hooks = false;
            }
        }
        RunMode::FollowUp => {
            launch.task.clone_from(&run.task_key);
            // The session keeps the tools that it had for the task.
            launch.work_kind = WorkKind::Task.to_string();
            launch.baseline = Some(run.item.to_string());
            // Catching up with other tasks would change the result that is being asked about.
            if let Some(workspace) = &mut launch.workspace
                && let Some(Checkout::Branch(branch)) = &mut workspace.checkout
            {
                branch.start_from.clear();
                branch.merged.clear();
                branch.dropped.clear();
            }
        }
    }
    launch
}
