//! What a job's result means for its task or its project.

use std::fmt::Write;
use std::time::Duration;

use belay_protocol::api::{AccessState, DiffSize, Landing};
use belay_protocol::ids::JobId;
use belay_protocol::limits::{TEXT_BYTES, clip};
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{JobResult, Remark};

use super::queue;
use crate::Result;
use crate::db::conversations::messages;
use crate::db::files::blobs;
use crate::db::jobs::{self, Job, Kind, State};
use crate::db::repositories::changes;
use crate::db::repositories::settings::{self, Access};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::authz::untrusted;
use crate::services::runs::exit::backoff;
use crate::store::{Json, Tx};

/// After this many runs in a row with no result, a job goes to a person.
const MOST_FAULTS: u32 = 5;
/// The same for looks at a pull request, which together last about two hours.
const MOST_FAILED_LOOKS: u32 = 20;
/// Looks at a pull request begin a second apart, and slow down to this.
const SLOWEST_LOOK: Duration = Duration::from_secs(60);
/// A worktree that was kept is looked at again after this long, in case its work has been saved since.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub fn refusal(why: String) -> JobResult {
    JobResult { verdict: Verdict::Refused.into(), detail: why, ..JobResult::default() }
}

pub fn revoked(worker: &Worker) -> JobResult {
    refusal(format!("The worker {} was revoked. Move the agent to another, or assign the task anew.", worker.name))
}

fn again(tx: &Tx, job: &Job, faults: u32, after: Duration) -> Result<()> {
    let (id, state, due_at, rounds) = (JobId::random(), State::Queued, Some(tx.now + after), job.rounds + 1);
    // The worktree may have been given its next cleaning already.
    if job.kind == Kind::Clean && jobs::cleaning_of(tx, job.worker, &job.folder)?.is_some() {
        return Ok(());
    }
    queue::queue(tx, &Job { id, state, due_at, rounds, faults, ..job.clone() })
}

/// A job that came to no result costs its task nothing, and runs again.
pub fn fault(tx: &Tx, initiator: Initiator, job: &Job, why: String) -> Result<()> {
    let faults = job.faults + 1;
    if faults > if job.kind == Kind::Follow { MOST_FAILED_LOOKS } else { MOST_FAULTS } {
        return apply(tx, initiator, job, refusal(format!("{faults} tries in a row came to nothing. The last: {why}")));
    }
    if job.kind == Kind::Merge {
        job.task.map_or(Ok(()), |task| tasks::land(tx, initiator, task, Some(Landing::Queued)))?;
    }
    again(tx, job, faults, backoff(Duration::from_millis(250), faults))
}

/// A push cannot be taken back, so a merge that was stopped too late still counts.
pub fn of_withdrawn(tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
    match job.task {
        Some(task) if result.verdict() == Verdict::Merged => merged(tx, Initiator::System, &tx.get(task)?, result),
        _ => Ok(()),
    }
}

pub fn apply(tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
    let task = job.task.map(|task| tx.get::<Task>(task)).transpose()?;
    match (job.kind, task) {
        (Kind::Access, _) => {
            let (project, worker) = (job.project, job.worker);
            let state = if result.verdict() == Verdict::Done { AccessState::Ok } else { AccessState::Failed };
            settings::note_access(tx, initiator, &Access { project, worker, state, detail: Some(result.detail) })
        }
        (Kind::Clean, task) => cleaned(tx, initiator, job, task, result),
        (Kind::Seal, Some(task)) => sealed(tx, initiator, job, &task, result),
        (Kind::Merge | Kind::Follow, Some(task)) => landed(tx, initiator, job, &task, result),
        (_, None) => Ok(()),
    }
}

fn cleaned(tx: &Tx, initiator: Initiator, job: &Job, task: Option<Task>, result: JobResult) -> Result<()> {
    if result.verdict() == Verdict::Done {
        return Ok(());
    }
    if let Some(task) = task.filter(|_| job.rounds == job.faults) {
        let worker = tx.get::<Worker>(job.worker)?.name;
        messages::notice(
            tx,
            initiator,
            task.conversation,
            format!("Its worktree on {worker} is kept. {}", result.detail),
        )?;
    }
    again(tx, job, 0, KEPT_FOR)
}

