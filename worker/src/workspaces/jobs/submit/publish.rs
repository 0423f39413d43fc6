//! Publishes a revision on the task's branch. Only a tip that this task knows is ever replaced.

use belay_protocol::worker::RepositoryFailure;

use super::SubmitJob;
use crate::workspaces::mirror::PushOutcome;
use crate::workspaces::outcome::{JobError, Result, failed, refused, report_status};

impl SubmitJob<'_> {
    fn branch_name(&self) -> String {
        let name = self.copy.record.branch.as_ref();
        name.unwrap_or(&self.branch.name).clone()
    }

    /// Moves the task to a branch name that the repository does not have yet.
    fn rename_branch(&mut self) -> Result<()> {
        let name = self.copy.mirror.unused_branch_name(&self.branch_name())?;
        if name != self.branch_name() {
            self.copy.git.run(&["branch", "-M", "--", &name])?;
            self.copy.record.branch = Some(name);
            self.copy.save()?;
        }
        Ok(())
    }

    /// Combines HEAD with what someone else has pushed to the task's branch, or leaves a branch
    /// that was never the task's.
    pub(super) fn take_in_pushed_commits(&mut self) -> Result<()> {
        let name = self.branch_name();
        let head = self.copy.import_head()?;
        let git = &self.copy.mirror.git;
        let Some(tip) = self.copy.mirror.find_tip(&name)? else {
            return self.rename_branch();
        };
        let is_in_base = git.contains(&self.copy.base_tip()?, &tip)?;
        let is_pushed_by_agent = git.contains(&head, &tip)? && !is_in_base;
        let has_published = self.copy.record.saved_commit.is_some();

        if self.copy.record.is_latest_tip(&tip) {
            return self.require_existing_commits(&head);
        }
        if !has_published && !is_pushed_by_agent {
            return self.rename_branch();
        }
        if let Some(conflict) = self.copy.take_in_branch_tip(&tip, self.branch)? {
            return Err(conflict.into_error(&format!("what someone else pushed to {name}")));
        }
        if self.branch.existing {
            self.copy.record.continued_from = Some(tip.clone());
        }
        if self.copy.git.head()? != head {
            self.add_note(format!(
                "It includes what someone else pushed to {name}, up to {tip:.10}."
            ))?;
        }
        self.require_existing_commits(&self.copy.git.head()?)
    }

    fn require_existing_commits(&self, head: &str) -> Result<()> {
        let Some(start) = &self.copy.record.continued_from else {
            return Ok(());
        };
        if self.copy.git.contains(head, start)? {
            return Ok(());
        }
        Err(failed(format!(
            "The task continues the branch {}, and Belay does not rewrite the commits that others \
             made there. Put your commits on top of {start:.12}. To bring in the base branch, merge \
             it.",
            self.branch_name()
        )))
    }

    /// Returns the branch's name.
    pub(super) fn publish(&mut self, lfs_objects: &[String]) -> Result<String> {
        let head = self.revision.head.clone();
        let name = self.branch_name();
        let mirror = &self.copy.mirror;
        // The lease must name the tip that was taken in, and not one that a later fetch has seen.
        let tip = mirror.find_tip(&name)?;
        if tip
            .as_ref()
            .is_some_and(|tip| *tip != head && !self.copy.record.is_latest_tip(tip))
        {
            return Err(branch_moved_error(&name));
        }
        // A commit that is on the base branch already needs no branch of its own.
        let needs_branch =
            self.branch.existing || !mirror.git.contains(&self.copy.base_tip()?, &head)?;
        let target = needs_branch.then_some(head.as_str());

        self.copy.record.add_known_tip(&head);
        self.copy.save()?;
        if tip.as_deref() != target {
            mirror.push_lfs_objects(lfs_objects)?;
            match mirror.push(&name, tip.as_deref(), target)? {
                PushOutcome::Pushed if needs_branch => {
                    report_status(format!("Pushed {name} at {head:.10}."));
                }
                PushOutcome::Pushed => report_status(format!("Deleted the branch {name}.")),
                PushOutcome::BranchMoved => return Err(branch_moved_error(&name)),
                PushOutcome::Rejected(reason) => match tip {
                    Some(tip) if !self.branch.existing && !mirror.git.contains(&head, &tip)? => {
                        return self.publish_on_new_branch(&name, lfs_objects);
                    }
                    _ => return Err(refused(reason)),
                },
            }
        }
        self.copy.record.saved_commit = Some(head);
        self.copy.save()?;
        Ok(name)
    }

    /// For a repository that forbids rewriting a branch.
    fn publish_on_new_branch(&mut self, old_name: &str, lfs_objects: &[String]) -> Result<String> {
        self.add_note(format!(
            "The repository does not allow rewriting {old_name}, so that branch still has the \
             commits that the agent removed. They will not be merged."
        ))?;
        self.rename_branch()?;
        self.publish(lfs_objects)
    }
}

/// The repeated job takes the new commits in.
fn branch_moved_error(name: &str) -> JobError {
    let message = format!("Someone pushed to {name} while the task was being checked.");
    JobError::Unavailable(RepositoryFailure::Transient, message)
}
