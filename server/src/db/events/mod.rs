//! The event table, which is the outbox, and the epochs that make it safe to resume from a position.
//!
//! Each start of the server begins an epoch, and records where the previous one ended. So after a
//! restore from a backup, a client's position cannot be mistaken for a different event with the
//! same number.

pub mod consumer_cursors;

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, EpochId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Json, OutboxEvent, Scope, Topic, Tx, record};

record! {
    StoredEvent in "events" {
        id: i64,
        org: OrgId,
        at: Time,
        actor: Option<ActorId>,
        data: Json<Event>,
    }
}

/// Wakes the consumers, who read every organization's events.
pub const OUTBOX_TOPIC: Topic = Topic("outbox", uuid::Uuid::nil());

/// Wakes the readers of an organization's events.
pub fn org_topic(org: OrgId) -> Topic {
    Topic("events", org.0)
}

pub fn append(tx: &Tx, outgoing: &OutboxEvent) -> Result<()> {
    let (scope, scope_id) = match outgoing.scope {
        Scope::Org => ("org", None),
        Scope::Project(id) => ("project", Some(id.0.into_bytes())),
        Scope::Conversation(id) => ("conversation", Some(id.0.into_bytes())),
        Scope::Actor(id) => ("actor", Some(id.0.into_bytes())),
    };
    let sql = "INSERT INTO events (org, at, actor, type, scope, scope_id, data, project)
         VALUES (?, ?, ?, ?, ?, ?, ?, CASE ?5 WHEN 'project' THEN ?6
             WHEN 'conversation' THEN (SELECT project FROM conversations WHERE id = ?6) END)";
    tx.execute(
        sql,
        &[
            &outgoing.org,
            &tx.now,
            &outgoing.initiator.actor(),
            &outgoing.event.name(),
            &scope,
            &scope_id,
            &Json(&outgoing.event),
        ],
    )?;
    tx.wake(org_topic(outgoing.org));
    tx.wake(OUTBOX_TOPIC);
    Ok(())
}

/// Lists the events of all organizations after a position, oldest first.
pub fn list_after(db: &Db, position: i64, limit: u32) -> Result<Vec<StoredEvent>> {
    db.all("WHERE id > ? ORDER BY id LIMIT ?", &[&position, &limit])
}

/// Returns the id of the newest event, or 0 if there is none.
pub fn latest_position(db: &Db) -> Result<i64> {
    db.value("SELECT coalesce(max(id), 0) FROM events", &[])
}

pub fn begin_epoch(tx: &Tx) -> Result<()> {
    tx.execute(
        "UPDATE epochs SET last_event = ? WHERE last_event IS NULL",
        &[&latest_position(tx)?],
    )?;
    tx.execute("INSERT INTO epochs (id) VALUES (?)", &[&EpochId::new()])?;
    Ok(())
}

pub fn current_epoch(db: &Db) -> Result<EpochId> {
    db.value("SELECT id FROM epochs ORDER BY rowid DESC", &[])
}

pub fn format_cursor(epoch: EpochId, position: i64) -> String {
    format!("{}-{position}", epoch.0.simple())
}

fn parse_cursor(cursor: &str) -> Option<(EpochId, i64)> {
    let (epoch, position) = cursor.rsplit_once('-')?;
    Some((epoch.parse().ok()?, position.parse().ok()?))
}

/// Returns the position that a cursor names, if every event after it is still stored.
pub fn resolve_cursor(db: &Db, cursor: &str) -> Result<Option<i64>> {
    let Some((epoch, position)) = parse_cursor(cursor) else {
        return Ok(None);
    };
    let sql = "SELECT last_event FROM epochs WHERE id = ?";
    let epoch_end = match db.maybe_value::<Option<i64>>(sql, &[&epoch])? {
        Some(Some(last_event)) => last_event,
        Some(None) => latest_position(db)?,
        None => return Ok(None),
    };
    let oldest: i64 = db.value("SELECT coalesce(min(id), 1) FROM events", &[])?;
    Ok((oldest - 1..=epoch_end)
        .contains(&position)
        .then_some(position))
}

/// Deletes old events, but none that a consumer has yet to handle.
pub fn prune(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    let sql = "SELECT count(*) FROM
         (SELECT 1 FROM events WHERE id <= (SELECT min(position) FROM cursors) LIMIT ?)";
    let consumed = tx.value(sql, &[&limit])?;
    tx.prune_oldest("events", before, consumed)
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_cursor_names_its_epoch_and_position(epoch in any::<u128>(), position in 0..i64::MAX) {
            let epoch = EpochId(uuid::Uuid::from_u128(epoch));
            prop_assert_eq!(parse_cursor(&format_cursor(epoch, position)), Some((epoch, position)));
        }

        #[test]
        fn any_other_text_names_no_position_or_a_real_one(
            text in "([0-9a-f]{32}|.{0,40})-{0,2}[-+0-9é]{0,21}"
        ) {
            if let Some((epoch, position)) = parse_cursor(&text) {
                prop_assert_eq!(parse_cursor(&format_cursor(epoch, position)), Some((epoch, position)));
            }
        }
    }
}
