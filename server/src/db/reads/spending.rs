//! The workers, runs, agents and tasks that budgets and pauses affect.

use belay_protocol::ids::{ActorId, OrgId, TaskId, WorkerId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::runs::Run;
use crate::store::Db;

pub fn online_worker_ids(db: &Db, org: OrgId) -> Result<Vec<WorkerId>> {
    db.values(
        "SELECT id FROM workers WHERE org = ? AND status = 'online'",
        &[&org],
    )
}

pub fn live_runs(db: &Db, org: OrgId) -> Result<Vec<Run>> {
    db.all("WHERE state != 'ended' AND org = ?", &[&org])
}

/// The agents that are placed on a worker, sorted by name.
pub fn placed_agents(db: &Db, org: OrgId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE org = ? AND worker IS NOT NULL ORDER BY name",
        &[&org],
    )
}

pub fn unarchived_agent_ids(db: &Db, org: OrgId) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT id FROM agents WHERE org = ? AND lifecycle != 'archived'",
        &[&org],
    )
}

/// The tasks that have been charged for something and may still run.
pub fn charged_unfinished_task_ids(db: &Db, org: OrgId) -> Result<Vec<TaskId>> {
    db.values(
        "SELECT id FROM tasks WHERE org = ?
         AND state IN ('open', 'running', 'checking', 'blocked', 'completed')
         AND (state != 'completed' OR reviewer IS NOT NULL)
         AND EXISTS (SELECT 1 FROM ledger WHERE subject = tasks.id)",
        &[&org],
    )
}
