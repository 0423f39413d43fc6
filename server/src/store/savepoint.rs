//! A SQLite savepoint that rolls back unless it is released, also when a panic unwinds through it.

use super::Db;
use crate::Result;

/// All savepoints share one name, so their statements are prepared once. That is safe because each
/// is closed before the one around it, and SQLite resolves a name to the innermost savepoint.
pub(super) struct Savepoint<'a> {
    db: &'a Db,
    released: bool,
}

impl<'a> Savepoint<'a> {
    pub fn begin(db: &'a Db) -> Result<Self> {
        db.control("SAVEPOINT nested")?;
        Ok(Self {
            db,
            released: false,
        })
    }

    /// Keeps the changes, as part of the enclosing transaction.
    pub fn release(mut self) -> Result<()> {
        self.db.control("RELEASE nested")?;
        self.released = true;
        Ok(())
    }

    fn roll_back(&self) -> Result<()> {
        self.db.control("ROLLBACK TO nested")?;
        self.db.control("RELEASE nested")?;
        Ok(())
    }
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        // Some errors, such as a full disk, have already rolled the whole transaction back.
        if self.released || self.db.connection.is_autocommit() {
            return;
        }
        if let Err(error) = self.roll_back() {
            // The changes must not be committed. The writer notices that the transaction is gone,
            // and fails every command in it.
            tracing::error!("cannot roll back a savepoint: {error:#}");
            let _ = self.db.control("ROLLBACK");
        }
    }
}
