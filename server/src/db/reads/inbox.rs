//! The inbox items that a person can see.

use belay_protocol::api::{AttentionKind, Order};
use belay_protocol::ids::{ActorId, AttentionId};

use super::visibility;
use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::inbox::Item;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter};

fn visible_to(viewer: &Actor) -> Filter {
    Filter::with_first(viewer.id)
        .and_with("org = ?v", viewer.org)
        .and(&visibility::inbox_item_visible())
}

/// Newest first.
pub fn list_visible(
    db: &Db,
    viewer: &Actor,
    kind: Option<AttentionKind>,
    page: &PageRequest<AttentionId>,
) -> Result<RecordPage<Item>> {
    let filter = visible_to(viewer).and_if("kind = ?v", kind);
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |item: &Item| item.id),
    )
}

pub fn find_visible(db: &Db, viewer: &Actor, id: AttentionId) -> Result<Option<Item>> {
    let filter = visible_to(viewer).and_with("id = ?v", id);
    db.find(filter.clause(), &filter.params())
}

/// Whether an item is in a person's inbox. Both must belong to the same organization.
pub fn is_visible(db: &Db, person: ActorId, item: AttentionId) -> Result<bool> {
    let visible = visibility::inbox_item_visible();
    let sql = format!("SELECT EXISTS (SELECT 1 FROM attention WHERE id = ?2 AND {visible})");
    db.value(&sql, &[&person, &item])
}
