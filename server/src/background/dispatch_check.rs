//! The safety net under dispatch. Work starts when a change requests dispatch, so a missing request
//! would stall it silently. This loop runs dispatch for every online worker, and counts each time
//! that it had something to do. A count above zero means a bug in Belay.

use std::sync::Arc;

use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::app::App;
use crate::db::{clock, timers, workers};
use crate::metrics::METRICS;
use crate::store::{Tx, WritePriority};

pub async fn run(app: Arc<App>) {
    loop {
        tokio::time::sleep(app.config.dispatch_check_interval()).await;
        if let Err(error) = check_all_workers(&app).await {
            tracing::error!("cannot check dispatch: {error:#}");
        }
    }
}

/// Returns the number of workers that needed a repair.
pub async fn check_all_workers(app: &App) -> Result<usize> {
    let mut repairs = 0;
    for worker in app.store.read(workers::list_online).await? {
        if app
            .store
            .write(WritePriority::Bulk, move |tx| repair(tx, worker.id))
            .await?
        {
            tracing::warn!(worker = worker.name, "repaired a missed dispatch");
            METRICS.dispatch_repairs.inc();
            repairs += 1;
        }
    }
    Ok(repairs)
}

/// Runs dispatch for one worker, and returns whether that made up for a missed request.
pub fn repair(tx: &Tx, worker: WorkerId) -> Result<bool> {
    // A timer that is due will request dispatch itself, so what starts now was not missed.
    let timer_is_due = timers::next(tx)?.is_some_and(|(_, due)| due <= tx.now);
    // So will the clock monitor, if the clock has just been set back.
    if clock::find(tx)?.is_some_and(|clock| clock.read_at > tx.now) {
        return Ok(false);
    }
    let changes_before = tx.total_changes();
    tx.request_dispatch(worker);
    tx.run_reactions()?;
    Ok(tx.total_changes() > changes_before && !timer_is_due)
}
