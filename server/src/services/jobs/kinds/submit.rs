//! The submit job: commits what an agent left in its folder, runs the check, and publishes the
//! task's branch if the check passes.

use belay_protocol::api::{DiffSize, MergeState, TaskState};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep};
use crate::Result;
use crate::db::files::blobs;
use crate::db::jobs::Job;
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::settings;
use crate::db::repositories::settings::RepositorySettings;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::untrusted;
use crate::services::jobs::spec;
use crate::services::workspace_names;
use crate::store::{Db, Json, Tx};

pub struct Submit;

impl TaskStep for Submit {
    fn is_wanted(&self, state: TaskState, _merge_state: Option<MergeState>) -> bool {
        state == TaskState::Checking
    }

    fn worker(&self, _db: &Db, changes: &CodeChanges) -> Result<WorkerId> {
        Ok(changes.worker)
    }

    fn folder(&self, task: &Task) -> String {
        workspace_names::task_folder(task)
    }
}

impl JobHandler for Submit {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        Some(self)
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        settings.repo.is_some().then_some(Capability::Repositories)
    }

    /// Without a repository, the job only runs the check.
    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let SpecInputs {
            settings,
            repository,
            task: Some(task),
            changes: Some(changes),
            ..
        } = inputs
        else {
            return Ok(None);
        };
        let checkout = Checkout::Branch(spec::branch(tx, &task)?);
        let workspace = repository
            .map(|repository| {
                spec::job_workspace(tx, &settings, repository, checkout, changes.agent)
            })
            .transpose()?;
        Ok(Some(Work::Submit(wire::Submit {
            workspace,
            check: spec::script(&settings, settings.check_command_for(&task)),
            message: commit_message(&task),
        })))
    }

    fn on_started(&self, tx: &Tx, job: &Job) -> Result<()> {
        if let Some(task) = job.task {
            changes::publish_changed(tx, Initiator::System, &tx.get(task)?);
        }
        Ok(())
    }

    fn on_result(&self, tx: &Tx, initiator: Initiator, job: &Job, result: JobResult) -> Result<()> {
        let Some(task) = job.task else { return Ok(()) };
        let task: Task = tx.get(task)?;
        store_changes(tx, initiator, job, &task, &result)?;

        let (transition, reason) = match result.verdict() {
            Verdict::Done => {
                let merge_state = merge_state_after_check(tx, &task, &result)?;
                tasks::set_merge_state(tx, initiator, task.id, merge_state)?;
                (TaskTransition::Pass, None)
            }
            Verdict::Failed => (TaskTransition::Fail, Some(result.detail)),
            Verdict::Refused | Verdict::Unknown | Verdict::Merged => {
                (TaskTransition::Stall, Some(result.detail))
            }
        };
        tasks::apply(tx, initiator, task.id, transition, reason)?;
        Ok(())
    }
}

/// The message of the commit that holds whatever the agent left uncommitted.
fn commit_message(task: &Task) -> String {
    let summary = task.summary.as_deref().unwrap_or_default();
    format!("{}: {}\n\n{summary}", task.key(), task.title)
}

/// Stores the diff and, if the check passed, the commit and its branch.
fn store_changes(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    task: &Task,
    result: &JobResult,
) -> Result<()> {
    // A worker may refer only to a blob that it uploaded itself.
    let diff_blob = match result.diff.as_ref().and_then(|diff| diff.blob.as_ref()) {
        Some(blob) if blobs::was_sent_by(tx, job.worker, &blob.sha256)? => {
            Some(blob.sha256.clone())
        }
        _ => None,
    };
    changes::update(tx, initiator, task, |changes| {
        if let Some(diff) = &result.diff {
            let is_text_missing = diff.files > 0 && diff_blob.is_none();
            changes.diff_size = Some(Json(DiffSize {
                files: diff.files,
                additions: diff.additions,
                deletions: diff.deletions,
                cut: diff.cut || is_text_missing,
            }));
            changes.diff = diff_blob;
        }
        if result.verdict() == Verdict::Done {
            changes.submitted_commit = result.commit.clone();
            if result.branch.is_some() {
                changes.branch = result.branch.clone();
            }
        }
    })
}

/// The merge state of a task whose check has passed. `None` if there is nothing to merge.
fn merge_state_after_check(db: &Db, task: &Task, result: &JobResult) -> Result<Option<MergeState>> {
    let has_changed_files = result.diff.as_ref().is_some_and(|diff| diff.files > 0);
    if !has_changed_files {
        return Ok(None);
    }
    let has_pull_request =
        changes::find(db, task.id)?.is_some_and(|changes| changes.pull_request.is_some());
    let wants_auto_merge =
        has_pull_request || settings::get_or_default(db, task.project)?.auto_merge;
    if wants_auto_merge && untrusted::find_trigger(db, task)?.is_none() {
        Ok(Some(MergeState::Pending))
    } else {
        Ok(Some(MergeState::Unmerged))
    }
}
