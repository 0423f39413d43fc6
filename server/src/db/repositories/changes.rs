//! Where a task's work lies and what has come of it: its branch, its commit, its diff, and comments on that diff.

use belay_protocol::api::{DiffSize, Side};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, TaskId, WorkerId};
use belay_protocol::time::Time;

use super::settings;
use crate::Result;
use crate::db::tasks::record::Task;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Scope, Tx, record};

record! {
    Changes in "task_changes" {
        task: TaskId,
        /// Who last worked on the task, and where its folder is.
        agent: ActorId,
        worker: WorkerId,
        branch: Option<String>,
        base: Option<String>,
        /// The last commit that passed the check. It is published on `branch`.
        sealed: Option<String>,
        /// The hash of a blob. An empty diff has none.
        diff: Option<String>,
        diff_size: Option<Json<DiffSize>>,
        pull_request: Option<String>,
        /// The ids of the pull request's comments that the agent has been given.
        relayed: Json<Vec<String>>,
        merge_commit: Option<String>,
    }
}

record! {
    Comment in "line_comments" {
        id: i64,
        task: TaskId,
        author: ActorId,
        /// The diff that it was made on.
        diff: Option<String>,
        path: String,
        line: u32,
        side: Side,
        at: Time,
        body: String,
    }
}

/// There are none until an agent has begun the task.
pub fn of(db: &Db, task: TaskId) -> Result<Option<Changes>> {
    db.find("WHERE task = ?", &[&task])
}

/// Whether its assignee's folder holds anything to commit or to check. A person's work lies outside Belay.
pub fn need_sealing(db: &Db, task: &Task) -> Result<bool> {
    let settings = settings::of(db, task.project)?;
    Ok((settings.repo.is_some() || settings.check_of(task).is_some())
        && of(db, task.id)?.is_some_and(|changes| Some(changes.agent) == task.assignee))
}

pub fn begin(tx: &Tx, task: TaskId, agent: ActorId, worker: WorkerId) -> Result<()> {
    let sql = "INSERT INTO task_changes (task, agent, worker, relayed) VALUES (?1, ?2, ?3, '[]')
               ON CONFLICT DO UPDATE SET agent = ?2, worker = ?3";
    tx.execute(sql, &[&task, &agent, &worker]).map(drop)
}

/// Changes what is known of a task that an agent has begun.
pub fn edit(tx: &Tx, initiator: Initiator, task: &Task, change: impl FnOnce(&mut Changes)) -> Result<()> {
    let Some(mut changes) = of(tx, task.id)? else { return Ok(()) };
    change(&mut changes);
    tx.execute("DELETE FROM task_changes WHERE task = ?", &[&task.id])?;
    tx.insert(&changes)?;
    announce(tx, initiator, task);
    Ok(())
}

/// Its `id` is ignored.
pub fn comment(tx: &Tx, task: &Task, comment: &Comment) -> Result<()> {
    let Comment { author, diff, path, line, side, at, body, .. } = comment;
    tx.execute(
        "INSERT INTO line_comments (task, author, diff, path, line, side, at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        &[&task.id, author, diff, path, line, side, at, body],
    )
    .map(drop)
}

pub fn announce(tx: &Tx, initiator: Initiator, task: &Task) {
    tx.publish(initiator, task.org, Scope::Project(task.project), Event::TaskCodeChanged { task: task.key() });
}
