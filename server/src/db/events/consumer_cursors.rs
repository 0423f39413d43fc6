//! How far each consumer of the outbox has read, and its retry state after an error.

use std::time::Duration;

use belay_protocol::time::Time;

use crate::Result;
use crate::backoff::doubled;
use crate::db::events;
use crate::store::{Db, Tx, record};

const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

record! {
    ConsumerCursor in "cursors" {
        id: String,
        /// The last event that the consumer has handled.
        position: i64,
        failures: u32,
        retry_at: Option<Time>,
        error: Option<String>,
    }
}

/// A consumer that is new to this database begins with the oldest event that is kept.
pub fn create_if_missing(tx: &Tx, consumer: &str) -> Result<()> {
    tx.execute(
        "INSERT OR IGNORE INTO cursors (id, position, failures) VALUES (?, 0, 0)",
        &[&consumer],
    )?;
    Ok(())
}

pub fn list(db: &Db) -> Result<Vec<ConsumerCursor>> {
    db.all("ORDER BY id", &[])
}

/// Moves the cursor, and clears any error.
pub fn advance(tx: &Tx, consumer: &str, position: i64) -> Result<()> {
    let sql =
        "UPDATE cursors SET position = ?, failures = 0, retry_at = NULL, error = NULL WHERE id = ?";
    tx.execute(sql, &[&position, &consumer])?;
    Ok(())
}

pub fn back_off(tx: &Tx, consumer: &str, error: &str) -> Result<()> {
    let failures = tx.get::<ConsumerCursor>(consumer)?.failures;
    let retry_at = tx.now + doubled(INITIAL_BACKOFF, failures, MAX_BACKOFF);
    let sql = "UPDATE cursors SET failures = failures + 1, retry_at = ?, error = ? WHERE id = ?";
    tx.execute(sql, &[&retry_at, &error, &consumer])?;
    Ok(())
}

impl ConsumerCursor {
    /// The number of events that the consumer has not handled yet.
    pub fn lag(&self, db: &Db) -> Result<i64> {
        Ok(events::latest_position(db)? - self.position)
    }

    /// The time of the oldest event that the consumer has not handled yet.
    pub fn behind_since(&self, db: &Db) -> Result<Option<Time>> {
        db.maybe_value(
            "SELECT at FROM events WHERE id > ? ORDER BY id",
            &[&self.position],
        )
    }
}
