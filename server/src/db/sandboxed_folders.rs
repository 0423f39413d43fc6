//! The folders whose content may run only in a sandbox. A folder is known by its name, which is the
//! same on every worker, and keeps its mark for good.

use crate::Result;
use crate::store::{Db, Tx};

pub fn mark(tx: &Tx, folder: &str) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO sandboxed_folders (folder) VALUES (?)";
    tx.execute(sql, &[&folder])?;
    Ok(())
}

pub fn is_marked(db: &Db, folder: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM sandboxed_folders WHERE folder = ?)";
    db.value(sql, &[&folder])
}

pub fn is_any_marked(db: &Db) -> Result<bool> {
    db.value("SELECT EXISTS (SELECT 1 FROM sandboxed_folders)", &[])
}
