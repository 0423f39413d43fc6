//! How far each of a worker's journals is stored.

use belay_protocol::ids::WorkerId;

use crate::Result;
use crate::store::{Db, Tx};

pub fn stored_through(db: &Db, worker: WorkerId, journal: &str) -> Result<u64> {
    let sql = "SELECT through FROM journals WHERE worker = ? AND journal = ?";
    Ok(db.maybe_value::<i64>(sql, &[&worker, &journal])?.map_or(0, i64::cast_unsigned))
}

pub fn advance(tx: &Tx, worker: WorkerId, journal: &str, through: u64) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO journals (worker, journal, through) VALUES (?, ?, ?)";
    tx.execute(sql, &[&worker, &journal, &through.cast_signed()]).map(drop)
}
