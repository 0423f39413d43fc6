//! Which machines' disks are nearly full.

use belay_protocol::ids::WorkerId;

use super::Worker;
use crate::Result;
use crate::store::{Db, Tx, record};

record! {
    Low in "low_disks" {
        machine: WorkerId,
        /// The worker's. The server has none.
        name: Option<String>,
    }
}

const SERVER: WorkerId = WorkerId(uuid::Uuid::nil());

/// Notes the state of a worker's disk, or of the server's, and says whether that is news.
pub fn set(tx: &Tx, worker: Option<&Worker>, low: bool) -> Result<bool> {
    let (machine, name) = (worker.map_or(SERVER, |worker| worker.id), worker.map(|worker| worker.name.clone()));
    let changed = match low {
        true => tx.execute("INSERT OR IGNORE INTO low_disks (machine, name) VALUES (?, ?)", &[&machine, &name])?,
        false => tx.execute("DELETE FROM low_disks WHERE machine = ?", &[&machine])?,
    };
    Ok(changed > 0)
}

/// The server's disk if that is low, or else this worker's.
pub fn low_for(db: &Db, worker: WorkerId) -> Result<Option<Low>> {
    db.find("WHERE machine IN (?, ?) ORDER BY machine", &[&SERVER, &worker])
}
