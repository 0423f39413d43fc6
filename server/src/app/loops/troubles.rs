//! Tells the operator of a trouble of the server itself.

use belay_protocol::api::AttentionKind;

use crate::Result;
use crate::app::operator::{self, Whom};
use crate::contexts::attention::{self, Item};
use crate::store::Tx;

/// Opens or closes the item about it, which is for the oldest owner of the first organization.
pub fn keep(tx: &Tx, kind: AttentionKind, summary: Option<String>) -> Result<()> {
    let (owner, server) = (operator::find(tx, &Whom::default())?, uuid::Uuid::nil());
    let item = summary.map(|it| Item { person: Some(owner.id), ..Item::new(tx, owner.org, kind, server, &it) });
    attention::keep(tx, kind, server, item)
}
