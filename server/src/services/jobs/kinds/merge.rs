//! The merge job: merges a verified task into the base branch, or opens its pull request. A project
//! runs one merge at a time.

use belay_protocol::api::{MergeState, TaskState, Waiting, WaitingReason};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep, cleanup, poll_pr};
use crate::Result;
use crate::db::agents;
use crate::db::conversations::messages;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::jobs::{queue, retry, spec};
use crate::services::spending::org_pause;
use crate::services::wait_reason::waiting;
use crate::store::{Db, Tx};

pub struct Merge;

impl TaskStep for Merge {
    fn is_wanted(&self, state: TaskState, merge_state: Option<MergeState>) -> bool {
        state == TaskState::Verified
            && matches!(merge_state, Some(MergeState::Queued | MergeState::Merging))
    }

    /// The commit is published, so it can be merged on whichever worker its agent is on now.
    fn worker(&self, db: &Db, changes: &CodeChanges) -> Result<WorkerId> {
        let current_worker = agents::find(db, changes.agent)?.and_then(|agent| agent.worker);
        Ok(current_worker.unwrap_or(changes.worker))
    }

    fn folder(&self, task: &Task) -> String {
        format!("merging-{}", task.project)
    }
}

impl JobHandler for Merge {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        Some(self)
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        let capability = if settings.pull_requests {
            Capability::PullRequests
        } else {
            Capability::Repositories
        };
        settings.repo.is_some().then_some(capability)
    }

    fn blocked_reason(&self, db: &Db, job: &Job) -> Result<Option<Waiting>> {
        // A user who pauses the organization expects the base branch to stop changing too.
        if let Some(paused) = org_pause::blocked_reason(db, job.org)? {
            return Ok(Some(paused));
        }
        let merges = jobs::list_for_project(db, job.project, JobKind::Merge)?;
        let started_merge = merges.iter().find(|merge| merge.state != JobState::Queued);
        let Some(task_ahead) = started_merge.and_then(|merge| merge.task) else {
            return Ok(None);
        };
        let key = tasks::key_of(db, task_ahead)?;
        let detail = format!("Waiting for {key} to be merged first.");
        Ok(waiting(WaitingReason::MergeQueue, Some(&key), detail))
    }

    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let SpecInputs {
            job,
            worker,
            settings,
            repository,
            task,
            changes,
        } = inputs;
        let (Some(repository), Some(task), Some(changes)) = (repository, task, changes) else {
            return Ok(None);
        };
        if settings.pull_requests {
            let poll = poll_pr::pull_request_spec(repository, task, changes);
            return Ok(Some(Work::PullRequest(wire::PullRequest {
                open: true,
                ..poll
            })));
        }

        // The project's merges share one worktree, so it belongs to no task.
        cleanup::record_worktree_use(tx, &worker, job.project, None, &job.folder)?;
        let checkout = Checkout::Disposable(wire::Disposable {
            commit: changes.submitted_commit,
            discard: true,
        });
        let branch = changes.branch.unwrap_or_default();
        Ok(Some(Work::Merge(wire::Merge {
            workspace: Some(spec::job_workspace(
                tx,
                &settings,
                repository,
                checkout,
                changes.agent,
            )?),
            check: spec::script(&settings, settings.check_command_for(&task)),
            message: format!("Merge {branch}: {}", task.title),
        })))
    }

    fn on_started(&self, tx: &Tx, job: &Job) -> Result<()> {
        set_merge_state(tx, Initiator::System, job, MergeState::Merging)
    }

    /// The project's next merge may be on another worker.
    fn on_removed(&self, tx: &Tx, job: &Job) -> Result<()> {
        for merge in jobs::list_for_project(tx, job.project, JobKind::Merge)? {
            tx.request_dispatch(merge.worker);
        }
        Ok(())
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        match apply_result(tx, initiator, job, result)? {
            MergeProgress::AwaitingPullRequest => {
                set_merge_state(tx, initiator, job, MergeState::PullRequest)
            }
            MergeProgress::Handled => Ok(()),
        }
    }

    /// A push cannot be undone, so a merge that was canceled too late still counts.
    fn on_result_after_cancel(&self, tx: &Tx, job: &Job, result: JobResult) -> Result<()> {
        if result.verdict() == Verdict::Merged
            && let Some(task) = job.task
        {
            record_merge(tx, Initiator::System, &tx.get(task)?, result)?;
        }
        Ok(())
    }

    fn enqueue_retry(&self, tx: &Tx, initiator: Initiator, retry: &Job) -> Result<()> {
        set_merge_state(tx, initiator, retry, MergeState::Queued)?;
        queue::enqueue(tx, retry)
    }
}

fn set_merge_state(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    merge_state: MergeState,
) -> Result<()> {
    if let Some(task) = job.task {
        tasks::set_merge_state(tx, initiator, task, Some(merge_state))?;
    }
    Ok(())
}

/// What is left to do once the result of a merge or a poll has been applied.
pub enum MergeProgress {
    /// The pull request is open and has no new feedback, so it must be polled.
    AwaitingPullRequest,
    /// Nothing: the task was merged, sent back or blocked, or the job will be retried.
    Handled,
}

/// Applies the result of a merge or of a pull request poll, which have the same verdicts.
pub fn apply_result(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    result: JobResult,
) -> Result<MergeProgress> {
    let Some(task) = job.task else {
        return Ok(MergeProgress::Handled);
    };
    let task: Task = tx.get(task)?;
    match result.verdict() {
        Verdict::Done => return poll_pr::record_open_pull_request(tx, initiator, &task, result),
        Verdict::Merged => record_merge(tx, initiator, &task, result)?,
        Verdict::Unknown => retry::retry_or_give_up(tx, initiator, job, &result.detail)?,
        Verdict::Failed => {
            tasks::apply(
                tx,
                initiator,
                task.id,
                TaskTransition::Conflict,
                Some(result.detail),
            )?;
        }
        Verdict::Refused => {
            tasks::apply(
                tx,
                initiator,
                task.id,
                TaskTransition::Stall,
                Some(result.detail),
            )?;
        }
    }
    Ok(MergeProgress::Handled)
}

fn record_merge(tx: &Tx, initiator: Initiator, task: &Task, result: JobResult) -> Result<()> {
    changes::update(tx, initiator, task, |changes| {
        changes.merge_commit = result.commit
    })?;
    tasks::set_merge_state(tx, initiator, task.id, Some(MergeState::Merged))?;
    messages::append_notice(tx, initiator, task.conversation, result.detail)
}
