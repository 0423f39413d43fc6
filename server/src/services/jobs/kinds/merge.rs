//! The merge job: merges a verified task into the base branch, or opens its pull request. A project
//! runs one merge at a time.

use std::collections::BTreeMap;

use belay_protocol::api::{
    MergeState, MergeStrategy, TaskState, Waiting, WaitingReason, WorkerStatus,
};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{TaskId, WorkerId};
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, JobResult};

use belay_protocol::worker::merge::Strategy;

use super::{JobHandler, SpecInputs, TaskStep, cleanup, poll_pr};
use crate::Result;
use crate::db::agents;
use crate::db::conversations::messages;
use crate::db::jobs::{self, Job, JobKind, JobState};
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::revisions::{self, Revision};
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::lifecycle::{AttemptCause, TaskTransition};
use crate::db::tasks::{self, Task};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::jobs::spec::{self, Commands};
use crate::services::jobs::{queue, retry};
use crate::services::revisions::messages::{join_task_keys, merge_message, trailers};
use crate::services::revisions::stack::{self, Stack};
use crate::services::spending::org_pause;
use crate::services::wait_reason::waiting;
use crate::services::{sandbox, workspace_names};
use crate::store::{Db, Json, Tx};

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

    fn folder(&self, db: &Db, task: &Task) -> Result<String> {
        let sandboxed = sandbox::is_task_marked(db, task)?;
        Ok(workspace_names::merge_folder(task.project, sandboxed))
    }
}

