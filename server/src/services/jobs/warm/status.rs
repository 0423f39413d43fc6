//! Says how many warm folders each worker has ready, and why it has no more.

use belay_protocol::api::WarmFolders;

use super::{placement, pool};
use crate::Result;
use crate::db::jobs::{Job, JobState};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::repositories::warm::{self, WarmState};
use crate::db::workers::Worker;
use crate::services::jobs::start;
use crate::services::wait_reason;
use crate::store::Db;

const MAX_LISTED_WORKERS: usize = 100;

pub fn list_status(db: &Db, settings: &RepositorySettings) -> Result<Vec<WarmFolders>> {
    let mut statuses = Vec::new();
    let pools = warm::list_pools(db, settings.project)?;
    for pool in pools.into_iter().take(MAX_LISTED_WORKERS) {
        let worker: Worker = db.get(pool.worker)?;
        let mut status = WarmFolders {
            worker: worker.name.clone(),
            ready: 0,
            sandboxed: 0,
            preparing: false,
            waiting: None,
            problem: pool.problem,
            retry_at: pool.retry_at,
        };
        let mut job = None;
        for folder in warm::list_untaken(db, pool.project, worker.id)? {
            if folder.state == WarmState::Ready {
                status.ready += 1;
                status.sandboxed += u32::from(folder.sandboxed);
            } else if folder.state == WarmState::Preparing {
                job = pool::find_job(db, worker.id, &folder.name)?;
            }
        }
        status.preparing = job
            .as_ref()
            .is_some_and(|job| job.state != JobState::Queued);
        if status.ready != settings.warm {
            status.waiting = describe_wait(db, settings, &worker, job.as_ref())?;
        }
        statuses.push(status);
    }
    statuses.sort_by(|first, second| first.worker.cmp(&second.worker));
    Ok(statuses)
}

fn describe_wait(
    db: &Db,
    settings: &RepositorySettings,
    worker: &Worker,
    job: Option<&Job>,
) -> Result<Option<String>> {
    if let Some(offline) = wait_reason::offline(worker) {
        return Ok(Some(offline.detail));
    }
    if let Some(job) = job {
        if job.state != JobState::Queued {
            return Ok(None);
        }
        return Ok(start::blocked_reason(db, worker, job)?.map(|reason| reason.detail));
    }
    let Some(placement) = placement::decide(db, settings, worker)? else {
        return Ok(None);
    };
    if !placement::is_requested_for(db, settings, worker)? {
        return Ok(Some(format!(
            "Whoever last changed the project's repository or commands may not place agents on {}. \
             Someone who may must set `warm` again.",
            worker.name
        )));
    }
    let missing = pool::find_missing_capability(worker, &placement);
    Ok(missing.map(|capability| worker.describe_missing(capability)))
}
