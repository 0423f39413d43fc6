//! The tasks that a parked work item waits for.

use belay_protocol::ids::{TaskId, WorkItemId};

use crate::Result;
use crate::db::tasks::TaskStatus;
use crate::store::{Db, Tx};

pub fn add(tx: &Tx, item: WorkItemId, task: TaskId) -> Result<()> {
    tx.execute(
        "INSERT OR IGNORE INTO waits (item, task) VALUES (?, ?)",
        &[&item, &task],
    )?;
    Ok(())
}

pub fn clear(tx: &Tx, item: WorkItemId) -> Result<()> {
    tx.execute("DELETE FROM waits WHERE item = ?", &[&item])?;
    Ok(())
}

/// The tasks that a work item waits for.
pub fn list_awaited_tasks(db: &Db, item: WorkItemId) -> Result<Vec<TaskId>> {
    db.values("SELECT task FROM waits WHERE item = ?", &[&item])
}

pub fn list_awaited_statuses(db: &Db, item: WorkItemId) -> Result<Vec<TaskStatus>> {
    db.all(
        "WHERE id IN (SELECT task FROM waits WHERE item = ?)",
        &[&item],
    )
}

/// The work items that wait for a task.
pub fn list_waiting_items(db: &Db, task: TaskId) -> Result<Vec<WorkItemId>> {
    db.values("SELECT item FROM waits WHERE task = ?", &[&task])
}
