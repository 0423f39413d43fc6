//! Detects a wait that could never end, because the awaited task depends on the waiting run.

use belay_protocol::ids::ConversationId;

use crate::Result;
use crate::db::runs::Run;
use crate::store::Db;

/// Whether the task with this thread is the run's own task, or waits for that task, directly or
/// through other tasks. Both parked work items and links between tasks count as waiting.
pub fn task_waits_for_run(db: &Db, thread: ConversationId, run: &Run) -> Result<bool> {
    db.value(
        "WITH RECURSIVE reached (conversation) AS (
            SELECT ?1 UNION SELECT t.conversation FROM reached r
            JOIN work_items i ON i.conversation = r.conversation AND i.task IS NOT NULL
            JOIN waits w ON w.item = i.id JOIN tasks t ON t.id = w.task
            UNION SELECT t.conversation FROM reached r
            JOIN conversations c ON c.id = r.conversation AND c.kind = 'task'
            JOIN tasks own ON own.org = c.org AND own.number = substr(c.name, 2)
            JOIN task_links l ON l.task = own.id JOIN tasks t ON t.id = l.target
         ) SELECT ?3 IS NOT NULL AND EXISTS (SELECT 1 FROM reached WHERE conversation = ?2)",
        &[&thread, &run.conversation, &run.task],
    )
}
