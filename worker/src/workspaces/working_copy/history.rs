//! Brings commits into a working copy: by merging them, or by applying only the change that they
//! make. A conflict is left in the folder, for an agent to resolve.

use std::collections::HashSet;

use super::WorkingCopy;
use super::commit::COMMIT_ARGUMENTS;
use super::record::UnresolvedRebase;
use crate::workspaces::failure;
use crate::workspaces::mirror::CommitRange;
use crate::workspaces::outcome::{Conflict, JobError, Result};

impl WorkingCopy<'_> {
    pub(super) fn list_conflicts(&self) -> Result<Option<Conflict>> {
        let arguments = [
            "diff-files",
            "--name-only",
            "--diff-filter=U",
            "--ignore-submodules=dirty",
        ];
        let mut files = self.git.lines(&arguments)?;
        files.dedup();
        Ok((!files.is_empty()).then_some(Conflict(files)))
    }

    /// Runs a command that either succeeds or leaves conflicts.
    fn run_merge_command(&mut self, arguments: &[&str]) -> Result<Option<Conflict>> {
        let output = self.git.try_run(arguments)?;
        let conflict = self.list_conflicts()?;
        if !output.succeeded() && conflict.is_none() {
            return Err(JobError::Unexplained(failure::describe(
                arguments[0],
                &output,
            )));
        }
        self.sync_submodules()?;
        Ok(conflict)
    }

    /// Merges a commit into HEAD, with a fast-forward if that is possible.
    pub fn merge(&mut self, commit: &str, message: &str) -> Result<Option<Conflict>> {
        self.mirror.fetch_lfs_objects(commit)?;
        let message = message.replace('\0', "");
        self.run_merge_command(&[
            "merge",
            "--quiet",
            "--ff",
            "--no-edit",
            "--cleanup=whitespace",
            "-m",
            &message,
            commit,
        ])
    }

    /// Stages the change between two commits.
    pub fn apply_change(&mut self, from: &str, to: &str) -> Result<Option<Conflict>> {
        self.mirror.fetch_lfs_objects(to)?;
        let change = self.mirror.create_commit(to, &[from])?;
        let conflict = self.run_merge_command(&["cherry-pick", "--no-commit", &change])?;
        // Otherwise the agent's next commit would get that temporary commit's message.
        self.context
            .files()?
            .remove(&self.git.git_dir.join("MERGE_MSG"))?;
        Ok(conflict)
    }

    /// Adds a range's change to HEAD as one commit, unless HEAD has that change already.
    fn squash(&mut self, range: &CommitRange, message: &str) -> Result<Option<Conflict>> {
        let conflict = self.apply_change(&self.mirror.range_start(range)?, &range.head)?;
        if conflict.is_none() && self.has_staged_changes()? {
            self.commit(message)?;
        }
        Ok(conflict)
    }

    /// Adds a range's commits to HEAD one by one. If that would not give the same files as applying
    /// its whole change, as with a merge that resolved conflicts, adds one commit with `message`.
    pub fn rebase(&mut self, range: &CommitRange, message: &str) -> Result<Option<Conflict>> {
        let onto = self.git.head()?;
        if let Some(conflict) = self.squash(range, message)? {
            let source = range.head.clone();
            self.record.unresolved_rebase = Some(UnresolvedRebase { onto, source });
            return Ok(Some(conflict));
        }
        let squashed = self.git.head()?;
        if squashed == onto || !range.is_linear {
            return Ok(None);
        }
        self.check_out(&onto)?;
        if !self.replay(range)? || self.git.tree_of("HEAD")? != self.git.tree_of(&squashed)? {
            self.check_out(&squashed)?;
        }
        Ok(None)
    }

    /// Returns false at the first conflict.
    fn replay(&self, range: &CommitRange) -> Result<bool> {
        for commit in &range.commits {
            if !self
                .git
                .try_run(&["cherry-pick", "--no-commit", commit])?
                .succeeded()
            {
                return Ok(false);
            }
            let format = "--format=%an%x00%ae%x00%aI%x00%B";
            let original = self.git.run(&["log", "-1", format, commit])?;
            let [name, email, date, message] = original.splitn(4, '\0').collect::<Vec<_>>()[..]
            else {
                return Ok(false);
            };
            let git = self
                .git
                .clone()
                .with_env("GIT_AUTHOR_NAME", name)
                .with_env("GIT_AUTHOR_EMAIL", email)
                .with_env("GIT_AUTHOR_DATE", date);
            git.run_with_input(&COMMIT_ARGUMENTS, message)?;
        }
        Ok(true)
    }

    pub fn add_trailers(&self, message: &str, trailers: &[String]) -> Result<String> {
        let message = message.replace('\0', "");
        let message = message.trim_end();
        // A message that cannot end with trailers needs no git process.
        let body = message.split_once('\n').map_or("", |(_, body)| body);
        if !body.contains(':') && !trailers.is_empty() {
            let mut seen = HashSet::new();
            let distinct = trailers.iter().filter(|trailer| seen.insert(*trailer));
            let distinct: Vec<_> = distinct.map(String::as_str).collect();
            return Ok(format!("{message}\n\n{}", distinct.join("\n")));
        }
        let mut arguments = vec![
            "interpret-trailers",
            "--no-divider",
            "--if-exists=addIfDifferent",
        ];
        for trailer in trailers {
            arguments.extend(["--trailer", trailer]);
        }
        self.mirror
            .git
            .run_with_input(&arguments, format!("{message}\n"))
    }
}
