//! Counts a worker's uptime against the deadlines of all that it runs.

use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::db::workers::Worker;
use crate::db::{agents, jobs, runs, watchdog};
use crate::services::jobs::watchdog as job_watchdog;
use crate::services::runs::watchdog as run_watchdog;
use crate::store::{Db, Tx};

/// Whether a worker has anything with a deadline. An idle worker needs no database write.
pub fn has_any(db: &Db, worker: WorkerId) -> Result<bool> {
    Ok(runs::count_live_on_worker(db, worker)? > 0
        || !jobs::list_started_on_worker(db, worker)?.is_empty()
        || !agents::list_unconfirmed_on_worker(db, worker)?.is_empty())
}

pub fn count_uptime(tx: &Tx, worker: &Worker, seconds: u32) -> Result<()> {
    let deadlines = watchdog::get_or_default(tx, worker.org)?;
    run_watchdog::count_uptime(tx, worker, &deadlines, seconds)?;
    for job in jobs::list_started_on_worker(tx, worker.id)? {
        job_watchdog::count_uptime(tx, &job, &deadlines, seconds)?;
    }
    Ok(())
}
