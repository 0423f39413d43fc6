//! The submit job: makes a revision of the work in an agent's folder. The worker commits, inspects,
//! checks and publishes it.

use belay_protocol::api::{DiffSize, MergeState, SubmitStep, TaskState};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::revision::Step;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, JobResult};

use super::{JobHandler, SpecInputs, TaskStep, cleanup};
use crate::Result;
use crate::db::files::blobs;
use crate::db::jobs::Job;
use crate::db::repositories::changes::{self, CodeChanges};
use crate::db::repositories::revisions::{self, Revision};
use crate::db::repositories::settings::{self, RepositorySettings};
use crate::db::tasks::history::{self, HistoryKind};
use crate::db::tasks::lifecycle::{AttemptCause, TaskTransition};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::admission::capabilities;
use crate::services::jobs::spec::{self, Commands};
use crate::services::revisions::{merge_approval, messages, stack};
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

    fn folder(&self, _db: &Db, task: &Task) -> Result<String> {
        Ok(workspace_names::task_folder(task))
    }
}

impl JobHandler for Submit {
    fn task_step(&self) -> Option<&dyn TaskStep> {
        Some(self)
    }

    fn required_capability(&self, settings: &RepositorySettings) -> Option<Capability> {
        settings.repo.is_some().then_some(Capability::Repositories)
    }

    fn needs_revisions(
        &self,
        _: &Db,
        settings: &RepositorySettings,
        task: Option<&Task>,
    ) -> Result<bool> {
        Ok(capabilities::work_needs_revisions(settings, task))
    }

    /// Without a repository, the job only runs the check.
    fn build_spec(&self, tx: &Tx, inputs: SpecInputs) -> Result<Option<Work>> {
        let SpecInputs {
            job,
            worker,
            settings,
            repository,
            task: Some(task),
            changes: Some(changes),
        } = inputs
        else {
            return Ok(None);
        };
        let commands = Commands::new(tx, &settings, Some(&task), Some(changes.agent))?;
        let mut submit = wire::Submit {
            check: commands.script(settings.check_command_for(&task)),
            ..wire::Submit::default()
        };
        if let Some(repository) = repository {
            cleanup::record_folder_use(tx, &worker, job.project, job.task, &job.folder)?;
            let checkout = Checkout::Branch(spec::branch(tx, &settings, &task)?);
            submit.workspace = Some(spec::workspace(
                tx,
                &commands,
                repository,
                checkout,
                changes.agent,
            )?);
            submit.message = messages::commit_message(tx, &task, changes.agent)?;
            submit.protected_paths = settings.protected_paths.0.clone();
            submit.may_create_folder = task.cause == AttemptCause::Resubmitted
                || (task.reverts.is_some() && task.attempts == 0)
                || (task.completer != Some(changes.agent) && changes.submitted_commit.is_some());
        }
        Ok(Some(Work::Submit(submit)))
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
        store_result(tx, initiator, job, &task, &result)?;

        let (transition, reason) = match result.verdict() {
            Verdict::Done => {
                let merge_state = merge_state_after_check(tx, &task, &result)?;
                tasks::set_merge_state(tx, initiator, task.id, merge_state)?;
                (TaskTransition::Pass, None)
            }
            Verdict::Failed => (TaskTransition::Fail, Some(result.detail)),
            Verdict::WorkLost => (TaskTransition::Redo, Some(result.detail)),
            Verdict::Refused | Verdict::Unknown | Verdict::Merged | Verdict::Resubmit => {
                (TaskTransition::Stall, Some(result.detail))
            }
        };
        tasks::apply(tx, initiator, task.id, transition, reason)?;
        Ok(())
    }
}

