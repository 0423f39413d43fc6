//! Adds jobs to a worker's queue, schedules them, and removes them.

use belay_protocol::ids::{JobId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use super::{kinds, watchdog};
use crate::Result;
use crate::db::jobs::{self, Job, JobState};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::services::runs::output_limits;
use crate::store::{Db, Tx};

pub fn enqueue(tx: &Tx, job: &Job) -> Result<()> {
    jobs::insert(tx, job)?;
    reschedule(tx, job, job.due_at)
}

/// Sets the earliest time at which a queued job may start. With `None`, it does not start.
pub fn reschedule(tx: &Tx, job: &Job, due_at: Option<Time>) -> Result<()> {
    jobs::set_due_at(tx, job.id, due_at)?;
    tx.request_dispatch(job.worker);
    match due_at {
        Some(due_at) if due_at > tx.now => timers::set(tx, Timer::Job(job.id), due_at),
        _ => timers::clear(tx, Timer::Job(job.id)),
    }
}

/// Handles the timer of a job that has become due.
pub fn handle_due_timer(tx: &Tx, id: JobId) -> Result<()> {
    if let Some(job) = jobs::find(tx, id)? {
        tx.request_dispatch(job.worker);
    }
    Ok(())
}

/// The job that a task is waiting for, if any.
pub fn find_blocking_job(db: &Db, task: TaskId) -> Result<Option<Job>> {
    let blocks_task = |job: &Job| {
        job.state != JobState::Stopping && kinds::handler(job.kind).task_step().is_some()
    };
    Ok(jobs::list_for_task(db, task)?.into_iter().find(blocks_task))
}

/// Cancels a job. One that has started keeps its folder and its slot until its process is gone.
pub fn cancel(tx: &Tx, job: &Job) -> Result<()> {
    if job.state == JobState::Queued {
        return remove(tx, job);
    }
    if jobs::advance(tx, job, JobState::Stopping)? {
        watchdog::close_inbox_item(tx, job)?;
        send_stop(tx, job)?;
    }
    Ok(())
}

/// Tells the worker to stop the job if it is running, and to remove the job's lane.
pub fn send_stop(tx: &Tx, job: &Job) -> Result<()> {
    command_log::append(
        tx,
        job.worker,
        job.id.0,
        None,
        Action::StopJob(wire::StopJob {}),
    )
}

/// Deletes a job, which frees its folder and its slot.
pub fn remove(tx: &Tx, job: &Job) -> Result<()> {
    jobs::delete(tx, job.id)?;
    output_limits::handle_job_end(tx, job.id)?;
    watchdog::close_inbox_item(tx, job)?;
    timers::clear(tx, Timer::Job(job.id))?;
    tx.request_dispatch(job.worker);
    kinds::handler(job.kind).on_removed(tx, job)
}
