//! The record of which blobs there are, who sent them, and whether anything still refers to them.

use std::time::Duration;

use belay_protocol::ids::WorkerId;
use belay_protocol::time::Time;

use crate::Result;
use crate::blob_store::{Arrived, Blobs, Scratch};
use crate::store::{Db, Tx};

/// The indexed columns that name blobs. A blob that none of them names is collected.
const REFERENCES: &[(&str, &str)] = &[
    // Table, column.
    ("activity", "blob"),
    ("files", "sha256"),
    ("task_changes", "diff"),
];

/// Moves bytes into the store. This runs on the writer, so that it cannot cross the deletion of the same bytes.
pub fn keep(tx: &Tx, blobs: &Blobs, arrived: &Arrived) -> Result<()> {
    blobs.shelve(arrived)?;
    tx.execute(
        "INSERT INTO blobs (sha256, size) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET size = ?2, unused_since = NULL",
        &[&arrived.sha256, &arrived.size.cast_signed()],
    )
    .map(drop)
}

/// SQL that holds if something refers to a row of `blobs`.
pub fn in_use() -> String {
    let names =
        |(table, column): &(&str, &str)| format!("EXISTS (SELECT 1 FROM {table} r WHERE r.{column} = blobs.sha256)");
    REFERENCES.iter().map(names).collect::<Vec<_>>().join(" OR ")
}

/// The blobs of a shelf that are unused, are marked so, or have no row because a crash came before it.
pub fn to_review(db: &Db, blobs: &Blobs, shelf: &str) -> Result<Vec<String>> {
    let names = blobs.on_shelf(shelf)?;
    let on_shelf = "SELECT sha256 FROM blobs WHERE sha256 > ?1 AND sha256 < ?1 || 'g'";
    let mut names: std::collections::BTreeSet<_> = names.into_iter().chain(db.values(on_shelf, &[&shelf])?).collect();
    for settled in db.values::<String>(&format!("{on_shelf} AND unused_since IS NULL AND ({})", in_use()), &[&shelf])? {
        names.remove(&settled);
    }
    Ok(names.into_iter().collect())
}

/// Marks a blob as used or unused. One whose grace is over is moved out of the store, here on the writer so that
/// this cannot cross [`keep`], and returned, because deleting a large file is slow.
pub fn review(tx: &Tx, blobs: &Blobs, sha256: &str, grace: Duration) -> Result<Option<Scratch>> {
    tx.execute("INSERT OR IGNORE INTO blobs (sha256, size) VALUES (?, 0)", &[&sha256])?;
    let mark = format!(
        "UPDATE blobs SET unused_since = iif({}, NULL, coalesce(unused_since, ?)) WHERE sha256 = ? RETURNING unused_since",
        in_use()
    );
    if tx.value::<Option<Time>>(&mark, &[&tx.now, &sha256])?.is_none_or(|since| since + grace > tx.now) {
        return Ok(None);
    }
    tx.execute("DELETE FROM blobs WHERE sha256 = ?", &[&sha256])?;
    if blobs.bucket().is_some() {
        tx.execute("INSERT OR IGNORE INTO bucket_deletions (sha256) VALUES (?)", &[&sha256])?;
    }
    blobs.unshelve(sha256).map(Some)
}

pub fn is_known(db: &Db, sha256: &str) -> Result<bool> {
    db.value("SELECT EXISTS (SELECT 1 FROM blobs WHERE sha256 = ?)", &[&sha256])
}

pub fn to_delete_from_bucket(db: &Db) -> Result<Vec<String>> {
    db.values("SELECT sha256 FROM bucket_deletions", &[])
}

pub fn mark_deleted_from_bucket(tx: &Tx, sha256: &str) -> Result<()> {
    tx.execute("DELETE FROM bucket_deletions WHERE sha256 = ?", &[&sha256]).map(drop)
}

pub fn mark_sent_by(tx: &Tx, worker: WorkerId, sha256: &str) -> Result<()> {
    tx.execute("INSERT OR IGNORE INTO worker_blobs (sha256, worker) VALUES (?, ?)", &[&sha256, &worker]).map(drop)
}

pub fn was_sent_by(db: &Db, worker: WorkerId, sha256: &str) -> Result<bool> {
    db.value("SELECT EXISTS (SELECT 1 FROM worker_blobs WHERE sha256 = ? AND worker = ?)", &[&sha256, &worker])
}
