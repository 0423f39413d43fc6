//! Enforces budgets, organization pauses and provider pauses. Each reports the work that it blocks
//! through `admission`, and keeps a timer or an inbox item for as long as it blocks work.

pub mod budgets;
pub mod org_pause;
pub mod providers;

use belay_protocol::api::WorkState;
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::db::reads::spending as spending_reads;
use crate::db::runs::{Run, RunState};
use crate::domain_events::Initiator;
use crate::services::run_control;
use crate::store::Tx;

/// Requests a dispatch on every online worker of the organization.
fn request_dispatch_for_org(tx: &Tx, org: OrgId) -> Result<()> {
    for worker in spending_reads::online_worker_ids(tx, org)? {
        tx.request_dispatch(worker);
    }
    Ok(())
}

/// Stops the matching runs and queues their work again. A run that has already reported its
/// outcome is left to finish its turn.
fn stop_runs(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    should_stop: impl Fn(&Run) -> bool,
) -> Result<()> {
    for run in spending_reads::live_runs(tx, org)? {
        if run.state == RunState::Working && should_stop(&run) {
            run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
        }
    }
    Ok(())
}
