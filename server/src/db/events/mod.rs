//! The event table, which is the outbox, and the epochs that make a position in it safe to resume from.
//!
//! Each start of the server is an epoch, and records where the one before it ended. After a restore from a backup,
//! a position that a client holds therefore cannot be taken for a different event with the same number.

pub mod audit;
pub mod consumer_cursors;

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, EpochId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Json, OutboxEvent, Scope, Topic, Tx, record};

record! {
    Stored in "events" {
        id: i64,
        org: OrgId,
        at: Time,
        actor: Option<ActorId>,
        data: Json<Event>,
    }
}

/// Wakes the consumers, who read every organization's events.
pub const OUTBOX: Topic = Topic("outbox", uuid::Uuid::nil());

/// Wakes the readers of an organization's events.
pub fn topic(org: OrgId) -> Topic {
    Topic("events", org.0)
}

pub fn append(tx: &Tx, outgoing: &OutboxEvent) -> Result<()> {
    let (scope, scope_id) = match outgoing.scope {
        Scope::Org => ("org", None),
        Scope::Project(id) => ("project", Some(id.0.into_bytes())),
        Scope::Conversation(id) => ("conversation", Some(id.0.into_bytes())),
        Scope::Actor(id) => ("actor", Some(id.0.into_bytes())),
    };
    tx.execute(
        "INSERT INTO events (org, at, actor, type, scope, scope_id, data, project) VALUES (?, ?, ?, ?, ?, ?, ?,
         CASE ?5 WHEN 'project' THEN ?6 WHEN 'conversation' THEN (SELECT project FROM conversations WHERE id = ?6) END)",
        &[&outgoing.org, &tx.now, &outgoing.initiator.actor(), &outgoing.event.name(), &scope, &scope_id, &Json(&outgoing.event)],
    )?;
    tx.wake(topic(outgoing.org));
    tx.wake(OUTBOX);
    Ok(())
}

pub fn newest(db: &Db) -> Result<i64> {
    db.value("SELECT coalesce(max(id), 0) FROM events", &[])
}

pub fn begin_epoch(tx: &Tx) -> Result<()> {
    tx.execute("UPDATE epochs SET last_event = ? WHERE last_event IS NULL", &[&newest(tx)?])?;
    tx.execute("INSERT INTO epochs (id) VALUES (?)", &[&EpochId::random()]).map(drop)
}

pub fn epoch(db: &Db) -> Result<EpochId> {
    db.value("SELECT id FROM epochs ORDER BY rowid DESC", &[])
}

pub fn cursor(epoch: EpochId, position: i64) -> String {
    format!("{}-{position}", epoch.0.simple())
}

fn parse(cursor: &str) -> Option<(EpochId, i64)> {
    cursor.rsplit_once('-').and_then(|(epoch, position)| epoch.parse().ok().zip(position.parse().ok()))
}

/// The position that a cursor names, if every event after it is still here.
pub fn resume_from(db: &Db, cursor: &str) -> Result<Option<i64>> {
    let Some((epoch, position)) = parse(cursor) else { return Ok(None) };
    let Some(end) = db.maybe_value::<Option<i64>>("SELECT last_event FROM epochs WHERE id = ?", &[&epoch])? else {
        return Ok(None);
    };
    let oldest: i64 = db.value("SELECT coalesce(min(id), 1) FROM events", &[])?;
    let end = end.map_or_else(|| newest(db), Ok)?;
    Ok((oldest - 1..=end).contains(&position).then_some(position))
}

/// An event stays, whatever its age, until every consumer has dealt with it.
pub fn prune(tx: &Tx, before: Time, step: u32) -> Result<usize> {
    let sql = "SELECT count(*) FROM (SELECT 1 FROM events WHERE id <= (SELECT min(position) FROM cursors) LIMIT ?)";
    tx.prune_oldest("events", before, tx.value(sql, &[&step])?)
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_cursor_names_its_epoch_and_position(epoch in any::<u128>(), position in 0..i64::MAX) {
            let epoch = EpochId(uuid::Uuid::from_u128(epoch));
            prop_assert_eq!(parse(&cursor(epoch, position)), Some((epoch, position)));
        }

        #[test]
        fn any_other_text_names_no_position_or_a_real_one(text in "([0-9a-f]{32}|.{0,40})-{0,2}[-+0-9é]{0,21}") {
            if let Some((epoch, position)) = parse(&text) {
                prop_assert_eq!(parse(&cursor(epoch, position)), Some((epoch, position)));
            }
        }
    }
}
