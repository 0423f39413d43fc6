//! Where a task's folder is, and who may open a tunnel to it.
//!
//! The agent's permission does not limit a tunnel. It says what the model may do without asking, and
//! whoever directs the agent answers those requests, and can give it a task with any check. The
//! machine's owner sets the limit, which the worker enforces.

use belay_protocol::api::{Lifecycle, TaskLocation, WorkerStatus};
use belay_protocol::capabilities::Capability;

use crate::db::agents;
use crate::db::identity::actors::{self, Actor};
use crate::db::jobs::{self, JobKind};
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::services::authz::{access, task_rights};
use crate::services::workspace_names;
use crate::store::Db;
use crate::{Error, Result};

/// Returns the worker that has the task's folder, if the person may open a tunnel to it now.
pub fn authorize(db: &Db, person: &Actor, task: &Task) -> Result<Worker> {
    let key = task.key();
    let Some(changes) = changes::find(db, task.id)? else {
        return Err(Error::conflict(format!(
            "No agent has worked on {key}, so it has no folder."
        )));
    };
    let worker: Worker = db.get(changes.worker)?;
    require_right(db, person, task, &changes, &worker)?;
    if worker.status != WorkerStatus::Online {
        return Err(Error::conflict(format!(
            "The folder of {key} is on the worker {}, which is {}.",
            worker.name, worker.status
        )));
    }
    if !worker.has(Capability::Tunnels) {
        return Err(Error::conflict(
            worker.describe_missing(Capability::Tunnels),
        ));
    }
    Ok(worker)
}

fn require_right(
    db: &Db,
    person: &Actor,
    task: &Task,
    changes: &CodeChanges,
    worker: &Worker,
) -> Result<()> {
    task_rights::require_director(db, person, task)?;
    // The task may have been reassigned, so the agent whose folder it is counts too.
    let agent = agents::find(db, changes.agent)?;
    let allowed = match agent.filter(|agent| agent.lifecycle != Lifecycle::Archived) {
        Some(agent) => {
            access::require_can_direct(db, person, &agent)?;
            agent.worker == Some(worker.id) || access::can_place_agents(person.id, worker)
        }
        None => worker.owner == person.id,
    };
    if allowed {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "The agent that worked on {} is no longer on the worker {}. Ask {}, who owns that worker.",
        task.key(),
        worker.name,
        actors::name(db, worker.owner)?
    )))
}

pub fn location(db: &Db, viewer: &Actor, task: &Task) -> Result<TaskLocation> {
    let Some(changes) = changes::find(db, task.id)? else {
        return Ok(TaskLocation::default());
    };
    let worker: Worker = db.get(changes.worker)?;
    let can_open_tunnel = !viewer.is_agent()
        && access::is_allowed(require_right(db, viewer, task, &changes, &worker))?;
    Ok(TaskLocation {
        folder: find_folder_path(db, task, &worker)?,
        worker: Some(worker.name),
        can_open_tunnel,
    })
}

/// A folder has a cleanup job until it is removed, except on a worker that cannot archive it first.
fn find_folder_path(db: &Db, task: &Task, worker: &Worker) -> Result<Option<String>> {
    let name = workspace_names::task_folder(task);
    let awaits_cleanup = jobs::list_for_task(db, task.id)?
        .iter()
        .any(|job| job.kind == JobKind::Cleanup && job.worker == worker.id && job.folder == name);
    if !awaits_cleanup && worker.has(Capability::FolderArchives) {
        return Ok(None);
    }
    let path = std::path::Path::new(&worker.data_dir)
        .join("work")
        .join(name);
    Ok(Some(path.display().to_string()))
}
