//! Inbox items about problems of the server itself. They go to the oldest owner of the first
//! organization.

use belay_protocol::api::InboxItemKind;
use uuid::Uuid;

use crate::Result;
use crate::admin::local_admin::{self, PersonSelector};
use crate::db::identity::actors::Actor;
use crate::db::inbox::{self, InboxItem};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

/// The subject of every system alert, which stands for the server.
const SUBJECT: Uuid = Uuid::nil();

pub fn recipient(db: &Db) -> Result<Actor> {
    local_admin::find(db, &PersonSelector::default())
}

/// Opens or updates the alert of this kind. A `summary` of `None` closes it.
pub fn upsert_or_close(tx: &Tx, kind: InboxItemKind, summary: Option<String>) -> Result<()> {
    let owner = recipient(tx)?;
    let item = summary.map(|summary| InboxItem {
        person: Some(owner.id),
        ..InboxItem::new(tx, owner.org, kind, SUBJECT, &summary)
    });
    inbox::upsert_or_close(tx, Initiator::System, kind, SUBJECT, item)
}
