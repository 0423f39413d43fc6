//! What a worker is told to check out and to run. An order is made as it is sent, from what is true then.

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::ids::ProjectId;
use belay_protocol::worker as wire;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::workspace::Checkout;

use super::kinds::cleanup;
use crate::Result;
use crate::db::conversations::checkouts;
use crate::db::identity::actors;
use crate::db::jobs::{Job, Kind};
use crate::db::reads::visibility;
use crate::db::repositories::changes::{self, Changes};
use crate::db::repositories::settings::{self, Settings};
use crate::db::runs::work_items::Item;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::Cause;
use crate::db::workers::Worker;
use crate::services::{conversation_info, task_graph};
use crate::store::{Db, Tx};

/// Commits, beside the base branch, that a task's branch must hold before its agent begins.
fn start_from(db: &Db, task: &Task) -> Result<Vec<String>> {
    let mut commits = Vec::new();
    // What is checked is what the agent left, whatever has become of the tasks that it built on.
    for done in
        task_graph::inputs_of(db, task.id)?.iter().filter(|it| it.is_done() && task.state != TaskState::Checking)
    {
        commits.extend(changes::of(db, done.id)?.and_then(|changes| changes.merge_commit.or(changes.sealed)));
    }
    Ok(commits)
}

/// A task keeps the default branch that it began on.
fn repository(
    db: &Db,
    settings: &Settings,
    worker: &Worker,
    task: Option<&Changes>,
) -> Result<Option<wire::Repository>> {
    let Some(url) = settings.repo.clone() else { return Ok(None) };
    let elsewhere = settings.worker.filter(|own| *own != worker.id).map(|own| db.get::<Worker>(own)).transpose()?;
    let base = settings.base.clone().or(task.and_then(|changes| changes.base.clone()));
    Ok(Some(wire::Repository { url, base, only_on: elsewhere.map(|own| own.name) }))
}

fn script(settings: &Settings, command: Option<&str>) -> Option<wire::Script> {
    command.map(|command| wire::Script { command: command.to_owned(), timeout_seconds: settings.timeout_seconds })
}

fn branch(db: &Db, task: &Task) -> Result<wire::Branch> {
    let changes = changes::of(db, task.id)?;
    let published = changes.as_ref().and_then(|changes| changes.sealed.clone());
    let name = changes.and_then(|changes| changes.branch).filter(|_| published.is_some());
    Ok(wire::Branch {
        name: name.unwrap_or_else(|| format!("belay/{}", task.key())),
        published,
        start_from: start_from(db, task)?,
        catch_up: task.cause == Cause::Conflict && task.state == TaskState::Open,
    })
}

/// A reviewer reads a commit in a folder of its own, so that nothing it does there becomes part of the work.
pub fn folder_for(db: &Db, task: &Task, kind: WorkKind) -> Result<String> {
    let apart = kind == WorkKind::Review && changes::of(db, task.id)?.is_some_and(|changes| changes.sealed.is_some());
    Ok(conversation_info::task_folder(task) + if apart { "-review" } else { "" })
}

/// Gives a launch the checkout that its item calls for, and notes where the work lies. The task has not started yet.
pub fn furnish(tx: &Tx, worker: &Worker, item: &Item) -> Result<Furnishing> {
    let conversation = tx.get(item.conversation)?;
    let task = conversation_info::task_of(tx, &conversation)?;
    if let Some(task) = item.task.filter(|_| item.kind == WorkKind::Task) {
        changes::begin(tx, task, item.agent, worker.id)?;
    }
    if item.kind == WorkKind::Reflection {
        return Ok(Furnishing::default());
    }
    let Some(project) = checkouts::project_of(tx, &conversation)? else { return Ok(Furnishing::default()) };
    let settings = settings::of(tx, project)?;
    let changes = task.as_ref().map(|task| changes::of(tx, task.id)).transpose()?.flatten();
    let Some(repository) = repository(tx, &settings, worker, changes.as_ref())? else {
        return Ok(Furnishing::default());
    };
    let sealed = changes.and_then(|changes| changes.sealed);
    let own = task.as_ref().filter(|task| item.folder == conversation_info::task_folder(task));
    let checkout = match (own, item.kind) {
        (Some(task), WorkKind::Task | WorkKind::Conversation) => Checkout::Branch(branch(tx, task)?),
        (Some(_), WorkKind::Review | WorkKind::Reflection) => return Ok(Furnishing::default()),
        (None, _) if visibility::can_see_project(tx, item.agent, project)? => {
            Checkout::Disposable(wire::Disposable { commit: sealed, discard: item.kind == WorkKind::Review })
        }
        (None, _) => return Ok(Furnishing::default()),
    };
    used(tx, worker, project, task.as_ref(), &item.folder)?;
    // Whoever puts an agent on a task accepts the project's commands. To mention one is not to accept them.
    let accepted = item.task.is_some() || own.is_some();
    let setup = script(&settings, settings.setup.as_deref().filter(|_| accepted));
    let author = actors::name(tx, item.agent)?;
    Ok(Furnishing {
        workspace: Some(wire::Workspace { repository: Some(repository), checkout: Some(checkout), setup, author }),
        trusted: accepted && settings.trust_repository,
    })
}

