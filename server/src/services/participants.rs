//! Whether a task's assignee and reviewer can still work on it.

use belay_protocol::api::ActorStatus;
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::reads::visibility;
use crate::db::tasks::Task;
use crate::store::Db;

/// Whether the actor was archived or removed, or can no longer see the task.
pub fn has_departed(db: &Db, task: &Task, actor: Option<ActorId>) -> Result<bool> {
    let Some(actor) = actor else { return Ok(false) };
    Ok(db.get::<Actor>(actor)?.status != ActorStatus::Active
        || !visibility::has_project_access(db, actor, task.project)?)
}
