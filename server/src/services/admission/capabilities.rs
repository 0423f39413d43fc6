//! Admission by capability. Work that needs a capability that its worker lacks waits for it.

use belay_protocol::api::{Waiting, WaitingReason, WorkKind};
use belay_protocol::capabilities::Capability;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::checkouts;
use crate::db::repositories::settings::{self, DEFAULT_MAX_FILE_MIB, RepositorySettings};
use crate::db::runs::RunMode;
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::services::models::ModelSettings;
use crate::services::run_modes;
use crate::services::skill_folders;
use crate::services::wait_reason::waiting;
use crate::services::{conversation_info, sandbox};
use crate::store::Db;

/// A capability that every run of `agent` would need, and that `worker` lacks.
pub fn missing_for_agent(db: &Db, worker: &Worker, agent: &Agent) -> Result<Option<Capability>> {
    if skill_folders::are_too_large_for(db, agent.id, worker)? {
        return Ok(Some(Capability::LargeSkills));
    }
    if agent.effort.is_some() && !worker.has(Capability::ModelSettings) {
        return Ok(Some(Capability::ModelSettings));
    }
    let needs_sandbox = sandbox::permission_requires(agent.permission, worker);
    Ok((needs_sandbox && !worker.has(Capability::Sandbox)).then_some(Capability::Sandbox))
}

/// A worker of release 1 gives a model to every CLI, but not to a `command` runtime.
pub fn missing_for_model(
    worker: &Worker,
    agent: &Agent,
    settings: &ModelSettings,
) -> Option<Capability> {
    let mut runtimes = worker.runtimes.0.iter();
    let is_command =
        runtimes.any(|runtime| runtime.name == agent.runtime && runtime.kind == "command");
    let is_needed = settings.effort.is_some() || (is_command && settings.model != agent.model);
    (is_needed && !worker.has(Capability::ModelSettings)).then_some(Capability::ModelSettings)
}

/// A capability that a run of `item` would need, and that `worker` lacks.
pub fn missing_for_item(db: &Db, worker: &Worker, item: &WorkItem) -> Result<Option<Capability>> {
    if !worker.has(Capability::Sandbox) && sandbox::item_requires(db, item)? {
        return Ok(Some(Capability::Sandbox));
    }
    if !worker.has(Capability::ReadOnlyRuns) && run_modes::for_item(db, item)? == RunMode::ReadOnly
    {
        return Ok(Some(Capability::ReadOnlyRuns));
    }
    if worker.has(Capability::Revisions) || item.kind == WorkKind::Reflection {
        return Ok(None);
    }
    let Some(project) = checkouts::find_project(db, &db.get(item.conversation)?)? else {
        return Ok(None);
    };
    let settings = settings::get_or_default(db, project)?;
    if settings.repo.is_none() {
        return Ok(None);
    }
    if !worker.has(Capability::Repositories) {
        return Ok(Some(Capability::Repositories));
    }
    let task = conversation_info::find_task(db, &db.get(item.conversation)?)?;
    Ok(work_needs_revisions(&settings, task.as_ref()).then_some(Capability::Revisions))
}

/// Whether checking out and submitting this work uses a setting that an older worker would ignore.
pub fn work_needs_revisions(settings: &RepositorySettings, task: Option<&Task>) -> bool {
    settings.directory.is_some()
        || !settings.protected_paths.0.is_empty()
        || settings.max_file_mib != DEFAULT_MAX_FILE_MIB
        || task.is_some_and(|task| task.from_branch.is_some() || task.reverts.is_some())
}

pub fn wait_reason(worker: &Worker, missing: Capability) -> Option<Waiting> {
    waiting(
        WaitingReason::MissingCapability,
        Some(&worker.name),
        worker.describe_missing(missing),
    )
}
