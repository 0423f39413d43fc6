//! The workers, agents and tasks that budgets and pauses affect.

use belay_protocol::ids::{OrgId, TaskId, WorkerId};

use crate::Result;
use crate::db::agents::Agent;
use crate::store::Db;

pub fn online_worker_ids(db: &Db, org: OrgId) -> Result<Vec<WorkerId>> {
    db.values(
        "SELECT id FROM workers WHERE org = ? AND status = 'online'",
        &[&org],
    )
}

/// The agents that are placed on a worker, sorted by name.
pub fn placed_agents(db: &Db, org: OrgId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE org = ? AND worker IS NOT NULL ORDER BY name",
        &[&org],
    )
}

pub fn is_charged(db: &Db, task: TaskId) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM ledger WHERE subject = ?)",
        &[&task],
    )
}
