//! Starting the jobs that are due, and what keeps one waiting.

use belay_protocol::api::{Landing, Waiting, WaitingReason};
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::command::Action;

use super::queue::forget;
use super::{outcomes, spec};
use crate::Result;
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::repositories::changes;
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::admission;
use crate::services::admission::disk_space;
use crate::services::spending::org_pause;
use crate::services::wait_reason::{self, waiting};
use crate::store::{self, Db, Tx};

/// Starts what is due on a worker. Jobs go ahead of runs, since each finishes work that is already paid for.
pub fn start_due(tx: &Tx, worker: WorkerId) -> Result<()> {
    let due = jobs::due_on(tx, worker, tx.now)?;
    if due.is_empty() {
        return Ok(());
    }
    let worker: Worker = tx.get(worker)?;
    for job in due {
        if wait_reason::offline(&worker).or(admission::full(tx, &worker)?).is_some() {
            break;
        }
        if held(tx, &job)?.is_none() {
            start(tx, &job)?;
        }
    }
    Ok(())
}

fn start(tx: &Tx, job: &Job) -> Result<()> {
    let order = match spec::for_job(tx, job)? {
        Ok(order) => order,
        Err(why) => {
            return forget(tx, job).and_then(|()| outcomes::apply(tx, Initiator::System, job, outcomes::refusal(why)));
        }
    };
    jobs::advance(tx, job, State::Sent)?;
    command_log::append(tx, job.worker, job.id.0, None, Action::StartJob(order))?;
    match (job.kind, job.task) {
        (Kind::Merge, Some(task)) => tasks::land(tx, Initiator::System, task, Some(Landing::Merging)),
        (Kind::Seal, Some(task)) => tx.get(task).map(|task| changes::announce(tx, Initiator::System, &task)),
        _ => Ok(()),
    }
}

/// What keeps a due job back, apart from its worker.
fn held(db: &Db, job: &Job) -> Result<Option<Waiting>> {
    // Cleaning is what gives space back.
    if let Some(low) = disk_space::gate(db, job.worker)?.filter(|_| job.kind != Kind::Clean) {
        return Ok(Some(low));
    }
    if job.kind == Kind::Merge {
        // Whoever pauses everything does not expect the base branch to go on changing.
        if let Some(paused) = org_pause::gate(db, job.org)? {
            return Ok(Some(paused));
        }
        let merges = jobs::of_project(db, job.project, Kind::Merge)?;
        if let Some(ahead) = merges.iter().find(|other| other.state != State::Queued).and_then(|other| other.task) {
            let key = tasks::key_of(db, ahead)?;
            return Ok(waiting(WaitingReason::MergeQueue, Some(&key), format!("It is merged after {key}.")));
        }
    }
    admission::folder_in_use(db, job.worker, &job.folder)
}

/// Why a task that is being checked or merged is not moving.
pub fn waiting_of(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    let Some(job) = jobs::of_task(db, task.id)?.into_iter().find(Job::counts) else { return Ok(None) };
    let worker: Worker = db.get(job.worker)?;
    if let Some(offline) = wait_reason::offline(&worker) {
        return Ok(Some(offline));
    }
    if job.kind == Kind::Follow {
        let url = changes::of(db, task.id)?.and_then(|changes| changes.pull_request).unwrap_or_default();
        return Ok(waiting(WaitingReason::PullRequest, Some(&url), format!("It waits for {url} to be merged.")));
    }
    if job.state != State::Queued {
        return Ok(None);
    }
    if let Some(until) = job.due_at.filter(|at| *at > store::now()) {
        return Ok(wait_reason::retry(WaitingReason::Retry, until));
    }
    held(db, &job)?.map_or_else(|| admission::full(db, &worker), |held| Ok(Some(held)))
}
