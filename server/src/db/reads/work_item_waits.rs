//! What a work item can stay parked for.

use belay_protocol::ids::WorkItemId;

use crate::Result;
use crate::db::approvals;
use crate::db::conversations::questions;
use crate::db::runs::waits;
use crate::store::Db;

/// Whether the item waits for an answer, an approval or a task, even once its run has ended.
pub fn has_any(db: &Db, item: WorkItemId) -> Result<bool> {
    for question in questions::list_open_for_item(db, item)? {
        // A CLI's own question is withdrawn when its run ends, unless its approval is parked.
        if approvals::find_pending_for_question(db, &question)?.is_none() {
            return Ok(true);
        }
    }
    Ok(!approvals::list_parked(db, item)?.is_empty()
        || !waits::list_awaited_tasks(db, item)?.is_empty())
}
