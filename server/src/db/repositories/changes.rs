//! A task's code changes: where the work is, its branch, commit, diff and pull request, and the
//! line comments on the diff.

use belay_protocol::api::{DiffSize, Order, Side};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, TaskId, WorkerId};
use belay_protocol::time::Time;

use super::revisions::RevisionKey;
use super::settings;
use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::tasks::record::Task;
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Json, Scope, Tx, record};

record! {
    CodeChanges in "task_changes" {
        task: TaskId,
        /// The agent that last worked on the task.
        agent: ActorId,
        /// The worker that has the task's folder.
        worker: WorkerId,
        branch: Option<String>,
        base: Option<String>,
        /// The last submitted commit that passed the check. It is published on `branch`.
        submitted_commit as "sealed": Option<String>,
        /// The hash of the blob that holds the diff. `None` for an empty diff.
        diff: Option<String>,
        diff_size: Option<Json<DiffSize>>,
        pull_request: Option<String>,
        /// The ids of the pull request's comments that the agent has been given.
        relayed: Json<Vec<String>>,
        /// The task's next summary, if the program that printed it turns out to have changed files.
        follow_up_summary: Option<String>,
        merge_commit: Option<String>,
        /// The message that a person has written for the merge.
        merge_message: Option<String>,
        /// The commit that the task's pull request was last opened for.
        merging_commit: Option<String>,
        /// The revisions of other tasks that the pull request lands too.
        merging_with: Json<Vec<RevisionKey>>,
    }
}

record! {
    DiffComment in "line_comments" {
        id: i64,
        task: TaskId,
        author: ActorId,
        /// The hash of the diff that the comment was made on.
        diff: Option<String>,
        path: String,
        line: u32,
        side: Side,
        at: Time,
        body: String,
        revision: Option<u32>,
    }
}

/// `None` until an agent has started the task.
pub fn find(db: &Db, task: TaskId) -> Result<Option<CodeChanges>> {
    db.find("WHERE task = ?", &[&task])
}

/// The tasks of any project whose work is on a branch with this name.
pub fn list_tasks_on_branch(db: &Db, branch: &str) -> Result<Vec<TaskId>> {
    db.values("SELECT task FROM task_changes WHERE branch = ?", &[&branch])
}

/// Whether the assignee's folder has anything to commit or check. That is never so for a person,
/// who works outside Belay.
pub fn needs_submit(db: &Db, task: &Task) -> Result<bool> {
    let settings = settings::get_or_default(db, task.project)?;
    if settings.repo.is_none() && settings.check_command_for(task).is_none() {
        return Ok(false);
    }
    Ok(find(db, task.id)?.is_some_and(|changes| Some(changes.agent) == task.assignee))
}

/// Records that an agent is starting work on a task on this worker.
pub fn record_work_location(tx: &Tx, task: TaskId, agent: ActorId, worker: WorkerId) -> Result<()> {
    let sql = "INSERT INTO task_changes (task, agent, worker, relayed) VALUES (?1, ?2, ?3, '[]')
               ON CONFLICT DO UPDATE SET agent = ?2, worker = ?3";
    tx.execute(sql, &[&task, &agent, &worker])?;
    Ok(())
}

/// Edits a task's changes and publishes the event. Does nothing if no agent has started the task.
pub fn update(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    edit: impl FnOnce(&mut CodeChanges),
) -> Result<()> {
    let Some(mut changes) = find(tx, task.id)? else {
        return Ok(());
    };
    edit(&mut changes);
    tx.execute("DELETE FROM task_changes WHERE task = ?", &[&task.id])?;
    tx.insert(&changes)?;
    publish_changed(tx, initiator, task);
    Ok(())
}

/// The comment's `id` is ignored: the database assigns one.
pub fn insert_comment(tx: &Tx, comment: &DiffComment) -> Result<()> {
    let DiffComment {
        task,
        author,
        diff,
        path,
        line,
        side,
        at,
        body,
        revision,
        ..
    } = comment;
    tx.execute(
        "INSERT INTO line_comments (task, author, diff, path, line, side, at, body, revision)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        &[task, author, diff, path, line, side, at, body, revision],
    )?;
    Ok(())
}

/// A task's line comments, oldest first.
pub fn list_comments(
    db: &Db,
    task: TaskId,
    page: &PageRequest<i64>,
) -> Result<RecordPage<DiffComment>> {
    let filter = Filter::with_first(task).and("task = ?1");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |comment: &DiffComment| comment.id),
    )
}

pub fn publish_changed(tx: &Tx, initiator: Initiator, task: &Task) {
    tx.publish(
        initiator,
        task.org,
        Scope::Project(task.project),
        Event::TaskCodeChanged { task: task.key() },
    );
}
