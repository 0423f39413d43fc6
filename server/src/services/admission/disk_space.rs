//! Admission by disk space. Nothing new starts while a disk is nearly full, so that the remaining
//! space is left for work in progress.

use belay_protocol::api::{InboxItemKind, Waiting, WaitingReason};
use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::db::inbox::{self, InboxItem};
use crate::db::workers::{Worker, disks};
use crate::domain_events::Initiator;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

/// `Some` if the disk of the server or of this worker is nearly full.
pub fn blocked_reason(db: &Db, worker: WorkerId) -> Result<Option<Waiting>> {
    let Some(disk) = disks::find_low_disk(db, worker)? else {
        return Ok(None);
    };
    let worker_name = disk.name.as_deref();
    Ok(waiting(
        WaitingReason::LowDisk,
        worker_name,
        describe(worker_name),
    ))
}

/// The message about a worker's low disk or, with `None`, about the server's.
pub fn describe(worker_name: Option<&str>) -> String {
    match worker_name {
        Some(name) => format!(
            "The disk of the worker {name} is nearly full. \
             Work resumes there when space is freed."
        ),
        None => "The server's disk is nearly full. Work resumes when space is freed.".to_owned(),
    }
}

/// Stores whether a worker's disk is nearly full, and opens or closes its owner's inbox item.
pub fn record_worker_disk(
    tx: &Tx,
    initiator: Initiator,
    worker: &Worker,
    is_low: bool,
) -> Result<()> {
    let changed = disks::set_low(tx, Some(worker), is_low)?;
    if !changed {
        return Ok(());
    }
    tx.request_dispatch(worker.id);
    let kind = InboxItemKind::LowDisk;
    let item = is_low.then(|| InboxItem {
        person: Some(worker.owner),
        ..InboxItem::new(
            tx,
            worker.org,
            kind,
            worker.id.0,
            &describe(Some(&worker.name)),
        )
    });
    inbox::upsert_or_close(tx, initiator, kind, worker.id.0, item)
}
