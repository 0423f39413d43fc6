//! Revisions: one record for each submission of a task's work. A revision never changes.

use belay_protocol::api::{DiffSize, Order, SubmitStep};
use belay_protocol::ids::{ActorId, ProjectId, TaskId};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter, Json, Tx, record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevisionKey {
    pub task: TaskId,
    pub number: u32,
}

record! {
    Revision in "revisions" {
        task: TaskId,
        number: u32,
        agent: ActorId,
        head: String,
        branch: Option<String>,
        base: Option<String>,
        /// The newest commits in `head` that belong to the base branch and not to any task. Empty
        /// if the worker lacks the capability `revisions`.
        base_commits: Json<Vec<String>>,
        builds_on: Json<Vec<RevisionKey>>,
        /// `None` for a revision that was published.
        failed_step: Option<SubmitStep>,
        /// The check that ran, if any.
        check_command: Option<String>,
        /// The hash of the blob that holds the diff.
        diff: Option<String>,
        diff_size: Option<Json<DiffSize>>,
        created_at: Time,
        /// Whether `head` contains the task's previous published revision.
        extends_previous: bool,
        /// The patterns that the changed files were compared with.
        protected_paths: Json<Vec<String>>,
        protected_files: Json<Vec<String>>,
        notes: Json<Vec<String>>,
        reason: Option<String>,
    }
}

impl Revision {
    pub fn key(&self) -> RevisionKey {
        RevisionKey {
            task: self.task,
            number: self.number,
        }
    }

    /// Whether it changes any file, apart from what it builds on.
    pub fn has_own_changes(&self) -> bool {
        self.diff_size.as_ref().is_some_and(|size| size.0.files > 0)
    }
}

pub fn insert(tx: &Tx, revision: &Revision) -> Result<()> {
    tx.insert(revision)
}

pub fn find(db: &Db, key: RevisionKey) -> Result<Option<Revision>> {
    db.find("WHERE task = ? AND number = ?", &[&key.task, &key.number])
}

/// The number of a task's latest revision, published or not.
pub fn latest_number(db: &Db, task: TaskId) -> Result<Option<u32>> {
    db.value("SELECT max(number) FROM revisions WHERE task = ?", &[&task])
}

/// The task's latest published revision, which is the one that is reviewed and merged.
pub fn find_current(db: &Db, task: TaskId) -> Result<Option<Revision>> {
    db.find(
        "WHERE task = ? AND failed_step IS NULL ORDER BY number DESC LIMIT 1",
        &[&task],
    )
}

/// Oldest first.
pub fn list_published(db: &Db, task: TaskId) -> Result<Vec<Revision>> {
    db.all(
        "WHERE task = ? AND failed_step IS NULL ORDER BY number",
        &[&task],
    )
}

/// The revision that first published a commit in a project.
pub fn find_by_head(db: &Db, project: ProjectId, head: &str) -> Result<Option<Revision>> {
    db.find(
        "WHERE head = ? AND failed_step IS NULL
         AND (SELECT project FROM tasks WHERE tasks.id = revisions.task) = ?
         ORDER BY rowid LIMIT 1",
        &[&head, &project],
    )
}

pub fn list_builds_on(db: &Db, revision: &Revision) -> Result<Vec<Revision>> {
    let mut revisions = Vec::new();
    for key in &revision.builds_on.0 {
        revisions.extend(find(db, *key)?);
    }
    Ok(revisions)
}

pub fn list(db: &Db, task: TaskId, page: &PageRequest<i64>) -> Result<RecordPage<Revision>> {
    let filter = Filter::with_first(task).and("task = ?1");
    let sort = Sort::by("number", Order::Asc, |revision: &Revision| {
        revision.number.into()
    });
    page.list(db, filter, sort)
}
