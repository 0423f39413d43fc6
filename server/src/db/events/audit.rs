//! The audit trail: the events that say who did what, by time.

use std::fmt::{self, Display, Formatter};
use std::num::ParseIntError;
use std::str::FromStr;

use belay_protocol::api::Order;
use belay_protocol::ids::{OrgId, ProjectId};
use belay_protocol::limits::PAGE_BYTES;

use super::Stored;
use crate::Result;
use crate::store::{Db, Filter};

/// The others only tell a page to read again. The trail's indexes have this condition, in the same words.
const AUDITED: &str = "type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed')";

/// Where an event stands in the trail.
pub struct Place {
    at: i64,
    id: i64,
}

impl Place {
    pub fn of(event: &Stored) -> Self {
        Self { at: event.at.millis(), id: event.id }
    }
}

impl Display for Place {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "{} {}", self.at, self.id)
    }
}

impl FromStr for Place {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (at, id) = text.split_once(' ').unwrap_or_default();
        Ok(Self { at: at.parse()?, id: id.parse()? })
    }
}

/// Where to look, which decides the index.
pub enum Among<'a> {
    TypesThatBegin(&'a str),
    /// These, and the events of no project.
    Projects(Vec<ProjectId>),
    /// For a filter that names an actor or a worker, each of which has an index.
    All,
}

/// The newest events from before a place that pass the filter. Also says whether their size cut that short.
pub fn newest(
    db: &Db,
    org: OrgId,
    filter: Filter,
    among: Among,
    before: Option<&Place>,
    count: usize,
) -> Result<(Vec<Stored>, bool)> {
    let mut filter = filter.and_with("org = ?v", org).and(AUDITED);
    if let Some(before) = before {
        let (at, id) = (filter.bind(before.at), filter.bind(before.id));
        filter = filter.and(&format!("(at, id) < ({at}, {id})"));
    }
    let mut types = Vec::new();
    match among {
        Among::TypesThatBegin(beginning) => {
            types = filter.each("type", &types_that_begin(db, org, beginning)?);
            if types.is_empty() {
                return Ok((Vec::new(), false));
            }
        }
        Among::Projects(projects) => filter = filter.first_in::<Stored>(db, &projects, ("at", Order::Desc), count)?,
        Among::All => {}
    }
    let rows = filter.select::<Stored>("events", &types);
    db.some(&format!("{rows} ORDER BY at DESC, id DESC LIMIT {count}"), &filter.params(), PAGE_BYTES)
}

/// One step in the index for each.
fn types_that_begin(db: &Db, org: OrgId, beginning: &str) -> Result<Vec<String>> {
    let first =
        |how: &str| format!("(SELECT type FROM events WHERE org = ?1 AND type {how} AND {AUDITED} ORDER BY type)");
    let sql = format!(
        "WITH RECURSIVE types (name) AS (SELECT {} UNION ALL SELECT {} FROM types WHERE instr(name, ?2) = 1)
         SELECT name FROM types WHERE instr(name, ?2) = 1",
        first(">= ?2"),
        first("> name")
    );
    db.values(&sql, &[&org, &beginning])
}
