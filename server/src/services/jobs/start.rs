//! Starts the jobs that are due, and explains why a job is waiting.

use belay_protocol::api::{Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use super::kinds::{self, SpecInputs};
use super::{merge_queue, queue, retry, spec, warm, watchdog};
use crate::Result;
use crate::db::jobs::{self, Job, JobState};
use crate::db::repositories::{changes, settings};
use crate::db::tasks::Task;
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::admission::{self, capabilities, disk_space, repository_pause};
use crate::services::runs::host_access;
use crate::services::{sandbox, wait_reason};
use crate::store::{self, Db, Tx};

/// Starts a worker's due jobs, for as long as it has free slots.
pub fn start_due_jobs(tx: &Tx, worker: &Worker) -> Result<()> {
    if wait_reason::offline(worker).is_some() {
        return Ok(());
    }
    let mut previous = None;
    while let Some(job) = jobs::find_next_due(tx, worker.id, tx.now, previous.as_ref())?
        && admission::no_free_slot(tx, worker)?.is_none()
    {
        if job.kind.takes_slot() && blocked_reason(tx, worker, &job)?.is_none() {
            start(tx, &job)?;
        }
        previous = Some(job);
    }
    for job in jobs::list_for_warm_folders(tx, worker.id)? {
        let is_due = job.state == JobState::Queued && job.due_at.is_some_and(|at| at <= tx.now);
        if is_due && blocked_reason(tx, worker, &job)?.is_none() {
            start(tx, &job)?;
        }
    }
    Ok(())
}

/// The capabilities that a worker's due jobs need and the worker lacks.
pub fn awaited_capabilities(tx: &Tx, worker: &Worker) -> Result<Vec<Capability>> {
    let mut awaited = merge_queue::awaited_capabilities(tx, worker)?;
    for job in jobs::sample_due_on_worker(tx, worker.id, tx.now)? {
        awaited.extend(missing_capability(tx, worker, &job)?);
    }
    Ok(awaited)
}

fn missing_capability(db: &Db, worker: &Worker, job: &Job) -> Result<Option<Capability>> {
    let handler = kinds::handler(job.kind);
    let settings = settings::get_or_default(db, job.project)?;
    if !worker.has(Capability::Sandbox) && sandbox::job_requires(db, job, &settings)? {
        return Ok(Some(Capability::Sandbox));
    }
    let Some(required) = handler.required_capability(&settings) else {
        return Ok(None);
    };
    if !worker.has(required) {
        return Ok(Some(required));
    }
    if worker.has(Capability::Revisions) {
        return Ok(None);
    }
    let task: Option<Task> = job.task.map(|task| db.get(task)).transpose()?;
    let needs_revisions = handler.needs_revisions(db, &settings, task.as_ref())?;
    Ok(needs_revisions.then_some(Capability::Revisions))
}

fn start(tx: &Tx, job: &Job) -> Result<()> {
    let handler = kinds::handler(job.kind);
    let Some(spec) = handler.build_spec(tx, load_spec_inputs(tx, job)?)? else {
        queue::remove(tx, job)?;
        let result = retry::refused("The project no longer has a repository.".to_owned());
        return handler.on_result(tx, Initiator::System, job, result);
    };
    send(tx, job, spec)
}

/// Sends a stored job to its worker.
pub(super) fn send(tx: &Tx, job: &Job, spec: wire::job::Work) -> Result<()> {
    jobs::advance(tx, job, JobState::Sent)?;
    let action = Action::StartJob(wire::Job {
        folder: job.folder.clone(),
        work: Some(spec),
        credentials: None,
        sandbox: Some(sandbox::confine_job(tx, job)?),
        warm: warm::for_job(tx, job)?,
    });
    command_log::append(tx, job.worker, job.id.0, None, action)?;
    kinds::handler(job.kind).on_started(tx, job)
}

fn load_spec_inputs<'a>(db: &Db, job: &'a Job) -> Result<SpecInputs<'a>> {
    let worker = db.get(job.worker)?;
    let settings = settings::get_or_default(db, job.project)?;
    let task = job.task.map(|task| db.get(task)).transpose()?;
    let changes = match job.task {
        Some(task) => changes::find(db, task)?,
        None => None,
    };
    let repository = spec::repository(db, &settings, &worker, task.as_ref())?;
    Ok(SpecInputs {
        job,
        worker,
        settings,
        repository,
        task,
        changes,
    })
}

/// Why a due job cannot start, even on an online worker with a free slot.
pub(super) fn blocked_reason(db: &Db, worker: &Worker, job: &Job) -> Result<Option<Waiting>> {
    if let Some(missing) = missing_capability(db, worker, job)? {
        return Ok(capabilities::wait_reason(worker, missing));
    }
    let handler = kinds::handler(job.kind);
    if handler.needs_disk_space()
        && let Some(low_disk) = disk_space::blocked_reason(db, job.worker)?
    {
        return Ok(Some(low_disk));
    }
    if handler.task_step().is_some()
        && let Some(paused) = repository_pause::blocked_reason(db, job.project, worker)?
    {
        return Ok(Some(paused));
    }
    if let (Some(_), Some(task)) = (handler.task_step(), job.task)
        && let Some(approval) = host_access::task_wait_reason(db, task)?
    {
        return Ok(Some(approval));
    }
    if let Some(reason) = handler.blocked_reason(db, job)? {
        return Ok(Some(reason));
    }
    admission::folder_in_use(db, job.worker, &job.folder)
}

/// Why a task that is being checked or merged is not making progress.
pub fn task_wait_reason(db: &Db, task: &Task) -> Result<Option<Waiting>> {
    let Some(job) = queue::find_blocking_job(db, task.id)? else {
        return merge_queue::status::task_wait_reason(db, task.id);
    };
    let worker: Worker = db.get(job.worker)?;
    if let Some(offline) = wait_reason::offline(&worker) {
        return Ok(Some(offline));
    }
    if job.state == JobState::Queued
        && let Some(missing) = missing_capability(db, &worker, &job)?
    {
        return Ok(capabilities::wait_reason(&worker, missing));
    }
    if job.state == JobState::Queued
        && let Some(paused) = repository_pause::blocked_reason(db, job.project, &worker)?
    {
        return Ok(Some(paused));
    }
    if job.state != JobState::Queued
        && let Some(slow) = watchdog::wait_reason(db, &job, &worker)?
    {
        return Ok(Some(slow));
    }
    if let Some(step) = kinds::handler(job.kind).task_step()
        && let Some(reason) = step.external_wait_reason(db, task)?
    {
        return Ok(Some(reason));
    }
    if job.state != JobState::Queued {
        return Ok(None);
    }
    if let Some(due_at) = job.due_at
        && due_at > store::now()
    {
        return Ok(wait_reason::retry_at(WaitingReason::Retry, due_at));
    }
    if let Some(reason) = blocked_reason(db, &worker, &job)? {
        return Ok(Some(reason));
    }
    admission::no_free_slot(db, &worker)
}
