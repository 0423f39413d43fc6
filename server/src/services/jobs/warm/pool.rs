//! Keeps a project's warm folders on one worker in line with the project's settings.

use std::time::Duration;

use belay_protocol::api::WorkerStatus;
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ProjectId, WorkerId};
use belay_protocol::limits::truncate;

use super::placement::{self, Placement};
use super::request;
use crate::Result;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::settings;
use crate::db::repositories::warm::{self, WarmFolder, WarmPool, WarmState};
use crate::db::sandboxed_folders;
use crate::db::workers::{Worker, disks};
use crate::services::jobs::queue;
use crate::services::workspace_names;
use crate::store::{Db, Tx};

/// The waits after the first failures. After one more, the pool waits for a reason to try again.
pub const RETRY_DELAYS: [Duration; 2] = [Duration::from_mins(1), Duration::from_mins(10)];
/// How soon a push that Belay did not make is noticed.
const INSPECTION_INTERVAL: Duration = Duration::from_mins(10);
const MAX_PROBLEM_BYTES: usize = 2000;
const LOW_DISK: &str = "The worker's disk was nearly full, so its warm folders were removed.";

pub fn reconcile(tx: &Tx, project: ProjectId, worker: WorkerId) -> Result<()> {
    let worker: Worker = tx.get(worker)?;
    if worker.status == WorkerStatus::Revoked {
        return warm::delete_pool(tx, project, worker.id);
    }
    let settings = settings::get_or_default(tx, project)?;
    let placement = placement::decide(tx, &settings, &worker)?;
    let is_requested = placement::is_requested_for(tx, &settings, &worker)?;
    let fingerprint = settings.warm_fingerprint();
    let saved = warm::find_pool(tx, project, worker.id)?;
    if saved.is_none() && (placement.is_none() || !is_requested) {
        return Ok(());
    }
    if saved.is_none_or(|pool| pool.settings != fingerprint) {
        discard_all(tx, project, worker.id)?;
        let pool = WarmPool {
            project,
            worker: worker.id,
            settings: fingerprint,
            failures: 0,
            problem: None,
            retry_at: None,
            inspect_at: None,
        };
        warm::save_pool(tx, &pool)?;
    }
    let Some(placement) = placement else {
        discard_all(tx, project, worker.id)?;
        if warm::list_untaken(tx, project, worker.id)?.is_empty() {
            warm::delete_pool(tx, project, worker.id)?;
        }
        return Ok(());
    };
    if !is_requested || find_missing_capability(&worker, &placement).is_some() {
        return discard_all(tx, project, worker.id);
    }
    free_disk_space(tx, project, worker.id)?;
    let kept = trim(tx, project, worker.id, &placement, settings.warm as usize)?;
    match warm::find_pool(tx, project, worker.id)? {
        Some(pool) => fill(tx, &worker, pool, &kept, &placement, settings.warm as usize),
        None => Ok(()),
    }
}

pub fn find_missing_capability(worker: &Worker, placement: &Placement) -> Option<Capability> {
    if !worker.has(Capability::WarmFolders) {
        return Some(Capability::WarmFolders);
    }
    (placement.sandboxed && !worker.has(Capability::Sandbox)).then_some(Capability::Sandbox)
}

/// Tasks need the space more. It counts as a failure, because the folders may have filled the disk.
fn free_disk_space(tx: &Tx, project: ProjectId, worker: WorkerId) -> Result<()> {
    let is_low = disks::find_low_disk(tx, worker)?.is_some_and(|disk| disk.name.is_some());
    if !is_low {
        return Ok(());
    }
    let mut uses_space = false;
    for folder in list_live(tx, project, worker)? {
        let job = find_job(tx, worker, &folder.name)?;
        uses_space |= job.is_none_or(|job| job.state != JobState::Queued);
    }
    if uses_space {
        discard_all(tx, project, worker)?;
        record_failure(tx, project, worker, LOW_DISK)?;
    }
    Ok(())
}

/// Discards the folders that are too many or of no use, and returns the others.
fn trim(
    tx: &Tx,
    project: ProjectId,
    worker: WorkerId,
    placement: &Placement,
    target: usize,
) -> Result<Vec<WarmFolder>> {
    let is_other_kind = |folder: &WarmFolder| folder.sandboxed != placement.sandboxed;
    let mut folders = list_live(tx, project, worker)?;
    folders.sort_by_key(|folder| (is_other_kind(folder), folder.state != WarmState::Ready));
    // At least one place is for the kind that the latest task needed.
    let room = target - usize::from(folders.iter().all(is_other_kind));
    let mut kept = Vec::new();
    for folder in folders {
        let is_usable = !is_other_kind(&folder)
            || (placement.keeps_other_kind && folder.state == WarmState::Ready);
        if is_usable && kept.len() < room {
            kept.push(folder);
        } else {
            discard(tx, &folder)?;
        }
    }
    Ok(kept)
}

