//! Tells the operator of a trouble of the server itself.

use belay_protocol::api::AttentionKind;

use crate::Result;
use crate::admin::local_admin::{self, Whom};
use crate::db::inbox::{self, Item};
use crate::domain_events::Initiator;
use crate::store::Tx;

/// Opens or closes the item about it, which is for the oldest owner of the first organization.
pub fn keep(tx: &Tx, kind: AttentionKind, summary: Option<String>) -> Result<()> {
    let (owner, server) = (local_admin::find(tx, &Whom::default())?, uuid::Uuid::nil());
    let item = summary.map(|it| Item { person: Some(owner.id), ..Item::new(tx, owner.org, kind, server, &it) });
    inbox::keep(tx, Initiator::System, kind, server, item)
}
