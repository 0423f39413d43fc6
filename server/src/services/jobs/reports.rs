//! Applies what a worker reports about its jobs (acks, output and results), and ends the jobs that
//! it will never report on.

use belay_protocol::ids::{RunId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{self as wire, JobResult, RepositoryFailure, RunEvent};

use super::{kinds, queue, retry, watchdog};
use crate::Result;
use crate::db::activity::{self, Source};
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::changes;
use crate::db::repositories::pauses::RepositoryUse;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause::{self, FailedUse};
use crate::services::runs::{host_access, output};
use crate::store::{Db, Tx};

/// How a job's process ended.
enum JobExit {
    Finished(Box<JobResult>),
    /// The job produced no result, for this reason.
    Failed(String),
}

impl From<wire::Ended> for JobExit {
    fn from(ended: wire::Ended) -> Self {
        match ended.outcome {
            Some(Outcome::Job(result)) => Self::Finished(Box::new(result)),
            Some(Outcome::Failed(failure)) => Self::Failed(failure.message),
            _ => Self::Failed("The job was stopped on its worker.".to_owned()),
        }
    }
}

/// Ends a job whose process is gone.
fn end_job(tx: &Tx, job: &Job, exit: JobExit) -> Result<()> {
    let handler = kinds::handler(job.kind);
    queue::remove(tx, job)?;
    if job.state == JobState::Stopping {
        return match exit {
            JobExit::Finished(result) => handler.on_result_after_cancel(tx, job, *result),
            JobExit::Failed(_) => Ok(()),
        };
    }
    queue::send_stop(tx, job)?;
    match exit {
        JobExit::Finished(result) if handler.task_step().is_some() => {
            finish_task_step(tx, job, *result)
        }
        JobExit::Finished(result) => handler.on_result(tx, Initiator::System, job, *result),
        JobExit::Failed(error) => retry::retry_or_give_up(tx, Initiator::System, job, &error),
    }
}

/// Applies the result of a job that a task waits for, or repeats the job if the worker could not
/// use the repository, or if the job failed after it was refused a host.
fn finish_task_step(tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
    let handler = kinds::handler(job.kind);
    if result.repository_failure() == RepositoryFailure::None {
        if matches!(result.verdict(), Verdict::Failed | Verdict::Refused)
            && host_access::excuse_job(tx, job)?
        {
            return handler.enqueue_retry(tx, Initiator::System, &job.repeat());
        }
        if matches!(result.verdict(), Verdict::Done | Verdict::Merged) {
            repository_pause::record_success(tx, job.project, job.worker, RepositoryUse::Job)?;
        }
        return handler.on_result(tx, Initiator::System, job, result);
    }
    let failed_use = FailedUse {
        project: job.project,
        worker: job.worker,
        failed_in: RepositoryUse::Job,
        failure: result.repository_failure(),
        message: &result.detail,
    };
    repository_pause::record_failure(tx, failed_use)?;
    handler.enqueue_retry(tx, Initiator::System, &job.repeat())
}

/// Applies the ack of a command to start or stop a job.
pub fn apply_ack(
    tx: &Tx,
    worker: &Worker,
    lane: &str,
    action: &Action,
    failure: Option<String>,
) -> Result<()> {
    let Some(job) = jobs::find_by_lane(tx, worker.id, lane)? else {
        return Ok(());
    };
    if matches!(action, Action::StartJob(_)) && failure.is_none() {
        jobs::advance(tx, &job, JobState::Running)?;
        return Ok(());
    }
    end_job(tx, &job, JobExit::Failed(failure.unwrap_or_default()))
}

/// Stores a job's output in its task's activity, and ends the job if the events include its exit.
pub fn apply_events(tx: &Tx, job: &Job, events: Vec<RunEvent>) -> Result<()> {
    watchdog::record_output(tx, job, &events)?;
    let task: Option<Task> = job.task.map(|task| tx.get(task)).transpose()?;
    let source = match &task {
        Some(task) => activity_source(tx, job, task)?,
        None => None,
    };
    let mut last_entry = None;
    let mut exit = None;
    for event in events {
        match (event.payload, &source) {
            (Some(Payload::Activity(mut entry)), Some(source)) => {
                output::require_uploaded_blob(tx, job.worker, &mut entry)?;
                last_entry = Some(activity::append(
                    tx,
                    source,
                    Time::from_millis(event.at),
                    &entry,
                )?);
            }
            (Some(Payload::HostAccess(access)), _) => {
                if let Some(task) = &task {
                    host_access::handle_job_event(tx, job, task, &access)?;
                } else if job.kind == JobKind::Warm {
                    host_access::handle_warm_job_event(tx, job, &access)?;
                }
            }
            (Some(Payload::Ended(ended)), _) => exit = Some(JobExit::from(ended)),
            _ => {}
        }
    }
    if let (Some(source), Some(last_entry)) = (source, last_entry) {
        let task_key = task.as_ref().map(Task::key);
        output::publish_activity(
            tx,
            Initiator::System,
            job.org,
            &source,
            task_key,
            last_entry,
        )?;
    }
    if let Some(exit) = exit {
        end_job(tx, job, exit)?;
    }
    Ok(())
}

/// A job's output is attributed to the agent that last worked on the task. The job's id takes the
/// place of a run's.
fn activity_source(db: &Db, job: &Job, task: &Task) -> Result<Option<Source>> {
    let Some(changes) = changes::find(db, task.id)? else {
        return Ok(None);
    };
    Ok(Some(Source {
        run: RunId(job.id.0),
        agent: changes.agent,
        task: job.task,
        conversation: task.conversation,
    }))
}

/// Ends the running jobs that a worker's hello does not list.
pub fn end_lost_jobs(tx: &Tx, worker: &Worker, hello: &wire::Hello) -> Result<()> {
    for job in jobs::list_started_on_worker(tx, worker.id)? {
        let id = job.id.to_string();
        let is_listed = hello.lanes.iter().any(|lane| lane.runs.contains(&id));
        if job.state == JobState::Running && !is_listed {
            let error = "The worker has no record of the job.".to_owned();
            end_job(tx, &job, JobExit::Failed(error))?;
        }
    }
    Ok(())
}

/// The lanes of the jobs that a worker should keep running.
pub fn wanted_lanes(db: &Db, worker: WorkerId) -> Result<Vec<String>> {
    let started = jobs::list_started_on_worker(db, worker)?;
    Ok(started
        .iter()
        .filter(|job| job.state != JobState::Stopping)
        .map(|job| job.id.to_string())
        .collect())
}

/// Ends all jobs of a revoked worker, which will never report again.
pub fn abandon_on_worker(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    for job in jobs::list_on_worker(tx, worker.id)? {
        queue::remove(tx, &job)?;
        if job.state != JobState::Stopping {
            kinds::handler(job.kind).on_worker_revoked(tx, initiator, &job, worker)?;
        }
    }
    Ok(())
}
