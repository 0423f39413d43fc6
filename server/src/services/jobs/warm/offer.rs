//! Gives a warm folder to a task, and names it in every later command for the task's folder.

use std::time::Duration;

use belay_protocol::api::WorkKind;
use belay_protocol::capabilities::Capability;
use belay_protocol::worker as wire;

use super::pool::RETRY_DELAYS;
use super::{request, request_for_project};
use crate::Result;
use crate::db::conversations::checkouts;
use crate::db::jobs::{self, Job};
use crate::db::reads::visibility;
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::repositories::warm::{self, WarmState};
use crate::db::runs::work_items::WorkItem;
use crate::db::workers::Worker;
use crate::services::{sandbox, workspace_names};
use crate::store::{Db, Tx};

/// The agent starts before the next folder's checkout competes with it for the disk.
const REPLACEMENT_DELAY: Duration = Duration::from_secs(2);

/// Call it before the use of the run's folder is recorded.
pub fn offer_to_run(
    tx: &Tx,
    worker: &Worker,
    item: &WorkItem,
    confinement: &wire::Sandbox,
) -> Result<Option<wire::Warm>> {
    let Some(project) = checkouts::find_project(tx, &tx.get(item.conversation)?)? else {
        return Ok(None);
    };
    let settings = settings::get_or_default(tx, project)?;
    // Untrusted work has other package caches than the ones that a warm folder was set up with.
    if settings.repo.is_some() && !sandbox::is_for_untrusted_work(confinement, project) {
        if item.kind == WorkKind::Task
            && warm::record_confinement(tx, project, worker.id, confinement.required)?
        {
            request_for_project(tx, project)?;
        }
        if settings.wants_warm_folders() && needs_new_checkout(tx, worker, item, &settings)? {
            take(tx, worker, item, &settings, confinement.required)?;
        }
    }
    describe(tx, worker, &item.folder, &settings)
}

fn needs_new_checkout(
    db: &Db,
    worker: &Worker,
    item: &WorkItem,
    settings: &RepositorySettings,
) -> Result<bool> {
    let has_checkout = match (item.kind, item.task) {
        (WorkKind::Task, Some(_)) => true,
        (WorkKind::Review, Some(task)) => {
            item.folder != workspace_names::task_folder(&db.get(task)?)
                && visibility::can_see_project(db, item.agent, settings.project)?
        }
        _ => false,
    };
    Ok(has_checkout
        && jobs::find_queued_cleanup(db, worker.id, &item.folder)?.is_none()
        && warm::find_taken_by(db, worker.id, &item.folder)?.is_none())
}

fn take(
    tx: &Tx,
    worker: &Worker,
    item: &WorkItem,
    settings: &RepositorySettings,
    sandboxed: bool,
) -> Result<()> {
    let Some(mut pool) = warm::find_pool(tx, settings.project, worker.id)? else {
        return Ok(());
    };
    // The cause of a failure may have passed, and each new task is worth one more try.
    if pool.failures > 0 && pool.retry_at.is_none() {
        pool.retry_at = Some(tx.now + RETRY_DELAYS[0]);
        warm::save_pool(tx, &pool)?;
    }
    let folder = warm::list_untaken(tx, pool.project, worker.id)?
        .into_iter()
        .find(|folder| folder.state == WarmState::Ready && folder.sandboxed == sandboxed);
    if let Some(folder) = folder
        && pool.settings == settings.warm_fingerprint()
    {
        warm::advance(tx, &folder, WarmState::Taken, Some(&item.folder))?;
    }
    request(tx, pool.project, worker.id, tx.now + REPLACEMENT_DELAY)
}

pub fn for_job(db: &Db, job: &Job) -> Result<Option<wire::Warm>> {
    let settings = settings::get_or_default(db, job.project)?;
    describe(db, &db.get(job.worker)?, &job.folder, &settings)
}

fn describe(
    db: &Db,
    worker: &Worker,
    folder: &str,
    settings: &RepositorySettings,
) -> Result<Option<wire::Warm>> {
    if !worker.has(Capability::WarmFolders) {
        return Ok(None);
    }
    let taken = warm::find_taken_by(db, worker.id, folder)?;
    // A folder that was warm stays tracked, because its set-up ran on an earlier commit.
    let track_setup = settings.wants_warm_folders() || taken.is_some();
    Ok(track_setup.then(|| wire::Warm {
        folder: taken.map(|taken| taken.name),
        track_setup,
    }))
}

/// Call it when a cleanup has removed its folder.
pub fn handle_folder_removed(tx: &Tx, cleanup: &Job) -> Result<()> {
    match warm::find_taken_by(tx, cleanup.worker, &cleanup.folder)? {
        Some(folder) => warm::delete_folder(tx, &folder.name),
        None => Ok(()),
    }
}
