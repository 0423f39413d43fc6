//! The cursor of each worker journal: the position up to which its events have been applied.

use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::store::{Db, Tx};

/// A journal's cursor, which is 0 if nothing has been stored yet.
pub fn get_cursor(db: &Db, worker: WorkerId, journal: &str) -> Result<u64> {
    let sql = "SELECT through FROM journals WHERE worker = ? AND journal = ?";
    Ok(db
        .maybe_value::<i64>(sql, &[&worker, &journal])?
        .map_or(0, i64::cast_unsigned))
}

pub fn set_cursor(tx: &Tx, worker: WorkerId, journal: &str, through: u64) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO journals (worker, journal, through) VALUES (?, ?, ?)";
    tx.execute(sql, &[&worker, &journal, &through.cast_signed()])?;
    Ok(())
}
