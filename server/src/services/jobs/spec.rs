//! Workspace specs: what a worker checks out for a run or a job. A spec is built when its command
//! is queued, from the records as they are at that moment.

use std::collections::BTreeMap;

use belay_protocol::api::{TaskState, WorkKind};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::ActorId;
use belay_protocol::worker as wire;
use belay_protocol::worker::workspace::Checkout;

use super::kinds::cleanup;
use crate::Result;
use crate::db::conversations::checkouts;
use crate::db::identity::actors;
use crate::db::projects;
use crate::db::reads::visibility;
use crate::db::repositories::changes;
use crate::db::repositories::revisions::{self, Revision};
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::AttemptCause;
use crate::db::workers::Worker;
use crate::services::revisions::stack;
use crate::services::workspace_names;
use crate::services::{conversation_info, task_graph};
use crate::store::{Db, Tx};

/// A fetch that shows no progress for the project's time limit has hung, within these bounds.
const MIN_STALL_SECONDS: u32 = 10;
const MAX_STALL_SECONDS: u32 = 120;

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
    let Some(repository) = repository(tx, &settings, worker, task.as_ref())? else {
        if item.kind == WorkKind::Task && worker.has(Capability::FolderArchives) {
            cleanup::record_folder_use(tx, worker, project, item.task, &item.folder)?;
        }
        return Ok(RunWorkspace::default());
    };

    let task_in_folder = task
        .as_ref()
        .filter(|task| item.folder == workspace_names::task_folder(task));
    let checkout = match (task_in_folder, item.kind) {
        (Some(task), WorkKind::Task | WorkKind::Conversation) => {
            Checkout::Branch(branch(tx, &settings, task)?)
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
    cleanup::record_folder_use(tx, worker, project, task_id, &item.folder)?;

    // Assigning a task to an agent accepts the project's commands. Mentioning the agent does not.
    let accepts_commands = item.task.is_some() || task_in_folder.is_some();
    let commands = Commands::new(tx, &settings, task.as_ref(), Some(item.agent))?;
    let mut workspace = workspace(tx, &commands, repository, checkout, item.agent)?;
    if !accepts_commands {
        workspace.setup = None;
        workspace.run_hooks = false;
    }
    Ok(RunWorkspace {
        spec: Some(workspace),
        trust_repository: accepts_commands && settings.trust_repository,
    })
}

/// A workspace in which commits are made in the name of `author`.
pub(super) fn workspace(
    db: &Db,
    commands: &Commands,
    repository: wire::Repository,
    checkout: Checkout,
    author: ActorId,
) -> Result<wire::Workspace> {
    let settings = commands.settings;
    Ok(wire::Workspace {
        repository: Some(repository),
        checkout: Some(checkout),
        setup: commands.script(settings.setup.as_deref()),
        author: actors::name(db, author)?,
        directory: settings.directory.clone().unwrap_or_default(),
        run_hooks: settings.trust_repository,
        max_file_mib: settings.max_file_mib,
    })
}

/// The branch that a task is merged into. If neither the task nor its project names one, the task
/// keeps the default branch that it started from.
pub fn base_branch(
    db: &Db,
    settings: &RepositorySettings,
    task: Option<&Task>,
) -> Result<Option<String>> {
    let Some(task) = task else {
        return Ok(settings.base.clone());
    };
    match task.base.as_ref().or(settings.base.as_ref()) {
        Some(base) => Ok(Some(base.clone())),
        None => Ok(changes::find(db, task.id)?.and_then(|changes| changes.base)),
    }
}

/// The project's repository, if it has one.
pub(super) fn repository(
    db: &Db,
    settings: &RepositorySettings,
    worker: &Worker,
    task: Option<&Task>,
) -> Result<Option<wire::Repository>> {
    let Some(url) = settings.repo.clone() else {
        return Ok(None);
    };
    let only_on = match settings.worker {
        Some(host) if host != worker.id => Some(db.get::<Worker>(host)?.name),
        _ => None,
    };
    Ok(Some(wire::Repository {
        url,
        base: base_branch(db, settings, task)?,
        only_on,
        stall_seconds: settings
            .timeout_seconds
            .clamp(MIN_STALL_SECONDS, MAX_STALL_SECONDS),
    }))
}

/// How a project's commands run for one task.
pub(super) struct Commands<'a> {
    settings: &'a RepositorySettings,
    variables: BTreeMap<String, String>,
}

