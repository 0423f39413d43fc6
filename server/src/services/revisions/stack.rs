//! Stacked work. A revision contains the commits of the tasks that it builds on, and none of them
//! lands for that reason alone: this module decides which do.

use belay_protocol::api::{MergeState, TaskState};
use belay_protocol::ids::TaskId;

use crate::Result;
use crate::db::repositories::changes;
use crate::db::repositories::revisions::{self, Revision};
use crate::db::tasks::Task;
use crate::services::task_graph;
use crate::store::Db;

/// What has become of a revision that another builds on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// It is its task's accepted result, and is not merged yet.
    Accepted,
    /// Its task is being worked on or reviewed again.
    Undecided,
    /// Its task has another accepted result.
    Replaced,
    Merged,
    Canceled,
}

/// Whether a task's result may land with the tasks that build on it.
pub fn is_accepted(task: &Task) -> bool {
    task.is_done() || task.state == TaskState::Verified
}

fn status_of(db: &Db, revision: &Revision) -> Result<Status> {
    let task: Task = db.get(revision.task)?;
    let commit = changes::find(db, task.id)?.and_then(|changes| changes.submitted_commit);
    Ok(if task.merge_state == Some(MergeState::Merged) {
        Status::Merged
    } else if task.state == TaskState::Canceled {
        Status::Canceled
    } else if !is_accepted(&task) {
        Status::Undecided
    } else if commit.as_ref() == Some(&revision.head) {
        Status::Accepted
    } else {
        Status::Replaced
    })
}

/// What the merge of a revision does with the revisions that it builds on.
#[derive(Default)]
pub struct Stack {
    /// They land with it.
    pub included: Vec<Revision>,
    /// They are not merged, and do not land.
    pub left_out: Vec<Revision>,
    /// The commits in the revision whose changes do not land.
    pub excluded_commits: Vec<String>,
    /// The tasks that must land first, because they count as merged.
    pub follows: Vec<TaskId>,
}

pub fn resolve(db: &Db, revision: &Revision) -> Result<Stack> {
    resolve_after(db, revision, |_| false)
}

/// The stack as it will be once the tasks ahead of it in a batch have landed.
pub fn resolve_after(
    db: &Db,
    revision: &Revision,
    is_ahead: impl Fn(TaskId) -> bool,
) -> Result<Stack> {
    let mut stack = Stack::default();
    let mut excluded = Vec::new();
    let ancestors = list_ancestors(db, revision)?;
    for dependency in ancestors.iter().cloned() {
        match status_of(db, &dependency)? {
            _ if is_ahead(dependency.task) => {
                stack.follows.push(dependency.task);
                excluded.push(dependency);
            }
            Status::Accepted => stack.included.push(dependency),
            Status::Replaced if is_part_of_replacement(db, &dependency, &ancestors)? => {}
            Status::Merged => excluded.push(dependency),
            Status::Undecided | Status::Replaced | Status::Canceled => {
                stack.left_out.push(dependency.clone());
                excluded.push(dependency);
            }
        }
    }
    // Excluding a commit also excludes everything that it contains.
    for dependency in &excluded {
        if stack.included.is_empty() {
            break;
        }
        let contained = list_ancestors(db, dependency)?;
        let is_contained =
            |included: &Revision| contained.iter().any(|other| other.key() == included.key());
        stack.included.retain(|included| !is_contained(included));
    }
    let heads = excluded.into_iter().map(|dependency| dependency.head);
    stack.excluded_commits.extend(heads);
    for landing in stack.included.iter().chain([revision]) {
        stack
            .excluded_commits
            .extend(landing.base_commits.0.clone());
    }
    stack.excluded_commits.sort();
    stack.excluded_commits.dedup();
    Ok(stack)
}

/// Whether a task's current revision is among `present`, and only adds commits to `replaced`.
fn is_part_of_replacement(db: &Db, replaced: &Revision, present: &[Revision]) -> Result<bool> {
    let mut later = revisions::list_published(db, replaced.task)?;
    later.retain(|revision| revision.number > replaced.number);
    let is_present =
        |current: &Revision| present.iter().any(|revision| revision.head == current.head);
    Ok(later.last().is_some_and(is_present)
        && later.iter().all(|revision| revision.extends_previous))
}

/// The stack of a task's current revision. It is empty if the task has none.
pub fn resolve_current(db: &Db, task: &Task) -> Result<Stack> {
    match revisions::find_current(db, task.id)? {
        Some(revision) => resolve(db, &revision),
        None => Ok(Stack::default()),
    }
}

/// Every revision that `revision` builds on, directly or not.
fn list_ancestors(db: &Db, revision: &Revision) -> Result<Vec<Revision>> {
    let mut ancestors: Vec<Revision> = Vec::new();
    let mut pending = revisions::list_builds_on(db, revision)?;
    while let Some(next) = pending.pop() {
        if !ancestors.iter().any(|known| known.key() == next.key()) {
            pending.extend(revisions::list_builds_on(db, &next)?);
            ancestors.push(next);
        }
    }
    Ok(ancestors)
}

/// The commits of other tasks that a task's branch may contain.
#[derive(Default)]
pub struct Dependencies {
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
}

/// A replaced commit is dropped only while its replacement can be merged in, which is before an
/// agent starts. The check runs on what the agent left.
pub fn list_dependencies(db: &Db, task: &Task) -> Result<Dependencies> {
    let mut candidates = match revisions::find_current(db, task.id)? {
        Some(current) => revisions::list_builds_on(db, &current)?,
        None => Vec::new(),
    };
    for input in task_graph::list_input_tasks(db, task.id)? {
        candidates.extend(revisions::list_published(db, input.id)?);
    }
    let mut dependencies = Dependencies::default();
    for revision in candidates {
        let list = match status_of(db, &revision)? {
            Status::Accepted | Status::Undecided => &mut dependencies.kept,
            Status::Replaced if task.state == TaskState::Checking => &mut dependencies.kept,
            Status::Replaced | Status::Merged | Status::Canceled => &mut dependencies.dropped,
        };
        if !list.contains(&revision.head) {
            list.push(revision.head);
        }
    }
    // A task with no change of its own has the commit of the task that it builds on.
    let Dependencies { kept, dropped } = &mut dependencies;
    dropped.retain(|commit| !kept.contains(commit));
    Ok(dependencies)
}
