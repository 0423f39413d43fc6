//! Detects a wait that could never end, because the awaited task depends on the waiting run.

use belay_protocol::ids::TaskId;

use crate::Result;
use crate::db::runs::Run;
use crate::store::Db;

/// The run's own task, and the tasks that wait for it, directly or through other tasks. Both parked
/// work items and links between tasks count as waiting.
pub fn list_tasks_waiting_for(db: &Db, run: &Run) -> Result<Vec<TaskId>> {
    db.values(
        "WITH RECURSIVE reached (task) AS (
            SELECT ?1 WHERE ?1 IS NOT NULL
            UNION SELECT i.task FROM reached r CROSS JOIN waits w ON w.task = r.task
            CROSS JOIN work_items i ON i.id = w.item AND i.task IS NOT NULL
            UNION SELECT l.task FROM reached r CROSS JOIN task_links l ON l.target = r.task
         ) SELECT task FROM reached",
        &[&run.task],
    )
}
