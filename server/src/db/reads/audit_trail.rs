//! The audit trail: the events that record who did what, ordered by time.

use std::fmt::{self, Display, Formatter};
use std::num::ParseIntError;
use std::str::FromStr;

use belay_protocol::api::Order;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::limits::MAX_PAGE_BYTES;
use belay_protocol::time::Time;

use super::visibility;
use crate::Result;
use crate::db::events::StoredEvent;
use crate::db::identity::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage};
use crate::store::{Db, Filter};

/// Leaves out the events that only tell a client to reload. SQLite uses the trail's partial indexes
/// only if this text matches their condition exactly.
const AUDITED: &str =
    "type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed')";

const MAX_SCANNED_EVENTS: u32 = 10_000;

/// An event's sort key in the trail.
pub struct AuditPosition {
    at: i64,
    id: i64,
}

impl AuditPosition {
    fn from_event(event: &StoredEvent) -> Self {
        Self {
            at: event.at.millis(),
            id: event.id,
        }
    }
}

impl Display for AuditPosition {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.at, self.id)
    }
}

impl FromStr for AuditPosition {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (at, id) = text.split_once(' ').unwrap_or_default();
        Ok(Self {
            at: at.parse()?,
            id: id.parse()?,
        })
    }
}

pub struct AuditFilter {
    pub type_prefix: Option<String>,
    pub actor: Option<ActorId>,
    pub worker_name: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Lists the matching events that `viewer` can see, newest first.
pub fn list(
    db: &Db,
    viewer: &Actor,
    wanted: AuditFilter,
    page: &PageRequest<AuditPosition>,
) -> Result<RecordPage<StoredEvent>> {
    let names_worker = wanted.worker_name.is_some();
    let mut filter = Filter::with_first(viewer.id)
        .and_if("actor = ?v", wanted.actor)
        .and_if("at >= ?v", wanted.since)
        .and_if("at < ?v", wanted.until)
        .and_if("data ->> 'worker' = ?v", wanted.worker_name)
        .and(&visibility::event_visible())
        .and_with("org = ?v", viewer.org)
        .and(AUDITED);
    if let Some(last_seen) = &page.after {
        let at = filter.bind(last_seen.at);
        let id = filter.bind(last_seen.id);
        filter = filter.and(&format!("(at, id) < ({at}, {id})"));
    }

    // Choose an index. Actors and workers have their own. Otherwise search each project that the
    // viewer can see, once for each type if there is a prefix.
    let limit = page.limit + 1;
    let newest_first = ("at", Order::Desc);
    let mut from = "events";
    if let Some(prefix) = wanted.type_prefix
        && !prefix.is_empty()
    {
        let types = types_with_prefix(db, viewer.org, &prefix)?;
        if types.is_empty() {
            return Ok(RecordPage {
                records: Vec::new(),
                next_cursor: None,
            });
        }
        if names_worker {
            from = "events INDEXED BY audit_by_worker";
            filter = filter.and_any("type", types);
        } else if has_few_events(db, viewer.org, wanted.actor)? {
            from = "events INDEXED BY audit_by_actor";
            filter = filter.and_any("type", types);
        } else {
            let by_type = (
                "events INDEXED BY audit_by_type",
                &filter.each("type", &types)[..],
            );
            let projects = visibility::visible_projects(db, viewer)?;
            filter = filter.first_in(db, by_type, &projects, newest_first, limit)?;
        }
    } else if !names_worker && wanted.actor.is_none() {
        let projects = visibility::visible_projects(db, viewer)?;
        filter = filter.first_in(db, ("events", &[]), &projects, newest_first, limit)?;
    }

    let select = filter.select::<StoredEvent>(from, &[]);
    let sql = format!("{select} ORDER BY at DESC, id DESC LIMIT {limit}");
    Ok(page.page_of(
        db.all_within(&sql, &filter.params(), MAX_PAGE_BYTES)?,
        AuditPosition::from_event,
    ))
}

/// Whether there is an actor, and scanning all of its events is cheap.
fn has_few_events(db: &Db, org: OrgId, actor: Option<ActorId>) -> Result<bool> {
    let sql = format!(
        "SELECT ?2 IS NOT NULL AND NOT EXISTS (SELECT 1 FROM events INDEXED BY audit_by_actor
         WHERE org = ?1 AND actor = ?2 AND {AUDITED} LIMIT 1 OFFSET {MAX_SCANNED_EVENTS})"
    );
    db.value(&sql, &[&org, &actor])
}

/// Lists the stored event types that start with `prefix`, with one index seek for each.
fn types_with_prefix(db: &Db, org: OrgId, prefix: &str) -> Result<Vec<String>> {
    let first_type = |comparison: &str| {
        format!(
            "(SELECT type FROM events WHERE org = ?1 AND type {comparison} AND {AUDITED}
              ORDER BY type)"
        )
    };
    let sql = format!(
        "WITH RECURSIVE types (name) AS
             (SELECT {} UNION ALL SELECT {} FROM types WHERE instr(name, ?2) = 1)
         SELECT name FROM types WHERE instr(name, ?2) = 1",
        first_type(">= ?2"),
        first_type("> name")
    );
    db.values(&sql, &[&org, &prefix])
}
