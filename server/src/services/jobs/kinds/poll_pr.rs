//! The poll job: reads the state of a task's pull request, and sends new feedback to the agent. It
//! queues the next poll for as long as the pull request stays open.

use std::time::Duration;

use belay_protocol::api::{MergeState, TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};
use belay_protocol::worker::job::Work;
use belay_protocol::worker::{self as wire, Feedback, JobResult};

use super::merge::{self, Merge, MergeProgress};
use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::conversations::messages;
use crate::db::jobs::Job;
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::jobs::queue;
use crate::services::revisions::stack;
use crate::services::runs::retry::backoff;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

/// With their backoff, these retries last about two hours.
const MAX_RETRIES: u32 = 20;
const FIRST_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);

pub struct PollPullRequest;

impl TaskStep for PollPullRequest {
    fn is_wanted(&self, state: TaskState, merge_state: Option<MergeState>) -> bool {
        state == TaskState::Verified && merge_state == Some(MergeState::PullRequest)
    }

    fn worker(&self, db: &Db, changes: &CodeChanges) -> Result<WorkerId> {
        Merge.worker(db, changes)
    }

    fn folder(&self, task: &Task) -> String {
        format!("following-{}", task.id)
    }

    fn external_wait_reason(&self, db: &Db, task: &Task) -> Result<Option<Waiting>> {
        let url = changes::find(db, task.id)?
            .and_then(|changes| changes.pull_request)
            .unwrap_or_default();
        let detail = format!("Waiting for {url} to be merged.");
        Ok(waiting(WaitingReason::PullRequest, Some(&url), detail))
    }
}

impl JobHandler for PollPullRequest {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        Some(self)
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        settings.repo.is_some().then_some(Capability::PullRequests)
    }

    fn needs_revisions(
        &self,
        _: &Db,
        settings: &RepositorySettings,
        _: Option<&Task>,
    ) -> Result<bool> {
        Ok(settings.delete_merged_branches)
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let (Some(repository), Some(task)) = (inputs.repository, inputs.task) else {
            return Ok(None);
        };
        let spec = pull_request_spec(tx, &inputs.settings, repository, task)?;
        Ok(Some(Work::PullRequest(spec)))
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        match merge::apply_result(tx, initiator, job, result)? {
            MergeProgress::AwaitingPullRequest => {
                let interval =
                    backoff(FIRST_POLL_INTERVAL, job.attempt_number()).min(MAX_POLL_INTERVAL);
                queue::enqueue(tx, &job.next_attempt(tx.now + interval))
            }
            MergeProgress::Handled => Ok(()),
        }
    }

    fn on_result_after_cancel(&self, tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
        Merge.on_result_after_cancel(tx, job, result)
    }

    fn max_retries(&self) -> u32 {
        MAX_RETRIES
    }
}

/// A spec that reads the task's pull request, and does not open one.
pub fn pull_request_spec(
    db: &Db,
    settings: &RepositorySettings,
    repository: wire::Repository,
    task: Task,
) -> Result<wire::PullRequest> {
    let stack = stack::resolve_current(db, &task)?;
    let mut spec = wire::PullRequest {
        repository: Some(repository),
        title: format!("{}: {}", task.key(), task.title),
        delete_branches: merge::branches_to_delete(db, settings, &task, &stack)?,
        body: task.summary.unwrap_or_default(),
        ..wire::PullRequest::default()
    };
    if let Some(changes) = changes::find(db, task.id)? {
        spec.branch = changes.branch.unwrap_or_default();
        spec.url = changes.pull_request;
        spec.revision = changes.submitted_commit.map(|head| wire::CommitRange {
            head,
            excluded: stack.excluded_commits,
        });
    }
    Ok(spec)
}

/// Stores the URL of an open pull request. If the pull request has feedback that the agent has not
/// seen, sends the task back to the agent with that feedback.
pub fn record_open_pull_request(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    result: JobResult,
) -> Result<MergeProgress> {
    let (Some(stored), Some(url)) = (changes::find(tx, task.id)?, result.pull_request) else {
        return Ok(MergeProgress::Handled);
    };
    if stored.pull_request.as_ref() != Some(&url) {
        changes::update(tx, initiator, task, |changes| {
            changes.pull_request = Some(url.clone())
        })?;
        messages::append_notice(
            tx,
            initiator,
            task.conversation,
            format!("The task's pull request is {url}"),
        )?;
    }

    let new_feedback: Vec<&Feedback> = result
        .feedback
        .iter()
        .filter(|feedback| {
            feedback
                .id
                .as_ref()
                .is_none_or(|id| !stored.relayed.0.contains(id))
        })
        .collect();
    if new_feedback.is_empty() {
        return Ok(MergeProgress::AwaitingPullRequest);
    }
    changes::update(tx, initiator, task, |changes| {
        changes.relayed.0.extend(
            new_feedback
                .iter()
                .filter_map(|feedback| feedback.id.clone()),
        );
    })?;
    let mut reason = format!("The pull request {url} needs more work.");
    for feedback in new_feedback {
        reason.push_str("\n\n");
        reason.push_str(&feedback.text);
    }
    let reason = truncate(&reason, MAX_TEXT_BYTES).to_owned();
    tasks::apply(tx, initiator, task.id, TaskTransition::Reject, Some(reason))?;
    Ok(MergeProgress::Handled)
}
