//! How far each consumer of the outbox has read, and how it is faring.

use std::time::Duration;

use belay_protocol::time::Time;

use crate::Result;
use crate::backoff::doubled;
use crate::db::events;
use crate::store::{Db, Tx, record};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

record! {
    Cursor in "cursors" {
        id: String,
        /// The last event that the consumer has dealt with.
        position: i64,
        failures: u32,
        retry_at: Option<Time>,
        error: Option<String>,
    }
}

/// A consumer that is new to this database begins with the oldest event that is kept.
pub fn open(tx: &Tx, consumer: &str) -> Result<()> {
    tx.execute("INSERT OR IGNORE INTO cursors (id, position, failures) VALUES (?, 0, 0)", &[&consumer]).map(drop)
}

pub fn advance(tx: &Tx, consumer: &str, position: i64) -> Result<()> {
    let sql = "UPDATE cursors SET position = ?, failures = 0, retry_at = NULL, error = NULL WHERE id = ?";
    tx.execute(sql, &[&position, &consumer]).map(drop)
}

pub fn back_off(tx: &Tx, consumer: &str, error: &str) -> Result<()> {
    let failures = tx.get::<Cursor>(consumer)?.failures;
    let retry_at = tx.now + doubled(FIRST_PAUSE, failures, LONGEST_PAUSE);
    let sql = "UPDATE cursors SET failures = failures + 1, retry_at = ?, error = ? WHERE id = ?";
    tx.execute(sql, &[&retry_at, &error, &consumer]).map(drop)
}

impl Cursor {
    /// How many events wait for it.
    pub fn lag(&self, db: &Db) -> Result<i64> {
        Ok(events::newest(db)? - self.position)
    }

    /// When the oldest of them happened.
    pub fn behind_since(&self, db: &Db) -> Result<Option<Time>> {
        db.maybe_value("SELECT at FROM events WHERE id > ? ORDER BY id", &[&self.position])
    }
}
