//! Workspace specs: what a worker checks out for a run or a job. A spec is built when its command
//! is queued, from the records as they are at that moment.

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::ids::ActorId;
use belay_protocol::worker as wire;
use belay_protocol::worker::workspace::Checkout;

use super::kinds::cleanup;
use crate::Result;
use crate::db::conversations::checkouts;
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::AttemptCause;
use crate::db::workers::Worker;
use crate::services::workspace_names;
use crate::services::{conversation_info, task_graph};
use crate::store::{Db, Tx};

/// The workspace of a run. By default, the run has no checkout.
#[derive(Default)]
pub struct RunWorkspace {
    pub spec: Option<wire::Workspace>,
    /// Whether the checkout's own hooks and MCP servers may run.
    pub trust_repository: bool,
}

/// The folder in which work on a task runs. A reviewer reads the submitted commit in a separate
/// folder, so that nothing it does there becomes part of the work.
pub fn folder_for(db: &Db, task: &Task, kind: WorkKind) -> Result<String> {
    let folder = workspace_names::task_folder(task);
    if kind == WorkKind::Review
        && changes::find(db, task.id)?.is_some_and(|changes| changes.submitted_commit.is_some())
    {
        return Ok(format!("{folder}-review"));
    }
    Ok(folder)
}

/// Builds the workspace for a run of `item`, and records which agent and worker have the task's
/// work. Call it before the task moves to `running`.
pub fn prepare_run_workspace(tx: &Tx, worker: &Worker, item: &WorkItem) -> Result<RunWorkspace> {
    let conversation = tx.get(item.conversation)?;
    let task = conversation_info::find_task(tx, &conversation)?;
    if item.kind == WorkKind::Task
        && let Some(task) = item.task
    {
        changes::record_work_location(tx, task, item.agent, worker.id)?;
    }
    if item.kind == WorkKind::Reflection {
        return Ok(RunWorkspace::default());
    }
    let Some(project) = checkouts::find_project(tx, &conversation)? else {
        return Ok(RunWorkspace::default());
    };
    let settings = settings::get_or_default(tx, project)?;
    let changes = match &task {
        Some(task) => changes::find(tx, task.id)?,
        None => None,
    };
    let Some(repository) = repository(tx, &settings, worker, changes.as_ref())? else {
        return Ok(RunWorkspace::default());
    };

    let task_in_folder = task
        .as_ref()
        .filter(|task| item.folder == workspace_names::task_folder(task));
    let checkout = match (task_in_folder, item.kind) {
        (Some(task), WorkKind::Task | WorkKind::Conversation) => {
            Checkout::Branch(branch(tx, task)?)
        }
        (None, _) if visibility::can_see_project(tx, item.agent, project)? => {
            Checkout::Disposable(wire::Disposable {
                commit: changes.and_then(|changes| changes.submitted_commit),
                discard: item.kind == WorkKind::Review,
            })
        }
        (Some(_), WorkKind::Review | WorkKind::Reflection) | (None, _) => {
            return Ok(RunWorkspace::default());
        }
    };
    let task_id = task.as_ref().map(|task| task.id);
    cleanup::record_worktree_use(tx, worker, project, task_id, &item.folder)?;

    // Assigning a task to an agent accepts the project's commands. Mentioning the agent does not.
    let accepts_commands = item.task.is_some() || task_in_folder.is_some();
    let setup = if accepts_commands {
        script(&settings, settings.setup.as_deref())
    } else {
        None
    };
    let author = actors::name(tx, item.agent)?;
    Ok(RunWorkspace {
        spec: Some(wire::Workspace {
            repository: Some(repository),
            checkout: Some(checkout),
            setup,
            author,
        }),
        trust_repository: accepts_commands && settings.trust_repository,
    })
}

/// The workspace of a job, whose commits are made in the name of `author`.
pub(super) fn job_workspace(
    db: &Db,
    settings: &RepositorySettings,
    repository: wire::Repository,
    checkout: Checkout,
    author: ActorId,
) -> Result<wire::Workspace> {
    Ok(wire::Workspace {
        repository: Some(repository),
        checkout: Some(checkout),
        setup: script(settings, settings.setup.as_deref()),
        author: actors::name(db, author)?,
    })
}

/// The project's repository, if it has one. If the project sets no base branch, a task keeps the
/// default branch that it started from.
pub(super) fn repository(
    db: &Db,
    settings: &RepositorySettings,
    worker: &Worker,
    changes: Option<&CodeChanges>,
) -> Result<Option<wire::Repository>> {
    let Some(url) = settings.repo.clone() else {
        return Ok(None);
    };
    let only_on = match settings.worker {
        Some(host) if host != worker.id => Some(db.get::<Worker>(host)?.name),
        _ => None,
    };
    let base = settings
        .base
        .clone()
        .or_else(|| changes.and_then(|changes| changes.base.clone()));
    Ok(Some(wire::Repository { url, base, only_on }))
}

pub(super) fn script(settings: &RepositorySettings, command: Option<&str>) -> Option<wire::Script> {
    command.map(|command| wire::Script {
        command: command.to_owned(),
        timeout_seconds: settings.timeout_seconds,
    })
}

/// The task's own branch. Its name is fixed once a commit has been published on it.
pub(super) fn branch(db: &Db, task: &Task) -> Result<wire::Branch> {
    let (published, published_name) = match changes::find(db, task.id)? {
        Some(CodeChanges {
            submitted_commit: Some(commit),
            branch,
            ..
        }) => (Some(commit), branch),
        _ => (None, None),
    };
    Ok(wire::Branch {
        name: published_name.unwrap_or_else(|| format!("belay/{}", task.key())),
        published,
        start_from: dependency_commits(db, task)?,
        catch_up: task.cause == AttemptCause::Conflict && task.state == TaskState::Open,
    })
}

/// The commits, apart from the base branch, that a task's branch must contain before its agent
/// starts.
fn dependency_commits(db: &Db, task: &Task) -> Result<Vec<String>> {
    let mut commits = Vec::new();
    // The check runs on what the agent left, even if the task's dependencies have changed since.
    if task.state == TaskState::Checking {
        return Ok(commits);
    }
    for dependency in task_graph::list_input_tasks(db, task.id)? {
        if dependency.is_done()
            && let Some(changes) = changes::find(db, dependency.id)?
        {
            commits.extend(changes.merge_commit.or(changes.submitted_commit));
        }
    }
    Ok(commits)
}
