//! Counts across all organizations, for the server's metrics.

use belay_protocol::api::WorkerStatus;

use crate::Result;
use crate::store::Db;

/// Each queue's metric label, and its rows. An index that holds only waiting rows serves each count.
const QUEUES: [(&str, &str); 5] = [
    ("work", "work_items WHERE state = 'queued'"),
    ("jobs", "jobs WHERE state = 'queued'"),
    ("commands", "commands"),
    ("notifications", "notifications WHERE state = 'pending'"),
    ("attention", "attention"),
];

fn count(db: &Db, rows: &str) -> Result<i64> {
    db.value(&format!("SELECT count(*) FROM {rows}"), &[])
}

/// Returns each queue's label and length.
pub fn queue_depths(db: &Db) -> Result<Vec<(&'static str, i64)>> {
    QUEUES
        .into_iter()
        .map(|(label, rows)| Ok((label, count(db, rows)?)))
        .collect()
}

pub fn count_live_runs(db: &Db) -> Result<i64> {
    count(db, "runs WHERE state != 'ended'")
}

pub fn count_workers(db: &Db, status: WorkerStatus) -> Result<i64> {
    count(db, &format!("workers WHERE status = '{status}'"))
}

pub fn count_low_disks(db: &Db) -> Result<i64> {
    count(db, "low_disks")
}

pub fn database_bytes(db: &Db) -> Result<i64> {
    db.value(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        &[],
    )
}
