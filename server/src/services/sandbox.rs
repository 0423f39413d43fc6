//! Decides which runs and jobs must be sandboxed, and what their sandbox is told.
//!
//! What a sandboxed run writes may never run outside a sandbox. So the run marks its folder, and
//! all later work in that folder is sandboxed. The mark on a task's folder also covers the other
//! places where the task's code goes: its reviews, its merge, and the tasks that build on it.

use belay_protocol::api::{ApprovalScope, ApprovalState, Permission};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ProjectId, TaskId};
use belay_protocol::worker as wire;

use crate::Result;
use crate::db::agents::{Agent, agent_config};
use crate::db::approvals::hosts;
use crate::db::conversations::checkouts;
use crate::db::jobs::{Job, JobKind};
use crate::db::repositories::changes;
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run};
use crate::db::sandboxed_folders;
use crate::db::tasks::Task;
use crate::db::triggers;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::{approval_rules, conversation_info, task_graph, workspace_names};
use crate::store::{Db, Tx};

/// How a run is restricted.
pub struct Confinement {
    pub permission: Permission,
    pub sandbox: wire::Sandbox,
    /// The hosts about which nobody will be asked.
    pub denied_hosts: Vec<String>,
}

/// Whether all runs of an agent with this permission need the worker's sandbox.
pub fn permission_requires(permission: Permission, worker: &Worker) -> bool {
    permission.min(worker.max_permission) == Permission::Auto
}

/// Whether a run of `item` would get code that was written in a sandbox.
pub fn item_requires(db: &Db, item: &WorkItem) -> Result<bool> {
    if !sandboxed_folders::is_any_marked(db)? {
        return Ok(false);
    }
    if sandboxed_folders::is_marked(db, &item.folder)? {
        return Ok(true);
    }
    match conversation_info::find_task(db, &db.get(item.conversation)?)? {
        Some(task) if item.folder == workspace_names::task_folder(&task) => {
            builds_on_sandboxed_work(db, &task)
        }
        Some(task) => is_task_marked(db, &task),
        None => Ok(false),
    }
}

/// Whether an agent can work on a task only in a sandbox.
pub fn task_requires(db: &Db, task: TaskId) -> Result<bool> {
    if !sandboxed_folders::is_any_marked(db)? {
        return Ok(false);
    }
    let task = db.get(task)?;
    Ok(is_task_marked(db, &task)? || builds_on_sandboxed_work(db, &task)?)
}

pub fn is_task_marked(db: &Db, task: &Task) -> Result<bool> {
    sandboxed_folders::is_marked(db, &workspace_names::task_folder(task))
}