/// Prepares one folder at a time, and inspects the ready ones when that is due.
fn fill(
    tx: &Tx,
    worker: &Worker,
    mut pool: WarmPool,
    folders: &[WarmFolder],
    placement: &Placement,
    target: usize,
) -> Result<()> {
    let is_ready = |folder: &&WarmFolder| folder.state == WarmState::Ready;
    let ready = folders.iter().filter(is_ready).count();
    let new_job = |folder| {
        Job::new(
            tx,
            worker.org,
            JobKind::Warm,
            worker.id,
            pool.project,
            folder,
        )
    };
    let may_try = pool.failures == 0 || pool.retry_at.is_some_and(|at| at <= tx.now);
    if ready == folders.len() && ready < target && may_try {
        let folder = WarmFolder {
            name: workspace_names::new_warm_folder(),
            project: pool.project,
            worker: worker.id,
            state: WarmState::Preparing,
            sandboxed: placement.sandboxed,
            taken_by: None,
        };
        warm::insert_folder(tx, &folder)?;
        if folder.sandboxed {
            sandboxed_folders::mark(tx, &folder.name)?;
        }
        queue::enqueue(tx, &new_job(folder.name))?;
    }

    let inspection = workspace_names::warm_inspection_folder(pool.project);
    if folders.is_empty() {
        pool.inspect_at = None;
    } else if pool.inspect_at.is_none() {
        pool.inspect_at = Some(tx.now + INSPECTION_INTERVAL);
    } else if pool.inspect_at.is_some_and(|at| at <= tx.now)
        && ready == folders.len()
        && find_job(tx, worker.id, &inspection)?.is_none()
    {
        queue::enqueue(tx, &new_job(inspection))?;
        pool.inspect_at = Some(tx.now + INSPECTION_INTERVAL);
    }
    if ready == target && pool.failures > 0 {
        pool.failures = 0;
        pool.problem = None;
        pool.retry_at = None;
    }
    warm::save_pool(tx, &pool)?;
    // What is overdue waits for a job, whose result leads here again.
    let times = [pool.retry_at, pool.inspect_at].into_iter().flatten();
    match times.filter(|at| *at > tx.now).min() {
        Some(at) => request(tx, pool.project, worker.id, at),
        None => Ok(()),
    }
}

fn list_live(db: &Db, project: ProjectId, worker: WorkerId) -> Result<Vec<WarmFolder>> {
    let mut folders = warm::list_untaken(db, project, worker)?;
    folders.retain(|folder| folder.state != WarmState::Removing);
    Ok(folders)
}

/// The job that prepares or inspects in this folder, unless it was canceled.
pub fn find_job(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Job>> {
    let is_match = |job: &Job| {
        job.kind == JobKind::Warm && job.folder == folder && job.state != JobState::Stopping
    };
    Ok(jobs::list_for_warm_folders(db, worker)?
        .into_iter()
        .find(is_match))
}

fn discard_all(tx: &Tx, project: ProjectId, worker: WorkerId) -> Result<()> {
    let inspection = workspace_names::warm_inspection_folder(project);
    if let Some(job) = find_job(tx, worker, &inspection)? {
        queue::cancel(tx, &job)?;
    }
    for folder in list_live(tx, project, worker)? {
        discard(tx, &folder)?;
    }
    Ok(())
}

/// Stops a folder's preparation, and removes what there is of the folder.
pub fn discard(tx: &Tx, folder: &WarmFolder) -> Result<()> {
    if !warm::advance(tx, folder, WarmState::Removing, None)? {
        return Ok(());
    }
    if let Some(job) = find_job(tx, folder.worker, &folder.name)? {
        queue::cancel(tx, &job)?;
        if job.state == JobState::Queued && job.earlier_attempts == 0 {
            return warm::delete_folder(tx, &folder.name);
        }
    }
    let worker: Worker = tx.get(folder.worker)?;
    let name = folder.name.clone();
    let job = Job::new(
        tx,
        worker.org,
        JobKind::RemoveWarm,
        worker.id,
        folder.project,
        name,
    );
    queue::enqueue(tx, &job)
}

pub fn record_failure(tx: &Tx, project: ProjectId, worker: WorkerId, problem: &str) -> Result<()> {
    let Some(mut pool) = warm::find_pool(tx, project, worker)? else {
        return Ok(());
    };
    let delay = RETRY_DELAYS.get(pool.failures as usize);
    pool.retry_at = delay.map(|delay| tx.now + *delay);
    pool.failures += 1;
    pool.problem = Some(shorten(problem));
    warm::save_pool(tx, &pool)
}

/// A failed teardown is shown until one passes. It holds nothing up, and does not hide why a set-up
/// has failed.
pub fn record_removal(tx: &Tx, job: &Job, problem: Option<&str>) -> Result<()> {
    if let Some(mut pool) = warm::find_pool(tx, job.project, job.worker)?
        && pool.failures == 0
    {
        pool.problem = problem.map(shorten);
        warm::save_pool(tx, &pool)?;
    }
    Ok(())
}

/// Keeps the first line, which names the failure, and the end of the command's output.
fn shorten(problem: &str) -> String {
    if problem.len() <= MAX_PROBLEM_BYTES {
        return problem.to_owned();
    }
    let first_line = problem.lines().next().unwrap_or_default();
    let end = &problem[problem.ceil_char_boundary(problem.len() - MAX_PROBLEM_BYTES)..];
    let end = end.trim_end_matches('`').trim_end();
    format!("{}\n\n[…] {end}", truncate(first_line, MAX_PROBLEM_BYTES))
}