impl<'a> Commands<'a> {
    pub fn new(
        db: &Db,
        settings: &'a RepositorySettings,
        task: Option<&Task>,
        agent: Option<ActorId>,
    ) -> Result<Self> {
        let values = [
            ("BELAY_PROJECT", Some(projects::name(db, settings.project)?)),
            ("BELAY_TASK", task.map(Task::key)),
            ("BELAY_AGENT", actors::maybe_name(db, agent)?),
        ];
        let mut variables = BTreeMap::new();
        for (name, value) in values {
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(Self {
            settings,
            variables,
        })
    }

    pub fn script(&self, command: Option<&str>) -> Option<wire::Script> {
        command.map(|command| wire::Script {
            command: command.to_owned(),
            timeout_seconds: self.settings.timeout_seconds,
            directory: self.settings.directory.clone().unwrap_or_default(),
            variables: self.variables.clone(),
        })
    }
}

/// The task's own branch. Its name is fixed once a commit has been published on it.
pub(super) fn branch(db: &Db, settings: &RepositorySettings, task: &Task) -> Result<wire::Branch> {
    let current = revisions::find_current(db, task.id)?;
    let published_name = current
        .as_ref()
        .and_then(|revision| revision.branch.clone());
    let dependencies = stack::list_dependencies(db, task)?;
    let start = dependency_commits(db, settings, task)?;
    Ok(wire::Branch {
        name: published_name
            .or_else(|| task.from_branch.clone())
            .unwrap_or_else(|| format!("{}{}", settings.branch_prefix, task.key())),
        published: current.as_ref().map(|revision| revision.head.clone()),
        start_from: start.all,
        merged: start.merged,
        catch_up: task.cause == AttemptCause::Conflict && task.state == TaskState::Open,
        existing: task.from_branch.is_some(),
        builds_on: dependencies.kept,
        dropped: dependencies.dropped,
        base_commits: current
            .map(|revision| revision.base_commits.0)
            .unwrap_or_default(),
        revert: reverted_range(db, task)?,
    })
}

/// The commits that are a revision's own.
fn own_range(db: &Db, revision: Revision) -> Result<wire::CommitRange> {
    let dependencies = revisions::list_builds_on(db, &revision)?;
    let mut excluded = revision.base_commits.0;
    excluded.extend(dependencies.into_iter().map(|dependency| dependency.head));
    Ok(wire::CommitRange {
        head: revision.head,
        excluded,
    })
}

fn reverted_range(db: &Db, task: &Task) -> Result<Option<wire::CommitRange>> {
    let Some(reverted) = task.reverts else {
        return Ok(None);
    };
    match revisions::find_current(db, reverted)? {
        Some(revision) => own_range(db, revision).map(Some),
        None => Ok(None),
    }
}

#[derive(Default)]
struct DependencyCommits {
    all: Vec<String>,
    /// Those that landed on the task's base branch.
    merged: Vec<String>,
}

/// The commits, apart from the base branch, that a task's branch must contain before its agent
/// starts. Work that is for another project or another base branch stays out.
fn dependency_commits(
    db: &Db,
    settings: &RepositorySettings,
    task: &Task,
) -> Result<DependencyCommits> {
    let mut commits = DependencyCommits::default();
    // The check runs on what the agent left, even if the task's dependencies have changed since.
    if task.state == TaskState::Checking {
        return Ok(commits);
    }
    let named_base = |task: &Task| task.base.clone().or(settings.base.clone());
    let base = base_branch(db, settings, Some(task))?;
    for dependency in task_graph::list_input_tasks(db, task.id)? {
        if dependency.is_done()
            && dependency.project == task.project
            && let Some(changes) = changes::find(db, dependency.id)?
            && (named_base(&dependency) == named_base(task) || changes.base == base)
        {
            if base.is_none() || changes.base == base {
                commits.merged.extend(changes.merge_commit.clone());
            }
            commits
                .all
                .extend(changes.merge_commit.or(changes.submitted_commit));
        }
    }
    Ok(commits)
}
