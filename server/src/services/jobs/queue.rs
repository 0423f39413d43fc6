//! Putting a job in its worker's queue, and taking it out again.

use belay_protocol::ids::JobId;
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::store::Tx;

pub fn queue(tx: &Tx, job: &Job) -> Result<()> {
    jobs::queue(tx, job)?;
    schedule(tx, job, job.due_at)
}

pub fn schedule(tx: &Tx, job: &Job, due_at: Option<Time>) -> Result<()> {
    jobs::set_due(tx, job.id, due_at)?;
    tx.request_dispatch(job.worker);
    match due_at.filter(|at| *at > tx.now) {
        Some(at) => timers::set(tx, Timer::Job(job.id), at),
        None => timers::clear(tx, Timer::Job(job.id)),
    }
}

pub fn comes_due(tx: &Tx, id: JobId) -> Result<()> {
    tx.find::<Job>("WHERE id = ?", &[&id]).map(|job| job.iter().for_each(|job| tx.request_dispatch(job.worker)))
}

/// Takes back a job that is no longer wanted. One that runs keeps its folder and its slot until it is gone.
pub fn withdraw(tx: &Tx, job: &Job) -> Result<()> {
    match job.state {
        State::Queued => forget(tx, job),
        _ if jobs::advance(tx, job, State::Stopping)? => retire_lane(tx, job),
        _ => Ok(()),
    }
}

pub fn retire_lane(tx: &Tx, job: &Job) -> Result<()> {
    command_log::append(tx, job.worker, job.id.0, None, Action::StopJob(wire::StopJob {}))
}

pub fn forget(tx: &Tx, job: &Job) -> Result<()> {
    jobs::remove(tx, job.id)?;
    timers::clear(tx, Timer::Job(job.id))?;
    tx.request_dispatch(job.worker);
    if job.kind == Kind::Merge {
        jobs::of_project(tx, job.project, Kind::Merge)?.iter().for_each(|next| tx.request_dispatch(next.worker));
    }
    Ok(())
}
