//! The submit job: makes a revision of a task's work in four steps. It commits what the agent left,
//! inspects what would be published, checks exactly that commit, and publishes it.
//!
//! A repeated job finds nothing left to commit, and skips a check that its commit has passed.

mod diff;
mod inspect;
mod publish;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::revision::Step;
use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{Branch, Diff, JobResult, Revision, Submit, Workspace};

use super::check::{Sharing, check_head, check_plain_folder};
use crate::workspaces::attachments;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{
    JobError, Result, failed, file_list, job_result, report_status, unsupported_spec,
};
use crate::workspaces::working_copy::{LeftoverCommit, LostWork, Submission, WorkingCopy};

const WORK_LOST: &str = "The task's folder disappeared from its worker before the work in it was \
                         published. The folder has been created again, so do that work again.";
const HOOKS_SKIPPED: &str = "Belay committed some of the agent's changes without running the \
                             repository's hooks, because the project does not set \
                             `trust_repository`.";

pub fn run(context: &WorkspaceContext, request: &Submit) -> Result<JobResult> {
    let Some(workspace) = &request.workspace else {
        if let Some(check) = &request.check {
            check_plain_folder(context, check)?;
        }
        return Ok(job_result(Verdict::Done, ""));
    };
    let Some(Checkout::Branch(branch)) = &workspace.checkout else {
        return Err(unsupported_spec());
    };
    let mut job = SubmitJob {
        copy: WorkingCopy::open(context, workspace)?,
        request,
        workspace,
        branch,
        revision: Revision::default(),
        diff: None,
    };
    let mut result = match job.run_steps() {
        Ok(result) => result,
        Err(error @ (JobError::Failed(_) | JobError::Refused(_))) => error.into(),
        Err(error) => return Err(error),
    };
    // A failed check has reported itself.
    if result.verdict() != Verdict::Done && job.revision.step() != Step::Check {
        let mut reason = result.detail.clone();
        context.secrets.apply(&mut reason);
        report_status(format!("The work is not published. {reason}"));
    }
    if !job.revision.head.is_empty() {
        job.revision.notes = job.submission().notes.clone();
        result.revision = Some(job.revision);
        result.diff = job.diff;
    }
    Ok(result)
}

struct SubmitJob<'a> {
    copy: WorkingCopy<'a>,
    request: &'a Submit,
    workspace: &'a Workspace,
    branch: &'a Branch,
    revision: Revision,
    diff: Option<Diff>,
}