/// Stores the revision and the diff and, if the revision was published, its commit and branch.
fn store_result(
    tx: &Tx,
    initiator: Initiator,
    job: &Job,
    task: &Task,
    result: &JobResult,
) -> Result<()> {
    // A worker may refer only to a blob that it uploaded itself.
    let diff = match result.diff.as_ref().and_then(|diff| diff.blob.as_ref()) {
        Some(blob) if blobs::was_sent_by(tx, job.worker, &blob.sha256)? => {
            Some(blob.sha256.clone())
        }
        _ => None,
    };
    let diff_size = result.diff.as_ref().map(|reported| {
        Json(DiffSize {
            files: reported.files,
            additions: reported.additions,
            deletions: reported.deletions,
            cut: reported.cut || (reported.files > 0 && diff.is_none()),
        })
    });
    if let Some(reported) = &result.diff {
        history::add(tx, task.id, HistoryKind::File, &reported.paths)?;
    }
    let revision = new_revision(tx, task, result)?;
    if let Some(revision) = &revision {
        let with_diff = Revision {
            diff: diff.clone(),
            diff_size: diff_size.clone(),
            ..revision.clone()
        };
        revisions::insert(tx, &with_diff)?;
    }
    changes::update(tx, initiator, task, |changes| {
        if diff_size.is_some() {
            changes.diff_size = diff_size;
            changes.diff = diff;
        }
        if let Some(revision) = revision.filter(|revision| revision.failed_step.is_none()) {
            // A pull request belongs to one branch.
            if changes.branch != revision.branch {
                changes.pull_request = None;
            }
            changes.submitted_commit = Some(revision.head);
            changes.branch = revision.branch;
            changes.base = revision.base;
        }
    })
}

/// The revision that a result describes, without its diff. `None` if the job made no commit.
fn new_revision(tx: &Tx, task: &Task, result: &JobResult) -> Result<Option<Revision>> {
    // A worker that lacks the capability `revisions` reports only a published commit.
    let reported = result.revision.clone().or_else(|| {
        Some(wire::Revision {
            head: result.commit.clone()?,
            step: Step::Publish.into(),
            ..wire::Revision::default()
        })
    });
    let (Some(reported), Some(changes)) = (reported, changes::find(tx, task.id)?) else {
        return Ok(None);
    };
    let step = match reported.step() {
        Step::Commit => SubmitStep::Commit,
        Step::Inspect => SubmitStep::Inspect,
        Step::Check => SubmitStep::Check,
        Step::Publish => SubmitStep::Publish,
    };
    let mut base_commits = reported.base_commits;
    let mut builds_on = Vec::new();
    for commit in reported.builds_on {
        match revisions::find_by_head(tx, task.project, &commit)? {
            Some(dependency) => builds_on.push(dependency.key()),
            // It is the merge commit of a dependency, and the base branch has lost it.
            None => base_commits.push(commit),
        }
    }
    let settings = settings::get_or_default(tx, task.project)?;
    let check = settings.check_command_for(task);
    let is_published = result.verdict() == Verdict::Done;
    Ok(Some(Revision {
        task: task.id,
        number: revisions::latest_number(tx, task.id)?.unwrap_or(0) + 1,
        agent: changes.agent,
        head: reported.head,
        branch: result.branch.clone().or(changes.branch),
        base: spec::base_branch(tx, &settings, Some(task))?,
        base_commits: Json(base_commits),
        builds_on: Json(builds_on),
        failed_step: (!is_published).then_some(step),
        check_command: check
            .filter(|_| step >= SubmitStep::Check)
            .map(str::to_owned),
        diff: None,
        diff_size: None,
        created_at: tx.now,
        extends_previous: reported.extends_previous,
        protected_paths: Json(reported.protected_paths),
        protected_files: Json(reported.protected_files),
        notes: Json(reported.notes),
        reason: (!is_published).then(|| result.detail.clone()),
    }))
}

/// The merge state of a task whose check has passed. `None` if there is nothing to merge.
fn merge_state_after_check(db: &Db, task: &Task, result: &JobResult) -> Result<Option<MergeState>> {
    let has_own_changes = result.diff.as_ref().is_some_and(|diff| diff.files > 0);
    let included = stack::resolve_current(db, task)?.included;
    if !has_own_changes && !included.iter().any(Revision::has_own_changes) {
        return Ok(None);
    }
    if merge_approval::is_automatic(db, task)? && !merge_approval::needs_person(db, task)? {
        Ok(Some(MergeState::Pending))
    } else {
        Ok(Some(MergeState::Unmerged))
    }
}