/// Whether the task's checkout gets a sandboxed task's commits that are not merged.
fn builds_on_sandboxed_work(db: &Db, task: &Task) -> Result<bool> {
    let mut sources = task_graph::list_input_tasks(db, task.id)?;
    for branch in [&task.from_branch, &task.base].into_iter().flatten() {
        for source in changes::list_tasks_on_branch(db, branch)? {
            sources.push(db.get(source)?);
        }
    }
    for source in sources {
        if source.project == task.project
            && is_task_marked(db, &source)?
            && let Some(changes) = changes::find(db, source.id)?
            && changes.submitted_commit.is_some()
            && changes.merge_commit.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn job_requires(db: &Db, job: &Job, settings: &RepositorySettings) -> Result<bool> {
    let uses_a_checkout = match job.kind {
        JobKind::Submit | JobKind::Cleanup | JobKind::Archive | JobKind::DetectChanges => true,
        JobKind::Warm | JobKind::RemoveWarm => true,
        JobKind::Merge => !settings.pull_requests,
        JobKind::ProbeRepository | JobKind::PollPullRequest => false,
    };
    if !uses_a_checkout || !sandboxed_folders::is_any_marked(db)? {
        return Ok(false);
    }
    if workspace_names::is_sandboxed_merge_folder(job.project, &job.folder)
        || sandboxed_folders::is_marked(db, &job.folder)?
    {
        return Ok(true);
    }
    match job.task {
        // The merge queue has chosen the folder by its tasks' marks.
        Some(task) if job.kind != JobKind::Merge => is_task_marked(db, &db.get(task)?),
        _ => Ok(false),
    }
}

/// Decides how a run that is being launched is restricted, and records it if it is sandboxed. Call
/// it after `untrusted::mark_run`.
pub fn confine_run(
    tx: &Tx,
    run: &Run,
    item: &WorkItem,
    agent: &Agent,
    worker: &Worker,
) -> Result<Confinement> {
    let is_untrusted = triggers::find_untrusted_mark(tx, run.id.0)?.is_some();
    let mut permission = agent.permission.min(worker.max_permission);
    if is_untrusted {
        permission = permission.min(untrusted_permission(tx, agent, worker)?);
    }
    let required = permission == Permission::Auto
        || (worker.has(Capability::Sandbox) && (is_untrusted || worker.sandbox_required))
        || item_requires(tx, item)?;
    if required {
        runs::mark_sandboxed(tx, run.id)?;
        sandboxed_folders::mark(tx, &item.folder)?;
    }

    let mut sandbox = wire::Sandbox {
        required,
        ..wire::Sandbox::default()
    };
    if let Some(project) = checkouts::find_project(tx, &tx.get(item.conversation)?)? {
        sandbox.project = Some(cache_name(project, is_untrusted));
        sandbox.allow_hosts = settings::get_or_default(tx, project)?.allow_hosts.0;
    }
    let mut denied_hosts = Vec::new();
    if required {
        let cards = hosts::list(tx, item.conversation, Some(agent.id))?;
        sandbox.allow_hosts.extend(hosts::take_allowed(tx, &cards)?);
        denied_hosts = approval_rules::list_denied_hosts(tx, agent.id, item.conversation)?;
        for card in cards {
            if card.state == ApprovalState::Denied {
                denied_hosts.extend(card.host);
            }
        }
        denied_hosts.retain(|host| !hosts::is_covered(&sandbox.allow_hosts, host));
    }
    Ok(Confinement {
        permission,
        sandbox,
        denied_hosts,
    })
}

/// The highest permission of untrusted work. An agent's secrets are inside its sandbox, so the
/// commands of an agent that has any still need approval.
fn untrusted_permission(db: &Db, agent: &Agent, worker: &Worker) -> Result<Permission> {
    let has_secrets = !agent_config::load(db, agent.id)?.secrets().is_empty();
    Ok(if worker.has(Capability::Sandbox) && !has_secrets {
        Permission::Auto
    } else {
        Permission::Edits
    })
}

/// The sandbox of a job that is being started.
pub fn confine_job(tx: &Tx, job: &Job) -> Result<wire::Sandbox> {
    let settings = settings::get_or_default(tx, job.project)?;
    let is_untrusted = match job.task {
        Some(task) => triggers::find_untrusted_mark(tx, task.0)?.is_some(),
        None => false,
    };
    let required = job_requires(tx, job, &settings)?;
    let mut allow_hosts = settings.allow_hosts.0;
    if let (JobKind::Submit | JobKind::Merge, Some(task)) = (job.kind, job.task)
        && !job.is_batch()
    {
        let cards = hosts::list(tx, tx.get::<Task>(task)?.conversation, None)?;
        allow_hosts.extend(hosts::take_allowed(tx, &cards)?);
    }
    Ok(wire::Sandbox {
        required,
        project: Some(cache_name(job.project, is_untrusted)),
        allow_hosts,
    })
}

/// The sandbox of a person's tunnel. It uses up no approval that was given once.
pub fn confine_tunnel(db: &Db, task: &Task) -> Result<wire::Sandbox> {
    let is_untrusted = triggers::find_untrusted_mark(db, task.id.0)?.is_some();
    let mut allow_hosts = settings::get_or_default(db, task.project)?.allow_hosts.0;
    for card in hosts::list(db, task.conversation, None)? {
        if card
            .remaining
            .is_some_and(|scope| scope != ApprovalScope::Once)
        {
            allow_hosts.extend(card.host);
        }
    }
    Ok(wire::Sandbox {
        required: is_task_marked(db, task)?,
        project: Some(cache_name(task.project, is_untrusted)),
        allow_hosts,
    })
}

/// Whether this is the sandbox of untrusted work.
pub fn is_for_untrusted_work(sandbox: &wire::Sandbox, project: ProjectId) -> bool {
    sandbox.project == Some(cache_name(project, true))
}

/// Untrusted work has package caches of its own, so it cannot plant a package for other tasks.
fn cache_name(project: ProjectId, is_untrusted: bool) -> String {
    let suffix = if is_untrusted { "-untrusted" } else { "" };
    format!("{project}{suffix}")
}

/// Marks a new task whose check was written by a sandboxed run, whoever works on the task.
pub fn mark_if_check_is_sandboxed(tx: &Tx, creator: Initiator, task: &Task) -> Result<()> {
    if task.check_command.is_some()
        && let Some(actor) = creator.actor()
        && runs::find_live_for_agent(tx, actor)?.is_some_and(|run| run.sandboxed)
    {
        sandboxed_folders::mark(tx, &workspace_names::task_folder(task))?;
    }
    Ok(())
}
