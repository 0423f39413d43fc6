//! The lengths of agents' queues, teams' queues and projects' unfinished tasks. Triggers keep them,
//! so that nothing has to count rows.

use uuid::Uuid;

use crate::Result;
use crate::store::Db;

/// `owner` is the id of an agent, a team or a project.
pub fn length(db: &Db, owner: Uuid) -> Result<u32> {
    let sql = "SELECT length FROM backlogs WHERE owner = ?";
    Ok(db.maybe_value(sql, &[owner.as_bytes()])?.unwrap_or(0))
}