fn sealed(tx: &Tx, initiator: Initiator, job: &Job, task: &Task, result: JobResult) -> Result<()> {
    let verdict = result.verdict();
    let JobResult { detail, commit, branch, diff, .. } = result;
    let changed = diff.as_ref().is_some_and(|diff| diff.files > 0);
    let blob = diff.as_ref().and_then(|diff| diff.blob.as_ref()).map(|blob| blob.sha256.clone());
    let vouched = blob.as_ref().map_or(Ok(false), |blob| blobs::was_sent_by(tx, job.worker, blob))?;
    changes::edit(tx, initiator, task, |changes| {
        if let Some(diff) = diff {
            let (files, additions, deletions) = (diff.files, diff.additions, diff.deletions);
            changes.diff_size =
                Some(Json(DiffSize { files, additions, deletions, cut: diff.cut || changed && !vouched }));
            changes.diff = blob.filter(|_| vouched);
        }
        if verdict == Verdict::Done {
            (changes.sealed, changes.branch) = (commit, branch.or(changes.branch.take()));
        }
    })?;
    if verdict == Verdict::Done {
        let proposed = changes::of(tx, task.id)?.is_some_and(|changes| changes.pull_request.is_some());
        let automatic =
            (proposed || settings::of(tx, task.project)?.auto_merge) && untrusted::trigger_of(tx, task)?.is_none();
        tasks::land(
            tx,
            initiator,
            task.id,
            changed.then_some(if automatic { Landing::Pending } else { Landing::Unmerged }),
        )?;
    }
    match verdict {
        Verdict::Done => tasks::apply(tx, initiator, task.id, Change::Pass, None),
        Verdict::Failed => tasks::apply(tx, initiator, task.id, Change::Fail, Some(detail)),
        _ => tasks::apply(tx, initiator, task.id, Change::Stall, Some(detail)),
    }
    .map(drop)
}

fn landed(tx: &Tx, initiator: Initiator, job: &Job, task: &Task, result: JobResult) -> Result<()> {
    let change = match result.verdict() {
        Verdict::Merged => return merged(tx, initiator, task, result),
        Verdict::Done => return proposed(tx, initiator, job, task, result),
        Verdict::Unknown => return fault(tx, initiator, job, result.detail),
        Verdict::Failed => Change::Conflict,
        Verdict::Refused => Change::Stall,
    };
    tasks::apply(tx, initiator, task.id, change, Some(result.detail)).map(drop)
}

fn merged(tx: &Tx, initiator: Initiator, task: &Task, result: JobResult) -> Result<()> {
    changes::edit(tx, initiator, task, |changes| changes.merge_commit = result.commit)?;
    tasks::land(tx, initiator, task.id, Some(Landing::Merged))?;
    messages::notice(tx, initiator, task.conversation, result.detail)
}

/// The pull request is open. What has been said against it since the last look goes back to the agent.
fn proposed(tx: &Tx, initiator: Initiator, job: &Job, task: &Task, result: JobResult) -> Result<()> {
    let Some((known, url)) = changes::of(tx, task.id)?.zip(result.pull_request) else { return Ok(()) };
    if known.pull_request.as_ref() != Some(&url) {
        changes::edit(tx, initiator, task, |changes| changes.pull_request = Some(url.clone()))?;
        messages::notice(tx, initiator, task.conversation, format!("Its pull request is {url}"))?;
    }
    let is_news = |remark: &&Remark| remark.id.as_ref().is_none_or(|id| !known.relayed.0.contains(id));
    let news: Vec<_> = result.remarks.iter().filter(is_news).collect();
    if !news.is_empty() {
        changes::edit(tx, initiator, task, |changes| {
            changes.relayed.0.extend(news.iter().filter_map(|remark| remark.id.clone()))
        })?;
        let mut reason = format!("The pull request {url} needs more work.");
        news.iter().for_each(|remark| _ = write!(reason, "\n\n{}", remark.text));
        return tasks::apply(tx, initiator, task.id, Change::Reject, Some(clip(&reason, TEXT_BYTES).to_owned()))
            .map(drop);
    }
    match job.kind {
        Kind::Follow => again(tx, job, 0, backoff(Duration::from_secs(1), job.rounds + 1).min(SLOWEST_LOOK)),
        _ => tasks::land(tx, initiator, task.id, Some(Landing::PullRequest)),
    }
}
