//! Warm folders: folders that a worker checks out and sets up before a task needs them.
//!
//! `pool` keeps the right number of them on each worker, `placement` decides which workers get them
//! and whether they are sandboxed, and `offer` gives them to work. Whatever may concern a pool only
//! sets the pool's timer, so no dispatch waits for this.

mod offer;
mod placement;
mod pool;
mod status;

use std::time::Duration;

use belay_protocol::ids::{ProjectId, WorkerId};
use belay_protocol::time::Time;

pub use self::offer::offer_to_run;
pub(super) use self::offer::{for_job, handle_folder_removed};
pub(super) use self::placement::is_requested_for;
pub use self::pool::reconcile;
pub(super) use self::pool::{discard, record_failure, record_removal};
pub use self::status::list_status;
use crate::Result;
use crate::db::projects::Project;
use crate::db::repositories::{settings, warm};
use crate::db::timers::{self, Timer};
use crate::db::workers::{self, Worker};
use crate::store::Tx;

/// The merges of a batch then share one inspection.
const INSPECTION_DELAY: Duration = Duration::from_secs(1);

/// Reconciles a pool at this time, or earlier.
pub(super) fn request(tx: &Tx, project: ProjectId, worker: WorkerId, at: Time) -> Result<()> {
    let timer = Timer::WarmPool(project, worker);
    if timers::due_at(tx, timer)?.is_none_or(|due_at| due_at > at) {
        timers::set(tx, timer, at)?;
    }
    Ok(())
}

/// Call it when a worker, its disk or its agents have changed.
pub fn request_for_worker(tx: &Tx, worker: &Worker) -> Result<()> {
    for project in warm::list_projects(tx, worker.org, worker.id)? {
        request(tx, project, worker.id, tx.now)?;
    }
    Ok(())
}

/// Call it when a project's settings or members have changed.
pub fn request_for_project(tx: &Tx, project: ProjectId) -> Result<()> {
    if settings::get_or_default(tx, project)?.wants_warm_folders() {
        for worker in workers::list_unrevoked(tx, tx.get::<Project>(project)?.org)? {
            request(tx, project, worker.id, tx.now)?;
        }
        return Ok(());
    }
    for pool in warm::list_pools(tx, project)? {
        request(tx, project, pool.worker, tx.now)?;
    }
    Ok(())
}

/// Call it when the base branch has moved, or a person asks for a test. It also gives a pool that
/// has failed one more try.
pub fn refresh_project(tx: &Tx, project: ProjectId) -> Result<()> {
    let at = tx.now + INSPECTION_DELAY;
    for mut pool in warm::list_pools(tx, project)? {
        if pool.inspect_at.is_some_and(|inspect_at| inspect_at <= at) {
            continue;
        }
        pool.inspect_at = Some(at);
        if pool.failures > 0 {
            pool.retry_at = Some(at);
        }
        warm::save_pool(tx, &pool)?;
        request(tx, project, pool.worker, at)?;
    }
    Ok(())
}
