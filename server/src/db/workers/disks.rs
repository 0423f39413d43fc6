//! Which machines' disks are nearly full.

use belay_protocol::ids::WorkerId;

use super::Worker;
use crate::Result;
use crate::store::{Db, Tx, record};

record! {
    LowDisk in "low_disks" {
        machine: WorkerId,
        /// The worker's name, or `None` for the server.
        name: Option<String>,
    }
}

/// The value of `machine` that stands for the server.
const SERVER: WorkerId = WorkerId(uuid::Uuid::nil());

/// Stores whether a worker's disk is nearly full or, with `None`, the server's. Returns whether
/// that is a change.
pub fn set_low(tx: &Tx, worker: Option<&Worker>, is_low: bool) -> Result<bool> {
    let machine = worker.map_or(SERVER, |worker| worker.id);
    let name = worker.map(|worker| worker.name.clone());
    let changed = if is_low {
        tx.execute(
            "INSERT OR IGNORE INTO low_disks (machine, name) VALUES (?, ?)",
            &[&machine, &name],
        )?
    } else {
        tx.execute("DELETE FROM low_disks WHERE machine = ?", &[&machine])?
    };
    Ok(changed > 0)
}

/// The server's disk if it is nearly full, or else this worker's if that is.
pub fn find_low_disk(db: &Db, worker: WorkerId) -> Result<Option<LowDisk>> {
    db.find(
        "WHERE machine IN (?, ?) ORDER BY machine",
        &[&SERVER, &worker],
    )
}

pub fn is_server_low(db: &Db) -> Result<bool> {
    Ok(find_low_disk(db, SERVER)?.is_some())
}