impl JobHandler for Merge {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        Some(self)
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        let capability = if settings.pull_requests {
            poll_pr::forge_capability(settings)
        } else {
            Capability::Repositories
        };
        settings.repo.is_some().then_some(capability)
    }

    fn needs_revisions(
        &self,
        db: &Db,
        settings: &RepositorySettings,
        task: Option<&Task>,
    ) -> Result<bool> {
        let Some(task) = task else { return Ok(false) };
        // An older worker would merge everything that the commit contains.
        let leaves_out_work = !stack::resolve_current(db, task)?.left_out.is_empty();
        Ok(leaves_out_work
            || settings.directory.is_some()
            || settings.delete_merged_branches
            || settings.merge_strategy != MergeStrategy::Merge)
    }

    fn blocked_reason(&self, db: &Db, job: &Job) -> Result<Option<Waiting>> {
        // A user who pauses the organization expects the base branch to stop changing too.
        if let Some(paused) = org_pause::blocked_reason(db, job.org)? {
            return Ok(Some(paused));
        }
        for merge in jobs::list_started_merges(db, job.project)? {
            let Some(task) = merge.task else { continue };
            if is_abandoned(db, &merge)? {
                continue;
            }
            let key = tasks::key_of(db, task)?;
            let detail = if merge.state == JobState::Stopping {
                format!("Waiting for an earlier merge of {key} to stop.")
            } else {
                format!("Waiting for {key} to be merged first.")
            };
            return Ok(waiting(WaitingReason::MergeQueue, Some(&key), detail));
        }
        Ok(None)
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
        let stack = stack::resolve_current(tx, &task)?;
        record_stack(tx, &task, &stack)?;
        if settings.pull_requests {
            let poll = poll_pr::pull_request_spec(tx, &settings, repository, task)?;
            return Ok(Some(Work::PullRequest(wire::PullRequest {
                open: true,
                ..poll
            })));
        }

        // The project's merges share one folder, so it belongs to no task.
        cleanup::record_folder_use(tx, &worker, job.project, None, &job.folder)?;
        let checkout = Checkout::Disposable(wire::Disposable {
            commit: changes.submitted_commit.clone(),
            discard: true,
        });
        let commands = Commands::new(tx, &settings, Some(&task), Some(changes.agent))?;
        let mut all_trailers = trailers(tx, &task, changes.agent)?.to_vec();
        for included in &stack.included {
            all_trailers.extend(trailers(tx, &tx.get(included.task)?, included.agent)?);
        }
        let strategy = match settings.merge_strategy {
            MergeStrategy::Merge => Strategy::Merge,
            MergeStrategy::Squash => Strategy::Squash,
            MergeStrategy::Rebase => Strategy::Rebase,
        };
        Ok(Some(Work::Merge(wire::Merge {
            workspace: Some(spec::workspace(
                tx,
                &commands,
                repository,
                checkout,
                changes.agent,
            )?),
            check: commands.script(settings.check_command_for(&task)),
            message: merge_message(&task, &changes, settings.merge_strategy),
            strategy: strategy.into(),
            trailers: all_trailers,
            keep_message: changes.merge_message.is_some(),
            delete_branches: branches_to_delete(tx, &settings, &task, &stack)?,
            excluded: stack.excluded_commits,
            branch: changes.branch,
        })))
    }

    fn on_started(&self, tx: &Tx, job: &Job) -> Result<()> {
        // A late result of the task's earlier merge would be taken for this one's.
        if let Some(task) = job.task {
            for earlier in jobs::list_for_task(tx, task)? {
                if earlier.kind == JobKind::Merge && earlier.state == JobState::Stopping {
                    queue::remove(tx, &earlier)?;
                }
            }
        }
        set_merge_state(tx, Initiator::System, job, MergeState::Merging)
    }

    /// The project's next merge may be on another worker.
    fn on_removed(&self, tx: &Tx, job: &Job) -> Result<()> {
        request_dispatch_for_merges(tx, job)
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

/// Whether the merge was canceled on a worker that is offline. No other merge waits for it: each
/// push names the tip that it expects, so two merges cannot overwrite each other.
fn is_abandoned(db: &Db, merge: &Job) -> Result<bool> {
    Ok(merge.kind == JobKind::Merge
        && merge.state == JobState::Stopping
        && db.get::<Worker>(merge.worker)?.status != WorkerStatus::Online)
}

/// Lets the project's next merge start, if a merge of this task no longer holds it up.
pub fn release_queue_if_abandoned(tx: &Tx, task: TaskId) -> Result<()> {
    for job in jobs::list_for_task(tx, task)? {
        if is_abandoned(tx, &job)? {
            request_dispatch_for_merges(tx, &job)?;
        }
    }
    Ok(())
}

fn request_dispatch_for_merges(tx: &Tx, job: &Job) -> Result<()> {
    for merge in jobs::list_for_project(tx, job.project, JobKind::Merge)? {
        tx.request_dispatch(merge.worker);
    }
    Ok(())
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
        Verdict::Resubmit if !was_resubmitted_in_vain(tx, &task)? => {
            let reason = Some(result.detail);
            tasks::apply(tx, initiator, task.id, TaskTransition::Resubmit, reason)?;
        }
        Verdict::Refused | Verdict::Resubmit | Verdict::WorkLost => {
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

/// Whether the last submission gave the same commit as the one before, so another would too.
fn was_resubmitted_in_vain(db: &Db, task: &Task) -> Result<bool> {
    let published = revisions::list_published(db, task.id)?;
    Ok(task.cause == AttemptCause::Resubmitted
        && matches!(&published[..], [.., before, last] if before.head == last.head))
}

/// Records what a merge that is about to start lands, since those tasks may change meanwhile.
fn record_stack(tx: &Tx, task: &Task, stack: &Stack) -> Result<()> {
    changes::update(tx, Initiator::System, task, |changes| {
        changes.merging_commit = changes.submitted_commit.clone();
        changes.merging_with = Json(stack.included.iter().map(Revision::key).collect());
    })
}

/// The branches that a merge makes unnecessary, each with the commit that it must still be at.
pub fn branches_to_delete(
    db: &Db,
    settings: &RepositorySettings,
    task: &Task,
    stack: &Stack,
) -> Result<BTreeMap<String, String>> {
    let mut branches = BTreeMap::new();
    if settings.delete_merged_branches {
        let current = revisions::find_current(db, task.id)?;
        for revision in stack.included.iter().chain(&current) {
            branches.extend(
                revision
                    .branch
                    .clone()
                    .map(|name| (name, revision.head.clone())),
            );
        }
    }
    Ok(branches)
}

fn record_merge(tx: &Tx, initiator: Initiator, task: &Task, result: JobResult) -> Result<()> {
    let mut included = Vec::new();
    // The result can arrive so late that the task has been reopened and submitted again.
    let mut earlier_commit = None;
    if let Some(changes) = changes::find(tx, task.id)? {
        if changes.merging_commit != changes.submitted_commit {
            earlier_commit = changes.merging_commit;
        }
        for key in changes.merging_with.0 {
            included.extend(revisions::find(tx, key)?);
        }
    }
    let mut notice = result.detail.clone();
    if !included.is_empty() {
        notice += &format!("\n\nThis also merged {}.", join_task_keys(tx, &included)?);
    }
    let mut left_out = stack::resolve_current(tx, task)?.left_out;
    left_out.retain(|revision| !included.iter().any(|landed| landed.key() == revision.key()));
    if !left_out.is_empty() {
        notice += &format!(
            "\n\nThe changes of {} that it built on are left out, because they are no longer accepted.",
            join_task_keys(tx, &left_out)?
        );
    }
    if let Some(commit) = earlier_commit {
        let notice = format!("The task's earlier commit {commit:.10} has landed. {notice}");
        messages::append_notice(tx, initiator, task.conversation, notice)?;
    } else {
        mark_merged(tx, initiator, task, result.commit.clone(), notice)?;
    }

    for revision in included {
        let dependency: Task = tx.get(revision.task)?;
        let notice = format!(
            "Revision {} was merged with {}.",
            revision.number,
            task.key()
        );
        let current = revisions::find_current(tx, dependency.id)?;
        if current.is_none_or(|current| current.head != revision.head) {
            messages::append_notice(tx, initiator, dependency.conversation, notice)?;
            continue;
        }
        // Whoever accepted the task has accepted what it builds on, unless that is their own work.
        if let Some(verifier) = task.verifier
            && dependency.can(TaskTransition::Verify)
            && dependency.completer != Some(verifier)
        {
            let verifier = Initiator::Actor(verifier);
            tasks::apply(tx, verifier, dependency.id, TaskTransition::Verify, None)?;
        }
        mark_merged(tx, initiator, &dependency, result.commit.clone(), notice)?;
    }
    Ok(())
}

fn mark_merged(
    tx: &Tx,
    initiator: Initiator,
    task: &Task,
    commit: Option<String>,
    notice: String,
) -> Result<()> {
    changes::update(tx, initiator, task, |changes| changes.merge_commit = commit)?;
    tasks::set_merge_state(tx, initiator, task.id, Some(MergeState::Merged))?;
    messages::append_notice(tx, initiator, task.conversation, notice)
}
