//! Who may set a repository, a command or a reviewer.
//!
//! A command runs on a worker without approval. So whoever sets one must already be able to run
//! code on that worker, and whoever assigns a task accepts the task's current commands.

use belay_protocol::api::Permission;
use belay_protocol::ids::ProjectId;

use super::caller::Caller;
use super::{access, task_rights, untrusted};
use crate::db::agents::{self, Agent};
use crate::db::projects::Project;
use crate::db::repositories::settings;
use crate::db::tasks;
use crate::db::workers::Worker;
use crate::store::Db;
use crate::{Error, Result};

/// Authorizes giving a new task its own check. An agent must not use a check to exceed its
/// permission or to bypass the project's check.
pub fn authorize_task_check(db: &Db, caller: &Caller, project: ProjectId) -> Result<()> {
    let Some(run) = &caller.run else {
        return Ok(());
    };
    untrusted::forbid_if_untrusted(db, caller, "set a check")?;
    if settings::get_or_default(db, project)?
        .check_command
        .is_some()
    {
        return Err(Error::forbidden(
            "The project has a check, and only a person may replace it. Leave `check` out.",
        ));
    }
    let agent: Agent = db.get(run.agent)?;
    let worker: Worker = db.get(run.worker)?;
    // A check that a sandboxed run sets is sandboxed too.
    let needed = if run.sandboxed {
        Permission::Auto
    } else {
        Permission::All
    };
    if agent.permission.min(worker.max_permission) < needed {
        return Err(Error::forbidden(
            "A check runs with no approval, so only an agent with the permission `all` or \
             `auto` may set one. Leave `check` out, and say in the description how to check the \
             work.",
        ));
    }
    Ok(())
}

/// Authorizes naming a task's reviewer. An agent may not override the project's reviewer.
pub fn authorize_reviewer(
    db: &Db,
    caller: &Caller,
    project: ProjectId,
    name: Option<&str>,
) -> Result<()> {
    if name.is_some()
        && caller.actor.is_agent()
        && settings::get_or_default(db, project)?.reviewer.is_some()
    {
        return Err(Error::forbidden(
            "The project has a reviewer, and only a person may name another.",
        ));
    }
    Ok(())
}

/// Authorizes changing who reviews a project's tasks, or making them merge automatically. The
/// caller must be allowed to direct the agents that were assigned under the old settings.
pub fn may_change_review(db: &Db, caller: &Caller, project: &Project) -> Result<()> {
    for task in tasks::sample_active(db, project.id)? {
        task_rights::require_director(db, &caller.actor, &task).map_err(|error| {
            error.with_hint(&format!("This would change the review of {}.", task.key()))
        })?;
    }
    Ok(())
}

/// Authorizes changing a project's repository or commands. The new commands would run on the
/// workers of the agents on its active tasks, who were assigned under the old commands. So the
/// caller must be allowed to direct each of those agents.
pub fn may_change_project(db: &Db, caller: &Caller, project: &Project) -> Result<()> {
    for task in tasks::sample_active(db, project.id)? {
        for actor in [task.assignee, task.reviewer].into_iter().flatten() {
            if let Some(agent) = agents::find(db, actor)?
                && agent.worker.is_some()
            {
                access::require_can_direct(db, &caller.actor, &agent).map_err(|error| {
                    error.with_hint(&format!("That agent would run this for {}.", task.key()))
                })?;
            }
        }
    }
    Ok(())
}
