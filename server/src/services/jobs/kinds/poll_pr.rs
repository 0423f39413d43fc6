//! The poll job: reads the state of a task's pull request, and sends new feedback to the agent. It
//! queues the next poll for as long as the pull request stays open.

use std::time::Duration;

use belay_protocol::api::{Forge, MergeState, TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{self as wire, Feedback, JobResult};

use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::agents;
use crate::db::conversations::messages;
use crate::db::jobs::Job;
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::merge_queue::Landing;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::jobs::{queue, retry};
use crate::services::revisions::messages::trailers;
use crate::services::revisions::{landing, stack};
use crate::services::runs::retry::backoff;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

/// With their backoff, these retries last about two hours.
const MAX_RETRIES: u32 = 20;
const FIRST_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// Leaves room for the trailers in the 60,000 bytes of a body that a worker sends.
const MAX_SUMMARY_BYTES: usize = 59_000;

pub struct PollPullRequest;

impl TaskStep for PollPullRequest {
    fn is_wanted(&self, state: TaskState, merge_state: Option<MergeState>) -> bool {
        state == TaskState::Verified && merge_state == Some(MergeState::PullRequest)
    }

    /// The commit is published, so any worker will do. This is the one that its agent is on now.
    fn worker(&self, db: &Db, changes: &CodeChanges) -> Result<WorkerId> {
        let current_worker = agents::find(db, changes.agent)?.and_then(|agent| agent.worker);
        Ok(current_worker.unwrap_or(changes.worker))
    }

    fn folder(&self, _db: &Db, task: &Task) -> Result<String> {
        Ok(format!("following-{}", task.id))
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
        settings.repo.is_some().then(|| forge_capability(settings))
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
        match result.verdict() {
            Verdict::Unknown => retry::retry_or_give_up(tx, initiator, job, &result.detail),
            Verdict::Done => {
                if record_open_pull_request(tx, initiator, &tx.get(job.task)?, result)? {
                    let interval =
                        backoff(FIRST_POLL_INTERVAL, job.attempt_number()).min(MAX_POLL_INTERVAL);
                    queue::enqueue(tx, &job.next_attempt(tx.now + interval))?;
                }
                Ok(())
            }
            _ => end_merge(tx, initiator, job, result),
        }
    }

    /// A merge cannot be undone, so one that is found after the poll was canceled still counts.
    fn on_result_after_cancel(&self, tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
        if result.verdict() == Verdict::Merged {
            end_merge(tx, Initiator::System, job, result)?;
        }
        Ok(())
    }

    fn max_retries(&self) -> u32 {
        MAX_RETRIES
    }
}

fn end_merge(tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
    let task: Task = tx.get(job.task)?;
    let Some(changes) = changes::find(tx, task.id)? else {
        return Ok(());
    };
    let merged = Landing {
        commit: changes.merging_commit,
        included: changes.merging_with.0,
    };
    let outcome = landing::outcome_of(result.verdict(), result.commit, result.detail);
    landing::apply(tx, initiator, &task, merged, outcome)
}

/// What a worker needs to open and poll the project's pull requests.
pub fn forge_capability(settings: &RepositorySettings) -> Capability {
    match settings.forge {
        Forge::GitHub => Capability::PullRequests,
        Forge::Gitea | Forge::Forgejo => Capability::Gitea,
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
    let gitea = match settings.forge {
        Forge::GitHub => None,
        Forge::Gitea | Forge::Forgejo => Some(wire::pull_request::Gitea {
            url: settings.forge_url.clone(),
        }),
    };
    let mut spec = wire::PullRequest {
        repository: Some(repository),
        title: format!("{}: {}", task.key(), task.title),
        delete_branches: landing::branches_to_delete(db, settings, &task, &stack)?,
        gitea,
        ..wire::PullRequest::default()
    };
    if let Some(changes) = changes::find(db, task.id)? {
        let summary = truncate(
            task.summary.as_deref().unwrap_or_default(),
            MAX_SUMMARY_BYTES,
        );
        let trailers = trailers(db, &task, changes.agent)?.join("\n");
        spec.body = format!("{summary}\n\n{trailers}").trim_start().to_owned();
        spec.branch = changes.branch.unwrap_or_default();
        spec.url = changes.pull_request;
        spec.relayed = changes.relayed.0;
        spec.revision = changes.submitted_commit.map(|head| wire::CommitRange {
            head,
            excluded: stack.excluded_commits,
        });
    }
    Ok(spec)
}

/// Stores the URL of an open pull request. If the pull request has feedback that the agent has not
/// seen, sends the task back to the agent with that feedback. Returns whether it must be polled.
pub fn record_open_pull_request(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    result: JobResult,
) -> Result<bool> {
    let (Some(stored), Some(url)) = (changes::find(tx, task.id)?, result.pull_request) else {
        return Ok(false);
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

    for warning in result.warnings {
        let id = format!("warning-{warning}");
        if !stored.relayed.0.contains(&id) {
            changes::update(tx, initiator, task, |changes| changes.relayed.0.push(id))?;
            messages::append_notice(tx, initiator, task.conversation, warning)?;
        }
    }

    let mut new_feedback = result.feedback;
    new_feedback.retain(|feedback| {
        feedback
            .id
            .as_ref()
            .is_none_or(|id| !stored.relayed.0.contains(id))
    });
    if new_feedback.is_empty() {
        return Ok(true);
    }
    send_back(tx, initiator, task, &url, new_feedback)?;
    Ok(false)
}

/// Feedback that does not fit into the reason is left for the poll after the next attempt.
fn send_back(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    url: &str,
    new_feedback: Vec<Feedback>,
) -> Result<()> {
    let mut reason = format!("The pull request {url} needs more work.");
    let mut relayed = Vec::new();
    for (index, feedback) in new_feedback.into_iter().enumerate() {
        let paragraph = format!("\n\n{}", feedback.text);
        if index > 0 && reason.len() + paragraph.len() > MAX_TEXT_BYTES {
            break;
        }
        reason += &paragraph;
        relayed.extend(feedback.id);
    }
    changes::update(tx, initiator, task, |changes| {
        changes.relayed.0.extend(relayed)
    })?;
    let reason = truncate(&reason, MAX_TEXT_BYTES).to_owned();
    tasks::apply(tx, initiator, task.id, TaskTransition::Reject, Some(reason))?;
    Ok(())
}
