//! The inbox item about a second machine that holds a worker's credential.

use belay_protocol::api::InboxItemKind;
use belay_protocol::ids::WorkerId;

use super::Worker;
use crate::Result;
use crate::db::inbox::{self, InboxItem};
use crate::domain_events::Initiator;
use crate::store::Tx;

const KIND: InboxItemKind = InboxItemKind::DuplicateWorker;

pub fn open_inbox_item(tx: &Tx, worker: &Worker, summary: &str) -> Result<()> {
    let item = InboxItem {
        person: Some(worker.owner),
        ..InboxItem::new(tx, worker.org, KIND, worker.id.0, summary)
    };
    inbox::upsert_or_close(tx, Initiator::System, KIND, worker.id.0, Some(item))
}

/// Call it when the copied token has become invalid.
pub fn close_inbox_item(tx: &Tx, initiator: Initiator, worker: WorkerId) -> Result<()> {
    inbox::upsert_or_close(tx, initiator, KIND, worker.0, None)
}
