//! Keeps spending within its bounds: budgets, the organization's pause, and the pauses that providers impose.
//! Each says through `admission` what it holds back, and has a timer or an attention item for as long as it does.

pub mod budgets;
pub mod org_pause;
pub mod providers;

use belay_protocol::api::WorkState;
use belay_protocol::ids::{OrgId, WorkerId};

use crate::Result;
use crate::db::runs::{Run, RunState};
use crate::domain_events::Initiator;
use crate::services::run_control;
use crate::store::Tx;

/// Has dispatch look at every worker of the organization.
fn look_for_work(tx: &Tx, org: OrgId) -> Result<()> {
    let workers: Vec<WorkerId> = tx.values("SELECT id FROM workers WHERE org = ? AND status = 'online'", &[&org])?;
    workers.iter().for_each(|worker| tx.request_dispatch(*worker));
    Ok(())
}

/// Stops the chosen runs, whose work resumes later. One that has concluded is left to end its turn.
fn stop_runs(tx: &Tx, initiator: Initiator, org: OrgId, chosen: impl Fn(&Run) -> bool) -> Result<()> {
    for run in tx.all::<Run>("WHERE state != 'ended' AND org = ?", &[&org])? {
        if run.state == RunState::Working && chosen(&run) {
            run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
        }
    }
    Ok(())
}
