//! Lists a task's revisions, and checks that a request is about the current one.

use belay_protocol::api::{self, CheckResult, Page, RevisionFilter, RevisionLink, SubmitStep};

use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::repositories::changes;
use crate::db::repositories::revisions::{self, Revision};
use crate::db::tasks::{self, Task};
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;
use crate::{Error, Result};

/// Git's own shortest abbreviation.
const MIN_COMMIT_DIGITS: usize = 7;

pub(super) fn list(db: &Db, caller: &Caller, input: RevisionFilter) -> Result<Page<api::Revision>> {
    let task = resolve::task(db, caller, &input.task)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    revisions::list(db, task.id, &page)?.into_page(|revision| view(db, revision))
}

fn view(db: &Db, revision: Revision) -> Result<api::Revision> {
    let mut builds_on = Vec::new();
    for dependency in revisions::list_builds_on(db, &revision)? {
        builds_on.push(RevisionLink {
            task: tasks::key_of(db, dependency.task)?,
            revision: dependency.number,
            commit: dependency.head,
        });
    }
    Ok(api::Revision {
        number: revision.number,
        agent: actors::name(db, revision.agent)?,
        commit: revision.head,
        published: revision.failed_step.is_none(),
        failed_step: revision.failed_step,
        reason: revision.reason,
        branch: revision.branch,
        base: revision.base,
        base_commit: revision.base_commits.0.into_iter().next(),
        builds_on,
        diff: revision.diff_size.map(|size| size.0),
        check: revision.check_command.map(|command| CheckResult {
            command,
            passed: revision.failed_step != Some(SubmitStep::Check),
        }),
        protected_files: revision.protected_files.0,
        notes: revision.notes.0,
        created_at: revision.created_at,
    })
}

/// Fails if the caller has named a commit, and the task's result is another.
pub fn require_reviewed_commit(db: &Db, task: &Task, reviewed: Option<&str>) -> Result<()> {
    let Some(reviewed) = reviewed else {
        return Ok(());
    };
    let reviewed = reviewed.trim().to_ascii_lowercase();
    let is_hex = reviewed.bytes().all(|digit| digit.is_ascii_hexdigit());
    if !is_hex || reviewed.len() < MIN_COMMIT_DIGITS {
        return Err(Error::invalid_input(format!(
            "`commit` must be a commit id, or at least its first {MIN_COMMIT_DIGITS} digits."
        )));
    }
    let key = task.key();
    match changes::find(db, task.id)?.and_then(|changes| changes.submitted_commit) {
        Some(commit) if commit.starts_with(&reviewed) => Ok(()),
        Some(commit) => Err(Error::conflict(format!(
            "{key} is now at the commit {commit:.12}, and not at {reviewed:.12}. Review it again."
        ))),
        None => Err(Error::conflict(format!("{key} has no commit."))),
    }
}
