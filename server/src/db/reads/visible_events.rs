//! The stored events that an actor can see, for the event stream.

use super::visibility;
use crate::Result;
use crate::db::events::StoredEvent;
use crate::db::identity::actors::Actor;
use crate::store::Db;

/// Lists the events with a position greater than `after` and at most `through`, oldest first.
pub fn list_between(db: &Db, viewer: &Actor, after: i64, through: i64) -> Result<Vec<StoredEvent>> {
    let visible = visibility::event_visible();
    let clause = format!("WHERE id > ?2 AND id <= ?3 AND org = ?4 AND {visible} ORDER BY id");
    db.all(&clause, &[&viewer.id, &after, &through, &viewer.org])
}
