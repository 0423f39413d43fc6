//! What the server has seen of the wall clock: its last reading, and the time that it skipped.

pub mod deadlines;

use std::time::Duration;

use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

/// A longer time between two readings is a gap: the server was down or asleep, or the clock jumped.
pub const MAX_READING_INTERVAL: Duration = Duration::from_mins(5);
/// A clock that the server has used for this long is taken to be right.
const UPTIME_BEFORE_GAP_COUNTS: Duration = Duration::from_hours(7 * 24);

record! {
    Clock in "clock" {
        id: i64,
        read_at: Time,
        highest_at: Time,
        uptime_millis: i64,
    }
}

fn to_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// `None` before the first reading.
pub fn find(db: &Db) -> Result<Option<Clock>> {
    db.find("", &[])
}

/// Stores the transaction's time as the last reading, with the uptime since the previous one.
pub fn record_reading(tx: &Tx, uptime: Duration) -> Result<()> {
    tx.execute(
        "INSERT INTO clock (id, read_at, highest_at, uptime_millis) VALUES (1, ?1, ?1, 0)
         ON CONFLICT DO UPDATE SET read_at = ?1, highest_at = max(highest_at, ?1),
             uptime_millis = uptime_millis + ?2",
        &[&tx.now, &to_millis(uptime)],
    )?;
    tx.execute(
        "DELETE FROM clock_gaps WHERE counts_at_uptime <= (SELECT uptime_millis FROM clock)",
        &[],
    )?;
    Ok(())
}

pub fn set_highest(tx: &Tx, time: Time) -> Result<()> {
    tx.execute("UPDATE clock SET highest_at = ?", &[&time])?;
    Ok(())
}

pub fn record_gap(tx: &Tx, gap: Duration) -> Result<()> {
    tx.execute(
        "INSERT INTO clock_gaps (millis, counts_at_uptime) SELECT ?, uptime_millis + ? FROM clock",
        &[&to_millis(gap), &to_millis(UPTIME_BEFORE_GAP_COUNTS)],
    )?;
    Ok(())
}

/// The time against which to measure the age of data before deleting it. It leaves out the recent
/// gaps, any of which may be the error of a wrong clock.
pub fn retention_time(tx: &Tx) -> Result<Time> {
    let now = match find(tx)? {
        // The gap is not recorded yet.
        Some(clock) if tx.now.since(clock.read_at) > MAX_READING_INTERVAL => clock.read_at,
        _ => tx.now,
    };
    let skipped: i64 = tx.value("SELECT coalesce(sum(millis), 0) FROM clock_gaps", &[])?;
    Ok(now - Duration::from_millis(skipped.cast_unsigned()))
}
