//! Enforces budgets, organization pauses and provider pauses. Each reports the work that it blocks
//! through `admission`, and keeps a timer or an inbox item for as long as it blocks work.

pub mod budgets;
pub mod org_pause;
pub mod providers;
pub mod unpriced;

use belay_protocol::ids::OrgId;

use crate::Result;
use crate::db::reads::spending as spending_reads;
use crate::store::Tx;

/// Requests a dispatch on every online worker of the organization.
pub fn request_dispatch_for_org(tx: &Tx, org: OrgId) -> Result<()> {
    for worker in spending_reads::online_worker_ids(tx, org)? {
        tx.request_dispatch(worker);
    }
    Ok(())
}
