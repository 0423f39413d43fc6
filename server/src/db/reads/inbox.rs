//! The inbox items that a person can see.

use belay_protocol::api::{InboxItemKind, Order};
use belay_protocol::ids::{ActorId, InboxItemId};

use super::visibility;
use crate::Result;
use crate::db::identity::actors::Actor;
use crate::db::inbox::InboxItem;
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
    kind: Option<InboxItemKind>,
    page: &PageRequest<InboxItemId>,
) -> Result<RecordPage<InboxItem>> {
    let filter = visible_to(viewer).and_if("kind = ?v", kind);
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |item: &InboxItem| item.id),
    )
}

pub fn find_visible(db: &Db, viewer: &Actor, id: InboxItemId) -> Result<Option<InboxItem>> {
    let filter = visible_to(viewer).and_with("id = ?v", id);
    db.find(filter.clause(), &filter.params())
}

/// Whether an item is in a person's inbox. Both must belong to the same organization.
pub fn is_visible(db: &Db, person: ActorId, item: InboxItemId) -> Result<bool> {
    let visible = visibility::inbox_item_visible();
    let sql = format!("SELECT EXISTS (SELECT 1 FROM attention WHERE id = ?2 AND {visible})");
    db.value(&sql, &[&person, &item])
}
