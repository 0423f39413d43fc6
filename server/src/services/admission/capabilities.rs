//! Admission by capability. Work that needs a capability that its worker lacks waits for it.

use belay_protocol::api::{Waiting, WaitingReason, WorkKind};
use belay_protocol::capabilities::Capability;

use crate::Result;
use crate::db::conversations::checkouts;
use crate::db::repositories::settings;
use crate::db::runs::work_items::WorkItem;
use crate::db::workers::Worker;
use crate::services::wait_reason::waiting;
use crate::store::Db;

/// A capability that a run of `item` would need, and that `worker` lacks.
pub fn missing_for_item(db: &Db, worker: &Worker, item: &WorkItem) -> Result<Option<Capability>> {
    if worker.has(Capability::Repositories) || item.kind == WorkKind::Reflection {
        return Ok(None);
    }
    let Some(project) = checkouts::find_project(db, &db.get(item.conversation)?)? else {
        return Ok(None);
    };
    let has_repository = settings::get_or_default(db, project)?.repo.is_some();
    Ok(has_repository.then_some(Capability::Repositories))
}

pub fn wait_reason(worker: &Worker, missing: Capability) -> Option<Waiting> {
    waiting(
        WaitingReason::MissingCapability,
        Some(&worker.name),
        missing.describe_missing(&worker.name),
    )
}
