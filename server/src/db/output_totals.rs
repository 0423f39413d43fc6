//! How much output is stored for each run and job.

use uuid::Uuid;

use crate::Result;
use crate::store::{Db, Tx};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct OutputTotal {
    pub bytes: u64,
    /// No more output is stored.
    pub is_cut: bool,
}

/// `id` is a run's or a job's.
pub fn get(db: &Db, id: Uuid) -> Result<OutputTotal> {
    let sql = "SELECT bytes, is_cut FROM output_totals WHERE id = ?";
    let total = db.row(sql, &[id.as_bytes()], |row| {
        Ok(OutputTotal {
            bytes: row.get::<_, i64>(0)?.cast_unsigned(),
            is_cut: row.get(1)?,
        })
    })?;
    Ok(total.unwrap_or_default())
}

pub fn set(tx: &Tx, id: Uuid, total: OutputTotal) -> Result<()> {
    tx.execute(
        "INSERT OR REPLACE INTO output_totals (id, bytes, is_cut) VALUES (?, ?, ?)",
        &[id.as_bytes(), &total.bytes.cast_signed(), &total.is_cut],
    )?;
    Ok(())
}

pub fn delete(tx: &Tx, id: Uuid) -> Result<()> {
    tx.execute("DELETE FROM output_totals WHERE id = ?", &[id.as_bytes()])?;
    Ok(())
}

/// The ids of the unfinished runs and jobs that have stored at least `min_bytes`, the largest first.
pub fn list_unfinished(db: &Db, min_bytes: u64) -> Result<Vec<Uuid>> {
    let ids = db.values::<[u8; 16]>(
        "SELECT id FROM output_totals WHERE bytes >= ?
         AND id IN (SELECT id FROM runs WHERE state != 'ended' UNION ALL SELECT id FROM jobs)
         ORDER BY bytes DESC",
        &[&min_bytes.cast_signed()],
    )?;
    Ok(ids.into_iter().map(Uuid::from_bytes).collect())
}