impl SubmitJob<'_> {
    fn run_steps(&mut self) -> Result<JobResult> {
        if let Some(conflict) = self.copy.apply_revert(self.branch)? {
            return Err(conflict.into_error("later changes to the base branch"));
        }
        let leftovers = self.commit()?;
        if self.is_work_lost(leftovers.is_some())? {
            return Ok(job_result(Verdict::WorkLost, WORK_LOST));
        }
        let own_head = self.copy.git.head()?;
        self.update_history()?;

        self.revision.set_step(Step::Inspect);
        let lfs_objects = match self.inspect() {
            // The agent can then fix a file without having to rewrite Belay's commit.
            Err(error @ JobError::Failed(_))
                if leftovers.is_some_and(|commit| !commit.is_merge)
                    && self.copy.git.head()? == own_head
                    && self.copy.git.resolve_commit("HEAD~")?.is_some() =>
            {
                self.copy.git.run(&["reset", "--quiet", "HEAD~", "--"])?;
                return Err(error);
            }
            inspected => inspected?,
        };
        self.revision.set_step(Step::Check);
        self.check()?;
        self.revision.set_step(Step::Publish);
        let branch = self.publish(&lfs_objects)?;
        Ok(JobResult {
            commit: Some(self.revision.head.clone()),
            branch: Some(branch),
            ..job_result(Verdict::Done, "")
        })
    }

    fn submission(&mut self) -> &mut Submission {
        self.copy.record.submission.get_or_insert_default()
    }

    fn add_note(&mut self, note: String) -> Result<()> {
        if !self.submission().notes.contains(&note) {
            self.submission().notes.push(note);
        }
        self.copy.save()
    }

    fn commit(&mut self) -> Result<Option<LeftoverCommit>> {
        let message = &self.request.message;
        let commit = self
            .copy
            .commit_leftovers(message, self.workspace.max_file_mib)?;
        if self.copy.record.has_skipped_hooks {
            self.add_note(HOOKS_SKIPPED.to_owned())?;
        }
        let downloads = attachments::list_uncommitted(&self.copy.git)?;
        if !downloads.is_empty() {
            let files = file_list(downloads);
            self.add_note(format!(
                "These downloaded attachments are not in the commit:\n\n{files}"
            ))?;
        }
        if self.copy.git.resolve_commit("HEAD")?.is_none() {
            return Err(self.unrelated_history_error());
        }
        let findings = self.copy.describe_work_outside_head()?;
        if !findings.is_empty() {
            return Err(failed(findings.join("\n\n")));
        }
        self.copy.return_to_task_branch()?;
        Ok(commit)
    }

    /// An agent whose folder was replaced between its runs may believe that its work is there.
    fn is_work_lost(&mut self, has_committed: bool) -> Result<bool> {
        let record = &mut self.copy.record;
        let is_missing = self.copy.is_new && !self.request.may_create_folder;
        if !is_missing && record.lost_work == LostWork::None {
            return Ok(false);
        }
        let has_new_work = has_committed || record.last_commit != Some(self.copy.git.head()?);
        let has_published_work = match &self.branch.published {
            Some(commit) => self.copy.mirror.git.resolve_commit(commit)?.is_some(),
            None => true,
        };
        let has_expected_work = self.request.may_create_folder && has_published_work;
        let is_lost = is_missing || !(has_new_work || has_expected_work);
        record.lost_work = if is_lost {
            LostWork::Reported
        } else {
            LostWork::None
        };
        if !is_lost && has_new_work {
            self.add_note("The task's folder disappeared during the work, and was created again. Anything that was not published by then is missing.".to_owned())?;
        }
        self.copy.save()?;
        Ok(is_lost)
    }

    /// Takes in what others have pushed to the task's branch, and drops what must not be published.
    fn update_history(&mut self) -> Result<()> {
        self.copy.fetch()?;
        if let Some(conflict) = self.copy.take_in_published_commit(self.branch)? {
            return Err(conflict.into_error("what the task has published from another folder"));
        }
        self.take_in_pushed_commits()?;
        if let Some(conflict) = self
            .copy
            .drop_stale_commits(self.branch, &self.request.message)?
        {
            let reason = conflict.into_error("the base branch").message().to_owned();
            return Err(failed(format!(
                "The task's commits built on work that is gone, so they were rebased. {reason}\n\n\
                 Resolve the conflicts in the folder."
            )));
        }
        Ok(())
    }

    fn unrelated_history_error(&self) -> JobError {
        let start = self.copy.record.last_commit.as_deref().unwrap_or_default();
        failed(format!(
            "The folder's commits share no history with the base branch. Run \
             `git reset --soft {start}`, and commit the changes again."
        ))
    }

    /// Returns the ids of the LFS objects to publish.
    fn inspect(&mut self) -> Result<Vec<String>> {
        let head = self.copy.import_head()?;
        let mirror = &self.copy.mirror;
        let with_dependencies = mirror.range(&head, self.copy.base_commits(self.branch))?;
        if with_dependencies.parents.is_empty() {
            return Err(self.unrelated_history_error());
        }
        self.revision.head = head.clone();
        self.revision.base_commits = with_dependencies.parents.clone();
        let dependencies = self.copy.list_dependencies(&head, self.branch)?;
        self.revision.builds_on = mirror.newest_commits(dependencies)?;
        self.revision.protected_paths = self.request.protected_paths.clone();
        for previous in mirror.git.resolve_commits(&self.branch.published)? {
            self.revision.extends_previous = mirror.git.contains(&head, &previous)?;
        }

        let mut excluded = [&with_dependencies.parents[..], &self.revision.builds_on].concat();
        let own = mirror.range(&head, &excluded)?;
        excluded.extend(self.copy.record.continued_from.clone());
        let lfs_objects = inspect::inspect(&self.copy, &mirror.range(&head, &excluded)?)?;

        self.diff = Some(diff::compute(mirror, &own)?);
        let patterns = &self.request.protected_paths;
        self.revision.protected_files =
            diff::list_matching_files(mirror, &with_dependencies, patterns)?;
        self.copy.record.last_commit = Some(head);
        self.copy.save()?;
        Ok(lfs_objects)
    }

    fn check(&mut self) -> Result<()> {
        let Some(check) = &self.request.check else {
            return Ok(());
        };
        let checked = Some((self.revision.head.clone(), check.command.clone()));
        if self.submission().checked != checked {
            check_head(&mut self.copy, self.workspace, check, Sharing::RetryAlone)?;
            self.submission().checked = checked;
            self.copy.save()?;
        }
        Ok(())
    }
}
