//! The deadlines of jobs that have started. The worker limits each of a job's commands. These
//! deadlines hold whatever the worker does, and count time as [`crate::services::runs::watchdog`].

use belay_protocol::api::{InboxItemKind, Waiting, WaitingReason};
use belay_protocol::worker::RunEvent;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::run_event::Payload;

use super::{kinds, queue, retry};
use crate::Result;
use crate::db::inbox::{self, InboxItem};
use crate::db::jobs::{self, Job, JobKind, JobProgress, JobState};
use crate::db::repositories::{changes, settings};
use crate::db::tasks::Task;
use crate::db::watchdog::Deadlines;
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::runs::watchdog::{format_duration, uptime_since};
use crate::services::wait_reason::{first_line, waiting};
use crate::store::{Db, Tx};

const INBOX_KIND: InboxItemKind = InboxItemKind::SilentJob;
/// A task says which step it waits for once its job has printed nothing for this long.
const SLOW_STEP_SECONDS: u32 = 5;
/// A job has time for this many of its project's commands: the set-up and the check, twice.
const COMMANDS_PER_JOB: u32 = 4;

pub fn count_uptime(tx: &Tx, job: &Job, deadlines: &Deadlines, seconds: u32) -> Result<()> {
    let before: JobProgress = tx.get(job.id)?;
    let quiet = match before.quiet_since {
        Some(since) => uptime_since(tx, since, seconds),
        None => seconds,
    };
    // The first interval may have begun before the job did.
    let worked = if before.worked_seconds == 0 {
        quiet.max(1)
    } else {
        seconds
    };
    jobs::add_seconds(tx, job.id, worked, quiet)?;

    let progress: JobProgress = tx.get(job.id)?;
    if is_slow(&progress) && !is_slow(&before) {
        publish_change(tx, job)?;
    }
    let is_stopping = job.state == JobState::Stopping;
    let command_seconds = settings::get_or_default(tx, job.project)?.timeout_seconds;
    let limit = deadlines
        .task_seconds
        .max(COMMANDS_PER_JOB * command_seconds);
    if !is_stopping && progress.worked_seconds >= limit {
        let error = format!(
            "It was stopped after {}.{}",
            format_duration(limit),
            last_step(&progress)
        );
        queue::cancel(tx, job)?;
        return retry::retry_or_give_up(tx, Initiator::System, job, &error);
    }

    let quiet_limit = deadlines.quiet_limit(is_stopping);
    if progress.quiet_seconds < quiet_limit {
        return close_inbox_item(tx, job);
    }
    let item = inbox_item(tx, job, &progress, quiet_limit)?;
    inbox::upsert_or_close(tx, Initiator::System, INBOX_KIND, job.id.0, Some(item))
}

/// Notes that a job has printed something, if any of `events` is output.
pub(super) fn record_output(tx: &Tx, job: &Job, events: &[RunEvent]) -> Result<()> {
    let mut has_output = false;
    let mut step = None;
    for event in events {
        if let Some(Payload::Activity(entry)) = &event.payload {
            has_output = true;
            if entry.kind() == Kind::Status {
                step = Some(first_line(Some(entry.text.as_str())));
            }
        }
    }
    if !has_output {
        return Ok(());
    }
    if is_slow(&tx.get(job.id)?) {
        publish_change(tx, job)?;
    }
    jobs::record_output(tx, job.id, step)?;
    close_inbox_item(tx, job)
}

/// `Some` if a job that has started is in a step that prints nothing.
pub(super) fn wait_reason(db: &Db, job: &Job, worker: &Worker) -> Result<Option<Waiting>> {
    let progress: JobProgress = db.get(job.id)?;
    if !is_slow(&progress) {
        return Ok(None);
    }
    let detail = format!(
        "The {} on {} prints nothing.{}",
        job_name(job.kind),
        worker.name,
        last_step(&progress)
    );
    Ok(waiting(WaitingReason::NoOutput, Some(&worker.name), detail))
}

/// Stops a job and queues it again. A job that was told to stop already is no longer waited for.
pub fn restart(tx: &Tx, initiator: Initiator, job: &Job) -> Result<()> {
    if job.state == JobState::Stopping {
        return queue::remove(tx, job);
    }
    queue::cancel(tx, job)?;
    kinds::handler(job.kind).enqueue_retry(tx, initiator, &job.repeat())
}

pub(super) fn close_inbox_item(tx: &Tx, job: &Job) -> Result<()> {
    inbox::upsert_or_close(tx, Initiator::System, INBOX_KIND, job.id.0, None)
}

fn is_slow(progress: &JobProgress) -> bool {
    progress.quiet_seconds >= SLOW_STEP_SECONDS
}

/// Tells clients that the task's wait reason has changed.
fn publish_change(tx: &Tx, job: &Job) -> Result<()> {
    if let Some(task) = job.task {
        changes::publish_changed(tx, Initiator::System, &tx.get(task)?);
    }
    Ok(())
}

/// A job without a task goes to its worker's owner, who may not be allowed to see its project.
fn inbox_item(tx: &Tx, job: &Job, progress: &JobProgress, limit: u32) -> Result<InboxItem> {
    let worker: Worker = tx.get(job.worker)?;
    let name = job_name(job.kind);
    let duration = format_duration(limit);
    let problem = if job.state == JobState::Stopping {
        format!("has not stopped after {duration}. Retry to go on without waiting for it.")
    } else {
        format!("has printed nothing for {duration}.")
    };
    let Some(task) = job.task else {
        let summary = format!("A {name} on {} {problem}", worker.name);
        return Ok(InboxItem {
            person: Some(worker.owner),
            ..InboxItem::new(tx, job.org, INBOX_KIND, job.id.0, &summary)
        });
    };
    let task: Task = tx.get(task)?;
    let summary = format!(
        "The {name} of {} on {} {problem}{}",
        task.key(),
        worker.name,
        last_step(progress)
    );
    Ok(InboxItem {
        conversation: Some(task.conversation),
        ..InboxItem::new(tx, job.org, INBOX_KIND, job.id.0, &summary)
    })
}

fn last_step(progress: &JobProgress) -> String {
    match &progress.step {
        Some(step) => format!(" Its last step: {step}"),
        None => String::new(),
    }
}

fn job_name(kind: JobKind) -> &'static str {
    match kind {
        JobKind::ProbeRepository => "repository test",
        JobKind::Submit => "submission",
        JobKind::Merge => "merge",
        JobKind::PollPullRequest => "pull request poll",
        JobKind::Cleanup => "cleanup",
        JobKind::Warm => "job for a warm folder",
        JobKind::RemoveWarm => "removal of a warm folder",
        JobKind::Archive => "folder archive",
        JobKind::DetectChanges => "search for changed files",
    }
}
