//! The section of a prompt that says what the run's folder holds, and what happens to changes made
//! there.

use belay_protocol::api::{ProbeState, WorkKind};
use belay_protocol::limits::truncate;
use belay_protocol::worker::Workspace;
use belay_protocol::worker::workspace::Checkout;

use crate::Result;
use crate::db::repositories::{revisions, settings};
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::services::revisions::messages::notes_for_reviewer;
use crate::store::Db;

const TASK_CHECKOUT: &str = "Your folder is a git checkout on this task's own branch. You may commit at any time. Do not \
     push or switch branches: when you call `complete_task`, Belay commits any remaining changes \
     and pushes the branch. If `git status` shows conflicts, resolve them first.";
const COMMIT_YOURSELF: &str = "The repository's git hooks also judge that commit and its \
     message, so if it has any, commit your work yourself.";
const SETUP_HAS_RUN: &str = "The project's set-up command has already run in this folder. Run it again only if \
     something that it installs is missing or must change:";
const REPLY_IN_TASK_CHECKOUT: &str = "Your folder is the task's checkout. Only answer, and do not edit files: changes made now are \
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
            (WorkKind::Task, _) if workspace.is_some_and(|workspace| workspace.run_hooks) => {
                format!("{TASK_CHECKOUT} {COMMIT_YOURSELF}")
            }
            (WorkKind::Task, _) => TASK_CHECKOUT.to_owned(),
            (WorkKind::Review, _) => describe_review_checkout(db, task)?,
            (_, Checkout::Branch(_)) => REPLY_IN_TASK_CHECKOUT.to_owned(),
            (_, Checkout::Disposable(_)) => DISPOSABLE_CHECKOUT.to_owned(),
        });
    }
    if let (Some(task), Some(workspace)) = (task, workspace) {
        paragraphs.push(describe_base(db, task, workspace)?);
    }
    if let Some(setup) = workspace.and_then(|workspace| workspace.setup.as_ref()) {
        let command = setup.command.replace('\n', "\n    ");
        paragraphs.push(format!("{SETUP_HAS_RUN}\n\n    {command}"));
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

fn describe_base(db: &Db, task: &Task, workspace: &Workspace) -> Result<String> {
    let repository = workspace.repository.as_ref();
    let mut base = repository.and_then(|repository| repository.base.clone());
    if base.is_none() {
        // A probe that has passed reports the repository's default branch.
        let mut probes = settings::list_probe_results(db, task.project)?.into_iter();
        let passed = probes.find(|probe| probe.state == ProbeState::Ok);
        base = passed.and_then(|probe| probe.detail);
    }
    Ok(match base {
        Some(base) => format!("The base branch is `{base}`, which is `origin/{base}` here."),
        None => "The base branch is the repository's default branch.".to_owned(),
    })
}

fn describe_review_checkout(db: &Db, task: Option<&Task>) -> Result<String> {
    let revision = match task {
        Some(task) => revisions::find_current(db, task.id)?,
        None => None,
    };
    let Some(revision) = revision else {
        return Ok(DISPOSABLE_CHECKOUT.to_owned());
    };
    let base = format!("origin/{}", revision.base.as_deref().unwrap_or("HEAD"));
    let mut others = Vec::new();
    for dependency in revisions::list_builds_on(db, &revision)? {
        others.push(truncate(&dependency.head, 12).to_owned());
    }
    let command = if others.is_empty() {
        format!("git diff {base}...HEAD")
    } else {
        format!("git log -p HEAD --not {base} {}", others.join(" "))
    };
    let mut paragraphs = vec![format!(
        "Your folder is a disposable checkout of the commit to review. `{command}` shows the \
         change. Nothing that you edit here is kept."
    )];
    paragraphs.extend(notes_for_reviewer(db, &revision)?);
    Ok(paragraphs.join("\n\n"))
}
