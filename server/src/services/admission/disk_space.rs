//! The disk guards. Where a disk is nearly full nothing new starts, so that what is left serves the work under way.

use belay_protocol::api::{AttentionKind, Waiting, WaitingReason};
use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::db::inbox::{self, Item};
use crate::db::workers::{Worker, disks};
use crate::domain_events::Initiator;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

pub fn gate(db: &Db, worker: WorkerId) -> Result<Option<Waiting>> {
    let low = disks::low_for(db, worker)?;
    Ok(low.and_then(|low| waiting(WaitingReason::LowDisk, low.name.as_deref(), describe(low.name.as_deref()))))
}

pub fn describe(worker: Option<&str>) -> String {
    match worker {
        Some(name) => {
            format!("The disk of the worker {name} is nearly full. Work starts there again once it has room.")
        }
        None => "The server's disk is nearly full. Work starts again once it has room.".to_owned(),
    }
}

/// Takes a worker's word on its own disk.
pub fn of_worker(tx: &Tx, initiator: Initiator, worker: &Worker, low: bool) -> Result<()> {
    if !disks::set(tx, Some(worker), low)? {
        return Ok(());
    }
    tx.request_dispatch(worker.id);
    let kind = AttentionKind::LowDisk;
    let item = low.then(|| Item {
        person: Some(worker.owner),
        ..Item::new(tx, worker.org, kind, worker.id.0, &describe(Some(&worker.name)))
    });
    inbox::keep(tx, initiator, kind, worker.id.0, item)
}
