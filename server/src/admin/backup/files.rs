//! Reading a database file without the store, and making a folder's entries durable.

use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::{Connection, OpenFlags};

pub(super) fn read_only(database: &Path) -> anyhow::Result<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.execute_batch("PRAGMA busy_timeout = 5000")?;
    Ok(connection)
}

pub(super) fn schema_of(database: &Connection) -> anyhow::Result<u32> {
    database.query_row("PRAGMA user_version", [], |row| row.get(0)).context("the database cannot be read")
}

/// `pragma` is one of SQLite's two checks.
pub(super) fn must_be_sound(database: &Connection, pragma: &str) -> anyhow::Result<()> {
    let verdict = database.query_row(&format!("PRAGMA {pragma}(1)"), [], |row| row.get::<_, String>(0));
    let verdict = verdict.unwrap_or_else(|error| error.to_string());
    ensure!(verdict == "ok", "the database is damaged: {verdict}");
    Ok(())
}

/// The hash and the size of each blob, and whether it is still wanted.
pub(super) fn blobs_of(database: &Connection) -> anyhow::Result<Vec<(String, u64, bool)>> {
    let mut query =
        database.prepare("SELECT sha256, size, unused_since IS NULL FROM blobs WHERE length(sha256) = 64")?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned(), row.get(2)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    std::fs::File::open(folder)?.sync_all()
}

/// Runs file work off the runtime's threads.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
