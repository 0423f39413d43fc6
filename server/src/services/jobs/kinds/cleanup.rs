//! When a worktree goes. Each has a cleaning job from its first use, which comes due a while after its task is
//! finished or, with no task, after its last use. The worker decides whether it holds unsaved work.

use std::time::Duration;

use belay_protocol::api::TaskState;
use belay_protocol::ids::ProjectId;
use belay_protocol::time::Time;

use crate::Result;
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::repositories::settings;
use crate::db::tasks::Task;
use crate::services::jobs::queue;
use crate::store::Tx;

fn after_a_while(tx: &Tx, project: ProjectId) -> Result<Time> {
    Ok(tx.now + Duration::from_secs(settings::of(tx, project)?.keep_worktrees_seconds.into()))
}

fn is_finished(task: &Task) -> bool {
    task.is_done() || task.state == TaskState::Canceled
}

/// Notes that a worktree is about to be used. `cleaning` is the job that it gets if it has none.
pub fn worktree_is_used(tx: &Tx, cleaning: Job) -> Result<()> {
    let task = cleaning.task.map(|task| tx.get::<Task>(task)).transpose()?;
    let due_at = task.as_ref().is_none_or(is_finished).then(|| after_a_while(tx, cleaning.project)).transpose()?;
    match jobs::cleaning_of(tx, cleaning.worker, &cleaning.folder)? {
        Some(job) => queue::schedule(tx, &job, due_at),
        None => queue::queue(tx, &Job { due_at, ..cleaning }),
    }
}

pub fn follows_the_task(tx: &Tx, task: &Task) -> Result<()> {
    for job in jobs::of_task(tx, task.id)?.iter().filter(|job| job.kind == Kind::Clean && job.state == State::Queued) {
        if is_finished(task) != job.due_at.is_some() {
            queue::schedule(tx, job, is_finished(task).then(|| after_a_while(tx, task.project)).transpose()?)?;
        }
    }
    Ok(())
}

/// Cuts short the while that a project's finished worktrees are kept.
pub fn hasten(tx: &Tx, project: ProjectId) -> Result<()> {
    let cleanings = jobs::of_project(tx, project, Kind::Clean)?;
    let mut finished = cleanings.iter().filter(|job| job.state == State::Queued && job.due_at.is_some());
    finished.try_for_each(|job| queue::schedule(tx, job, Some(tx.now)))
}
