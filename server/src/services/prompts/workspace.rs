//! The section of a prompt that says what the run's folder holds, and what happens to changes made
//! there.

use belay_protocol::api::WorkKind;
use belay_protocol::worker::Workspace;
use belay_protocol::worker::workspace::Checkout;

use crate::Result;
use crate::db::repositories::{changes, settings};
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::store::Db;

const TASK_WORKTREE: &str = "Your folder is a git worktree on this task's own branch. You may commit at any time. Do not \
     push or switch branches: when you call `complete_task`, Belay commits any remaining changes \
     and publishes the branch. If `git status` shows a merge in progress, resolve its conflicts \
     first.";
const REPLY_IN_TASK_WORKTREE: &str = "Your folder is the task's worktree. Only answer, and do not edit files: changes made now are \
     not checked.";
const DISPOSABLE_CHECKOUT: &str = "Your folder is a disposable checkout of the project's repository. Nothing is published from \
     it, so create a task for any change that should be kept.";

pub fn section(
    db: &Db,
    item: &WorkItem,
    task: Option<&Task>,
    workspace: Option<&Workspace>,
) -> Result<Option<String>> {
    let mut paragraphs = Vec::new();
    if let Some(checkout) = workspace.and_then(|workspace| workspace.checkout.as_ref()) {
        paragraphs.push(match (item.kind, checkout) {
            (WorkKind::Task, _) => TASK_WORKTREE.to_owned(),
            (WorkKind::Review, _) => describe_review_checkout(db, task)?,
            (_, Checkout::Branch(_)) => REPLY_IN_TASK_WORKTREE.to_owned(),
            (_, Checkout::Disposable(_)) => DISPOSABLE_CHECKOUT.to_owned(),
        });
    }
    if item.kind == WorkKind::Task
        && let Some(task) = task
        && let Some(check) = settings::get_or_default(db, task.project)?.check_command_for(task)
    {
        let check = check.replace('\n', "\n    ");
        paragraphs.push(format!(
            "After you call `complete_task`, this check runs in your folder. The task is completed \
             only if it passes:\n\n    {check}"
        ));
    }
    if paragraphs.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "## Your folder\n\n{}",
        paragraphs.join("\n\n")
    )))
}

fn describe_review_checkout(db: &Db, task: Option<&Task>) -> Result<String> {
    let base_branch = match task {
        Some(task) => changes::find(db, task.id)?.and_then(|changes| changes.base),
        None => None,
    };
    Ok(format!(
        "Your folder is a disposable checkout of the commit to review. \
         `git diff origin/{}...HEAD` shows the change. Nothing that you edit here is kept.",
        base_branch.as_deref().unwrap_or("HEAD")
    ))
}
