//! Brings a task's branch up to date with all that the server's spec names: what was pushed to it
//! from elsewhere, its dependencies and its base branch.

use belay_protocol::worker::workspace::Checkout;
use belay_protocol::worker::{self as wire, Branch, Disposable, Workspace};

use super::{LostWork, WorkingCopy};
use crate::workspaces::mirror::CommitRange;
use crate::workspaces::outcome::{Conflict, JobError, Result, file_list, report_status, required};

const WORK_IN_PROGRESS: &str = "Work in progress";

impl WorkingCopy<'_> {
    /// Updates and sets up the folder. An agent starts in spite of anything that it can fix itself.
    pub fn prepare_for_run(&mut self, workspace: &Workspace) -> Result<()> {
        let updated = match required(workspace.checkout.as_ref())? {
            Checkout::Branch(branch) => self.update_branch(branch, workspace.max_file_mib),
            Checkout::Disposable(wanted) => self.update_disposable(wanted).map(|()| None),
        };
        match updated {
            Ok(None) => {}
            Ok(Some(Conflict(files))) => {
                report_status(format!("Conflicts are left in:\n{}", file_list(files)));
            }
            Err(JobError::Failed(reason)) => {
                report_status(format!("The folder is not brought up to date. {reason}"));
            }
            Err(error) => return Err(error),
        }
        match self.set_up(workspace) {
            Ok(()) | Err(JobError::Failed(_)) => {}
            Err(error) => return Err(error),
        }
        self.record.submission = None;
        self.record.is_untouched = false;
        if self.record.lost_work == LostWork::Reported {
            self.record.lost_work = LostWork::None;
        }
        self.save()
    }

    /// Prepares the folder for a read-only run. If no sandbox keeps the run from writing,
    /// [`Self::restore`] then discards what it has changed.
    pub fn prepare_for_reading(&mut self, workspace: &Workspace) -> Result<()> {
        let is_untouched = self.record.is_untouched;
        self.prepare_for_run(workspace)?;
        self.record.is_untouched = is_untouched;
        if !self.context.is_confined() {
            // A person's edits must survive. A merge with conflicts is made again for the next run.
            if !self.is_merging() && self.list_conflicts()?.is_none() {
                self.commit_leftovers(WORK_IN_PROGRESS, workspace.max_file_mib)?;
            }
            self.record.restore_to = Some(self.git.head()?);
        }
        self.save()
    }

    fn update_disposable(&mut self, wanted: &Disposable) -> Result<()> {
        if wanted.commit.is_some() && wanted.commit == self.record.saved_commit {
            return Ok(());
        }
        self.fetch()?;
        let target = self.resolve_or_base(wanted.commit.as_deref())?;
        let has_moved = self.record.saved_commit.as_ref() != Some(&target);
        if has_moved && self.describe_unsaved_work()?.is_none() {
            self.reset_to(&target)?;
        }
        Ok(())
    }

    fn update_branch(&mut self, branch: &Branch, max_file_mib: u32) -> Result<Option<Conflict>> {
        let is_busy = self.is_merging()
            || self.describe_unfinished_operation().is_some()
            || (!self.is_new && self.list_conflicts()?.is_some());
        if is_busy || !self.needs_update(branch)? {
            return Ok(None);
        }
        self.fetch()?;
        self.commit_leftovers(WORK_IN_PROGRESS, max_file_mib)?;
        if let Some(conflict) = self.take_in_published_commit(branch)? {
            return Ok(Some(conflict));
        }
        let mut wanted = Vec::new();
        for dependency in &branch.start_from {
            if branch.merged.contains(dependency) {
                let commit = self.resolve_on_base(dependency)?;
                let message = format!("Merge {commit:.10}");
                wanted.push((commit, message));
                continue;
            }
            let commit = self.mirror.require_commit(dependency)?;
            if !self.record.dependencies.contains(&commit) {
                self.record.dependencies.push(commit.clone());
            }
            wanted.push((commit, format!("Merge {dependency:.10}")));
        }
        if let Some(conflict) = self.drop_stale_commits(branch, WORK_IN_PROGRESS)? {
            return Ok(Some(conflict));
        }
        if branch.catch_up {
            wanted.push((self.base_tip()?, format!("Merge {}", self.record.base)));
        }
        for (commit, message) in wanted {
            if !self.git.contains("HEAD", &commit)?
                && let Some(conflict) = self.rewrite(|copy| copy.merge(&commit, &message))?
            {
                return Ok(Some(conflict));
            }
        }
        self.record.last_commit = Some(self.import_head()?);
        self.apply_revert(branch)
    }

    /// A commit that landed on the base branch, or that branch's tip if a force-push has removed it.
    fn resolve_on_base(&self, landed: &str) -> Result<String> {
        let base_tip = self.base_tip()?;
        Ok(match self.mirror.git.resolve_commit(landed)? {
            Some(commit) if self.mirror.git.contains(&base_tip, &commit)? => commit,
            _ => base_tip,
        })
    }

    fn needs_update(&self, branch: &Branch) -> Result<bool> {
        let has_unknown_tip = branch
            .published
            .as_ref()
            .is_some_and(|commit| !self.record.is_known_tip(commit));
        let needs_revert = branch.revert.is_some() && !self.record.has_applied_revert;
        if branch.catch_up || has_unknown_tip || needs_revert {
            return Ok(true);
        }
        if branch.start_from.is_empty() && branch.dropped.is_empty() {
            return Ok(false);
        }
        let Some(head) = self.git.resolve_commit("HEAD")? else {
            return Ok(false);
        };
        for dependency in &branch.start_from {
            if self.git.resolve_commit(dependency)?.is_none()
                || !self.git.contains(&head, dependency)?
            {
                return Ok(true);
            }
        }
        let base_tip = self.mirror.tip(&self.record.base)?;
        for commit in self.mirror.git.resolve_commits(&branch.dropped)? {
            if self.git.contains(&head, &commit)? && !self.git.contains(&base_tip, &commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Changes the history of a folder whose work is all committed. That gives the set-up new
    /// inputs, and generated changes to tracked files would be in the way.
    fn rewrite<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.context.tracks_setup {
            self.record.setup_inputs = None;
        }
        self.with_rollback(|copy| {
            copy.discard_changes(&copy.git.head()?)?;
            work(copy)
        })
    }

    /// Takes in what the task has published from another folder since this one last published.
    pub fn take_in_published_commit(&mut self, branch: &Branch) -> Result<Option<Conflict>> {
        let Some(published) = &branch.published else {
            return Ok(None);
        };
        if self.record.is_known_tip(published) {
            return Ok(None);
        }
        match self.mirror.find_commit(published)? {
            Some(commit) => self.take_in_branch_tip(&commit, branch),
            None => Ok(None),
        }
    }

    /// Combines HEAD with a new tip of the task's branch. If either side has removed commits since
    /// the two last agreed, those commits do not come back.
    pub fn take_in_branch_tip(&mut self, tip: &str, branch: &Branch) -> Result<Option<Conflict>> {
        let head = self.import_head()?;
        let git = &self.mirror.git;
        let shared = git.resolve_commits(&self.record.saved_commit)?.pop();
        let (is_in_tip, is_in_head) = match &shared {
            Some(shared) => (git.contains(tip, shared)?, git.contains(&head, shared)?),
            None => (true, true),
        };
        let excluded: Vec<_> = self.base_commits(branch).chain(&shared).cloned().collect();
        let message = format!("Merge what was pushed to {}", branch.name);

        let conflict = if is_in_head && !is_in_tip {
            let ours = self.mirror.range(&head, &excluded)?;
            self.rewrite(|copy| copy.rebase_onto(tip, &ours, &message))?
        } else if git.contains(&head, tip)? {
            None
        } else if is_in_tip && !is_in_head {
            let theirs = self.mirror.range(tip, &excluded)?;
            self.rewrite(|copy| copy.rebase(&theirs, &message))?
        } else if let Some(conflict) = self.rewrite(|copy| copy.merge(tip, &message))? {
            // The tip is not recorded, so it is not overwritten if the agent aborts the merge.
            return Ok(Some(conflict));
        } else {
            None
        };
        self.record.add_known_tip(tip);
        self.record.saved_commit = Some(tip.to_owned());
        self.save()?;
        Ok(conflict)
    }

    fn rebase_onto(
        &mut self,
        onto: &str,
        range: &CommitRange,
        message: &str,
    ) -> Result<Option<Conflict>> {
        self.mirror.fetch_lfs_objects(onto)?;
        self.discard_changes(onto)?;
        self.rebase(range, message)
    }

    /// The commits that are, or once were, on the base branch.
    pub fn base_commits<'s>(&'s self, branch: &'s Branch) -> impl Iterator<Item = &'s String> {
        self.record.base_tips.iter().chain(&branch.base_commits)
    }

    /// The commits of other tasks that `head` contains, and the base branch does not.
    pub fn list_dependencies(&self, head: &str, branch: &Branch) -> Result<Vec<String>> {
        let git = &self.mirror.git;
        let base_tip = self.base_tip()?;
        let candidates = self.record.dependencies.iter();
        let candidates = candidates.chain(&branch.builds_on).chain(&branch.dropped);
        let mut dependencies = Vec::new();
        for commit in git.resolve_commits(candidates)? {
            if git.contains(head, &commit)? && !git.contains(&base_tip, &commit)? {
                dependencies.push(commit);
            }
        }
        Ok(dependencies)
    }

    /// The task's own commits in `head`.
    pub fn own_range(&self, head: &str, branch: &Branch) -> Result<CommitRange> {
        let dependencies = self.list_dependencies(head, branch)?;
        self.mirror
            .range(head, self.base_commits(branch).chain(&dependencies))
    }

    /// Rebases the task's own commits if they build on a commit that was removed from the base
    /// branch, or on a dependency that was dropped. Publishing them would bring it back.
    pub fn drop_stale_commits(
        &mut self,
        branch: &Branch,
        message: &str,
    ) -> Result<Option<Conflict>> {
        if branch.existing {
            return Ok(None);
        }
        let head = self.import_head()?;
        let own = self.own_range(&head, branch)?;
        let base_tip = self.base_tip()?;
        let mut kept = self.list_dependencies(&head, branch)?;
        kept.retain(|commit| !branch.dropped.contains(commit));
        kept.extend(self.mirror.git.resolve_commits(&branch.start_from)?);
        kept.retain(|commit| !branch.merged.contains(commit));
        let current = [&kept[..], std::slice::from_ref(&base_tip)].concat();
        let mut is_stale = false;
        for parent in &own.parents {
            is_stale |= !self.mirror.git.any_contains(&current, parent)?;
        }
        if !is_stale {
            return Ok(None);
        }

        report_status("Rebasing the task's commits, because what they built on is gone.");
        self.rewrite(|copy| {
            copy.mirror.fetch_lfs_objects(&base_tip)?;
            copy.discard_changes(&base_tip)?;
            for dependency in &kept {
                let message = format!("Merge {dependency:.10}");
                // Only the old history has the resolution. The merge job will leave out the rest.
                if copy.merge(dependency, &message)?.is_some() {
                    return copy.discard_changes(&head).map(|()| None);
                }
            }
            copy.record.last_commit = Some(copy.import_head()?);
            copy.rebase(&own, message)
        })
    }

    /// Stages the undoing of the change that a revert task names, once.
    pub fn apply_revert(&mut self, branch: &Branch) -> Result<Option<Conflict>> {
        let Some(wire::CommitRange { head, excluded }) = &branch.revert else {
            return Ok(None);
        };
        if self.record.has_applied_revert || branch.published.is_some() {
            self.record.has_applied_revert = true;
            return Ok(None);
        }
        let head = self.mirror.require_commit(head)?;
        let start = self
            .mirror
            .range_start(&self.mirror.range(&head, excluded)?)?;
        self.rewrite(|copy| {
            let conflict = copy.apply_change(&head, &start)?;
            copy.record.has_applied_revert = true;
            Ok(conflict)
        })
    }
}
