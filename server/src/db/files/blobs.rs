//! The records of blobs: which exist, which worker sent each, and whether it is still referenced.

use std::collections::BTreeSet;
use std::time::Duration;

use belay_protocol::ids::WorkerId;
use belay_protocol::time::Time;

use crate::Result;
use crate::blob_store::{Blobs, StagedBlob, TempFile};
use crate::store::{Db, Json, Tx};

/// The indexed columns that refer to blobs. Garbage collection deletes any other blob.
const REFERENCES: &[(&str, &str)] = &[
    // Table, column.
    ("activity", "blob"),
    ("files", "sha256"),
    ("revisions", "diff"),
    ("task_changes", "diff"),
];

/// Moves a staged blob into the store. This runs on the writer, so it cannot race with the deletion
/// of the same blob.
pub fn insert(tx: &Tx, blobs: &Blobs, staged: &StagedBlob) -> Result<()> {
    blobs.insert(staged)?;
    tx.execute(
        "INSERT INTO blobs (sha256, size) VALUES (?1, ?2)
         ON CONFLICT DO UPDATE SET size = ?2, unused_since = NULL",
        &[&staged.sha256, &staged.size.cast_signed()],
    )?;
    Ok(())
}

/// SQL that holds if something refers to a row of `blobs`.
pub fn in_use() -> String {
    let is_referenced_by = |(table, column): &(&str, &str)| {
        format!("EXISTS (SELECT 1 FROM {table} r WHERE r.{column} = blobs.sha256)")
    };
    REFERENCES
        .iter()
        .map(is_referenced_by)
        .collect::<Vec<_>>()
        .join(" OR ")
}

/// Lists the blobs of a shard that are unused, are marked as unused, or have a file but no row
/// because of a crash.
pub fn list_gc_candidates(db: &Db, blobs: &Blobs, shard: &str) -> Result<Vec<String>> {
    let mut candidates: BTreeSet<String> = blobs.list_shard(shard)?.into_iter().collect();
    let in_shard = "SELECT sha256 FROM blobs WHERE sha256 > ?1 AND sha256 < ?1 || 'g'";
    candidates.extend(db.values::<String>(in_shard, &[&shard])?);

    let used = format!("{in_shard} AND unused_since IS NULL AND ({})", in_use());
    for sha256 in db.values::<String>(&used, &[&shard])? {
        candidates.remove(&sha256);
    }
    Ok(candidates.into_iter().collect())
}

/// Marks a blob as used or unused, and removes it from the store if it has been unused for `grace`.
///
/// This runs on the writer, so it cannot race with [`keep`]. Deleting a large file is slow, so the
/// removed file is returned for the caller to drop elsewhere.
pub fn mark_or_remove(
    tx: &Tx,
    blobs: &Blobs,
    sha256: &str,
    grace: Duration,
) -> Result<Option<TempFile>> {
    tx.execute(
        "INSERT OR IGNORE INTO blobs (sha256, size) VALUES (?, 0)",
        &[&sha256],
    )?;
    let mark = format!(
        "UPDATE blobs SET unused_since = iif({}, NULL, coalesce(unused_since, ?))
         WHERE sha256 = ? RETURNING unused_since",
        in_use()
    );
    let unused_since: Option<Time> = tx.value(&mark, &[&tx.now, &sha256])?;
    if unused_since.is_none_or(|since| since + grace > tx.now) {
        return Ok(None);
    }
    tx.execute("DELETE FROM blobs WHERE sha256 = ?", &[&sha256])?;
    if blobs.bucket().is_some() {
        tx.execute(
            "INSERT OR IGNORE INTO bucket_deletions (sha256) VALUES (?)",
            &[&sha256],
        )?;
    }
    blobs.remove(sha256).map(Some)
}

/// Those of `hashes` that are stored, and that nothing refers to.
pub fn filter_unused(db: &Db, hashes: Vec<String>) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT sha256 FROM blobs WHERE sha256 IN (SELECT value FROM json_each(?)) AND NOT ({})",
        in_use()
    );
    db.values(&sql, &[&Json(hashes)])
}

pub fn is_used(db: &Db, sha256: &str) -> Result<bool> {
    let sql = format!(
        "SELECT EXISTS (SELECT 1 FROM blobs WHERE sha256 = ? AND ({}))",
        in_use()
    );
    db.value(&sql, &[&sha256])
}

pub fn exists(db: &Db, sha256: &str) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM blobs WHERE sha256 = ?)",
        &[&sha256],
    )
}

pub fn list_bucket_deletions(db: &Db) -> Result<Vec<String>> {
    db.values("SELECT sha256 FROM bucket_deletions", &[])
}

pub fn mark_deleted_from_bucket(tx: &Tx, sha256: &str) -> Result<()> {
    tx.execute("DELETE FROM bucket_deletions WHERE sha256 = ?", &[&sha256])?;
    Ok(())
}

pub fn mark_sent_by(tx: &Tx, worker: WorkerId, sha256: &str) -> Result<()> {
    tx.execute(
        "INSERT OR IGNORE INTO worker_blobs (sha256, worker) VALUES (?, ?)",
        &[&sha256, &worker],
    )?;
    Ok(())
}

pub fn was_sent_by(db: &Db, worker: WorkerId, sha256: &str) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM worker_blobs WHERE sha256 = ? AND worker = ?)",
        &[&sha256, &worker],
    )
}
