//! Direct access to a SQLite file, for backups, restores and checks. This bypasses the store, because the
//! file may belong to a running server or have another release's schema.

use std::io;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::error::is_database_damage;

const PAGES_PER_STEP: i32 = 1024;

pub struct DatabaseFile {
    connection: Connection,
}

/// A row of the `blobs` table.
pub struct BlobEntry {
    pub sha256: String,
    pub size: u64,
    pub in_use: bool,
}

/// How much of a database to check for damage.
#[derive(Clone, Copy)]
pub enum Check {
    /// The schema, and the table by which workers are recognized. This is fast at any size.
    Workers,
    /// The structure of every page.
    Pages,
    /// Also that each index matches its table.
    Everything,
}

impl DatabaseFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            connection: Connection::open(path)?,
        })
    }

    pub fn open_read_only(path: &Path) -> anyhow::Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.execute_batch("PRAGMA busy_timeout = 5000")?;
        Ok(Self { connection })
    }

    /// Opens the file in one read transaction. All reads then see the same moment, and a server's
    /// writes neither wait for a copy nor restart it.
    pub fn open_snapshot(path: &Path) -> anyhow::Result<Self> {
        let database = Self::open_read_only(path)?;
        database.connection.execute_batch("BEGIN")?;
        Ok(database)
    }

    pub fn schema_version(&self) -> anyhow::Result<u32> {
        self.connection
            .query_row("PRAGMA user_version", [], |row| row.get(0))
            .context("the database cannot be read")
    }

    pub fn size_bytes(&self) -> anyhow::Result<u64> {
        Ok(self.page_bytes()? * self.query_number("PRAGMA page_count")?)
    }

    pub fn blobs(&self) -> anyhow::Result<Vec<BlobEntry>> {
        let mut query = self.connection.prepare(
            "SELECT sha256, size, unused_since IS NULL FROM blobs WHERE length(sha256) = 64",
        )?;
        let rows = query.query_map([], |row| {
            Ok(BlobEntry {
                sha256: row.get(0)?,
                size: row.get::<_, i64>(1)?.cast_unsigned(),
                in_use: row.get(2)?,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Copies the database to `destination`, and checks the copy. `on_progress` receives the bytes
    /// copied in each step, and can stop the copy by returning an error.
    pub fn copy_to(
        self,
        destination: &Path,
        mut on_progress: impl FnMut(u64) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let step_bytes = PAGES_PER_STEP as u64 * self.page_bytes()?;
        let mut copy = Connection::open(destination)?;
        copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        let backup = Backup::new(&self.connection, &mut copy)?;
        loop {
            match backup.step(PAGES_PER_STEP)? {
                StepResult::Done => break,
                StepResult::More => on_progress(step_bytes)?,
                _ => bail!("the database is locked"),
            }
        }
        drop(backup);
        // The server cannot checkpoint its write-ahead log while this reader is open.
        drop(self);
        drop(copy);
        Self::open(destination)?.run_check("quick_check")
    }

    /// Runs SQLite's full integrity check and its foreign key check.
    pub fn check_integrity(&self) -> anyhow::Result<()> {
        self.run_check("integrity_check")?;
        let has_violations = self
            .connection
            .prepare("PRAGMA foreign_key_check")?
            .exists([])?;
        ensure!(!has_violations, "the database has broken foreign keys");
        Ok(())
    }

    /// Returns the first damage that a check finds. An error means that it could not check.
    pub fn find_damage(&self, check: Check) -> anyhow::Result<Option<String>> {
        let sql = match check {
            Check::Workers => {
                "SELECT integrity_check FROM sqlite_schema, pragma_integrity_check(name)
                 WHERE name = 'workers'"
            }
            Check::Pages => "PRAGMA quick_check(1)",
            Check::Everything => "PRAGMA integrity_check(1)",
        };
        let report = self
            .connection
            .query_row(sql, [], |row| row.get::<_, String>(0));
        match report.optional() {
            Ok(report) => Ok(report
                .filter(|report| report != "ok")
                .and_then(|report| report.lines().last().map(str::to_owned))),
            Err(error) if is_database_damage(&error) => Ok(Some(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the database has an organization. Every one has after its server's first start.
    pub fn has_organization(&self) -> anyhow::Result<bool> {
        Ok(self.schema_version()? > 0 && self.query_number("SELECT count(*) FROM orgs")? > 0)
    }

    pub fn close(self) -> anyhow::Result<()> {
        Ok(self.connection.close().map_err(|(_, error)| error)?)
    }

    fn run_check(&self, pragma: &str) -> anyhow::Result<()> {
        let result = self
            .connection
            .query_row(&format!("PRAGMA {pragma}(1)"), [], |row| {
                row.get::<_, String>(0)
            });
        let report = result.unwrap_or_else(|error| error.to_string());
        ensure!(report == "ok", "the database is damaged: {report}");
        Ok(())
    }

    fn page_bytes(&self) -> anyhow::Result<u64> {
        self.query_number("PRAGMA page_size")
    }

    fn query_number(&self, sql: &str) -> anyhow::Result<u64> {
        let number: u32 = self.connection.query_row(sql, [], |row| row.get(0))?;
        Ok(number.into())
    }
}
