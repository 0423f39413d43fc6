//! The results of the merge queue's checks, by tree: what need not be checked again, which checks
//! are flaky, and how long a check takes.

use belay_protocol::ids::{ProjectId, TaskId, WorkerId};
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

const KEPT_CHECKS: u32 = 200;
const KEPT_FLAKY_CHECKS: u32 = 20;
const LISTED_TREES: u32 = 50;
const TIMED_CHECKS: u32 = 10;

record! {
    MergeCheck in "merge_checks" {
        project: ProjectId,
        /// Identifies the commands and the isolation with which the tree was checked.
        fingerprint: String,
        tree: String,
        /// It failed, and the same check has also passed on the same tree.
        is_flaky: bool,
        /// The candidate's last task.
        task: TaskId,
        worker: WorkerId,
        at: Time,
        /// How long the candidate took.
        seconds: u32,
        command: String,
        /// `None` if it passed.
        output: Option<String>,
    }
}

/// Stores a result. Returns the tasks of the failed checks that it shows to be flaky.
pub fn insert(tx: &Tx, check: &MergeCheck) -> Result<Vec<TaskId>> {
    tx.insert(check)?;
    let flaky = tx.values(
        "UPDATE merge_checks INDEXED BY merge_checks_by_tree SET is_flaky = 1
         WHERE project = ?1 AND tree = ?2 AND fingerprint = ?3 AND output IS NOT NULL AND NOT is_flaky
         AND EXISTS (SELECT 1 FROM merge_checks INDEXED BY merge_checks_by_tree
             WHERE project = ?1 AND tree = ?2 AND fingerprint = ?3 AND output IS NULL)
         RETURNING task",
        &[&check.project, &check.tree, &check.fingerprint],
    )?;
    for (is_flaky, kept) in [(false, KEPT_CHECKS), (true, KEPT_FLAKY_CHECKS)] {
        tx.execute(
            "DELETE FROM merge_checks WHERE rowid IN (SELECT rowid FROM merge_checks
             WHERE project = ? AND is_flaky = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            &[&check.project, &is_flaky, &kept],
        )?;
    }
    Ok(flaky)
}

pub fn list_passed_trees(db: &Db, project: ProjectId, fingerprint: &str) -> Result<Vec<String>> {
    db.values(
        "SELECT tree FROM merge_checks WHERE project = ? AND is_flaky = 0 AND fingerprint = ?
         AND output IS NULL ORDER BY rowid DESC LIMIT ?",
        &[&project, &fingerprint, &LISTED_TREES],
    )
}

/// Newest first.
pub fn list_flaky(db: &Db, project: ProjectId) -> Result<Vec<MergeCheck>> {
    db.all(
        "WHERE project = ? AND is_flaky = 1 ORDER BY rowid DESC",
        &[&project],
    )
}

pub fn has_flaked(db: &Db, project: ProjectId, fingerprint: &str) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM merge_checks WHERE project = ? AND is_flaky = 1 AND fingerprint = ?)",
        &[&project, &fingerprint],
    )
}

/// The mean time of the latest candidates that passed.
pub fn typical_seconds(db: &Db, project: ProjectId) -> Result<Option<u32>> {
    db.value(
        "SELECT CAST(round(avg(seconds)) AS INTEGER) FROM (SELECT seconds FROM merge_checks
         WHERE project = ? AND is_flaky = 0 AND output IS NULL ORDER BY rowid DESC LIMIT ?)",
        &[&project, &TIMED_CHECKS],
    )
}