#[derive(Default)]
pub struct Furnishing {
    pub workspace: Option<wire::Workspace>,
    /// Whether the checkout's own hooks and MCP servers may run.
    pub trusted: bool,
}

fn used(tx: &Tx, worker: &Worker, project: ProjectId, task: Option<&Task>, folder: &str) -> Result<()> {
    let cleaning = Job::new(tx, worker.org, Kind::Clean, worker.id, project, folder.to_owned());
    cleanup::worktree_is_used(tx, Job { task: task.map(|task| task.id), ..cleaning })
}

/// A job's order, or the reason why it can have none.
pub fn for_job(tx: &Tx, job: &Job) -> Result<Result<wire::Job, String>> {
    let (worker, settings) = (tx.get::<Worker>(job.worker)?, settings::of(tx, job.project)?);
    let task = job.task.map(|task| tx.get::<Task>(task)).transpose()?;
    let changes = job.task.map(|task| changes::of(tx, task)).transpose()?.flatten();
    let repository = repository(tx, &settings, &worker, changes.as_ref())?;
    let work = match (job.kind, repository, task.zip(changes)) {
        (Kind::Clean, ..) => Work::Clean(wire::Clean {}),
        (Kind::Access, Some(repository), _) => Work::Access(repository),
        (Kind::Seal, repository, Some((task, changes))) => {
            let checkout = Checkout::Branch(branch(tx, &task)?);
            let workspace = repository.map(|repository| workspace(tx, &settings, repository, checkout, &changes));
            let (workspace, check) = (workspace.transpose()?, script(&settings, settings.check_of(&task)));
            Work::Seal(wire::Seal { workspace, check, message: message(&task) })
        }
        (Kind::Merge | Kind::Follow, Some(repository), Some((task, changes))) => {
            let (commit, branch) = (changes.sealed.clone(), changes.branch.clone().unwrap_or_default());
            if job.kind == Kind::Follow || settings.pull_requests {
                Work::PullRequest(wire::PullRequest {
                    repository: Some(repository),
                    branch,
                    url: changes.pull_request,
                    open: job.kind == Kind::Merge,
                    title: format!("{}: {}", task.key(), task.title),
                    body: task.summary.unwrap_or_default(),
                })
            } else {
                used(tx, &worker, job.project, None, &job.folder)?;
                let checkout = Checkout::Disposable(wire::Disposable { commit, discard: true });
                Work::Merge(wire::Merge {
                    workspace: Some(workspace(tx, &settings, repository, checkout, &changes)?),
                    check: script(&settings, settings.check_of(&task)),
                    message: format!("Merge {branch}: {}", task.title),
                })
            }
        }
        _ => return Ok(Err("Its project no longer names a repository.".to_owned())),
    };
    Ok(Ok(wire::Job { folder: job.folder.clone(), work: Some(work) }))
}

fn workspace(
    db: &Db,
    settings: &Settings,
    repository: wire::Repository,
    checkout: Checkout,
    changes: &Changes,
) -> Result<wire::Workspace> {
    let (setup, author) = (script(settings, settings.setup.as_deref()), actors::name(db, changes.agent)?);
    Ok(wire::Workspace { repository: Some(repository), checkout: Some(checkout), setup, author })
}

/// For the commit of whatever the agent left uncommitted.
fn message(task: &Task) -> String {
    format!("{}: {}\n\n{}", task.key(), task.title, task.summary.as_deref().unwrap_or_default())
}
