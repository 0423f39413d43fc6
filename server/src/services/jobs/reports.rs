//! What a worker says of its jobs: receipts, output and results.

use belay_protocol::ids::{RunId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{self as wire, RunEvent};

use super::outcomes;
use super::queue::{forget, retire_lane};
use crate::Result;
use crate::db::activity::{self, Source};
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::repositories::changes;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::runs::output;
use crate::store::{Db, Tx};

/// Ends a job whose process is gone, with its result or with the reason why it has none.
fn end(tx: &Tx, job: &Job, result: Result<wire::JobResult, String>) -> Result<()> {
    forget(tx, job)?;
    if job.state == State::Stopping {
        return result.map_or(Ok(()), |result| outcomes::of_withdrawn(tx, job, result));
    }
    retire_lane(tx, job)?;
    match result {
        Ok(result) => outcomes::apply(tx, Initiator::System, job, result),
        Err(why) => outcomes::fault(tx, Initiator::System, job, why),
    }
}

pub fn receipt(tx: &Tx, worker: &Worker, lane: &str, action: &Action, failure: Option<String>) -> Result<()> {
    let Some(job) = jobs::own(tx, worker.id, lane)? else { return Ok(()) };
    match (action, failure) {
        (Action::StartJob(_), None) => jobs::advance(tx, &job, State::Running).map(drop),
        (_, failure) => end(tx, &job, Err(failure.unwrap_or_default())),
    }
}

/// Stores a job's output among its task's activity, and ends the job with its last event.
pub fn report(tx: &Tx, job: &Job, events: Vec<RunEvent>) -> Result<()> {
    let task = job.task.map(|task| tx.get::<Task>(task)).transpose()?;
    let doer = job.task.map(|task| changes::of(tx, task)).transpose()?.flatten().map(|changes| changes.agent);
    let source = task.as_ref().zip(doer).map(|(task, agent)| Source {
        run: RunId(job.id.0),
        agent,
        task: job.task,
        conversation: task.conversation,
    });
    let (mut through, mut ended) = (None, None);
    for event in events {
        match (event.what, &source) {
            (Some(What::Activity(mut entry)), Some(source)) => {
                output::vouch_for_blob(tx, job.worker, &mut entry)?;
                through = Some(activity::append(tx, source, Time::from_millis(event.at), &entry)?);
            }
            (Some(What::Ended(wire::Ended { how })), _) => ended = Some(how),
            _ => {}
        }
    }
    if let Some((source, through)) = source.zip(through) {
        output::announce(tx, Initiator::System, job.org, &source, task.as_ref().map(Task::key), through)?;
    }
    match ended {
        Some(Some(How::Job(result))) => end(tx, job, Ok(result)),
        Some(Some(How::Failed(failure))) => end(tx, job, Err(failure.message)),
        Some(_) => end(tx, job, Err("It was stopped on its worker.".to_owned())),
        None => Ok(()),
    }
}

/// Ends the jobs that a worker's hello shows to be lost.
pub fn end_lost(tx: &Tx, worker: &Worker, hello: &wire::Hello) -> Result<()> {
    for job in jobs::live_on(tx, worker.id)? {
        let id = job.id.to_string();
        if job.state == State::Running && !hello.lanes.iter().any(|lane| lane.runs.contains(&id)) {
            end(tx, &job, Err("Its worker no longer knows of it.".to_owned()))?;
        }
    }
    Ok(())
}

/// The lanes of the jobs that a worker should go on with.
pub fn wanted_on(db: &Db, worker: WorkerId) -> Result<Vec<String>> {
    let wanted = jobs::live_on(db, worker)?.into_iter().filter(|job| job.state != State::Stopping);
    Ok(wanted.map(|job| job.id.to_string()).collect())
}

/// No report will ever come from a revoked worker.
pub fn abandon_on_worker(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    for job in jobs::on(tx, worker.id)? {
        forget(tx, &job)?;
        if job.state != State::Stopping && job.kind != Kind::Clean {
            outcomes::apply(tx, initiator, &job, outcomes::revoked(worker))?;
        }
    }
    Ok(())
}
