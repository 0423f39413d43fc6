//! Finds work that exists only in a working copy, and not in its HEAD or in the repository.

use std::path::Path;

use super::WorkingCopy;
use super::submodules::list_gitlinks;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::{Result, file_list};

fn has_stash(git: &Git) -> Result<bool> {
    Ok(git.resolve_commit("refs/stash")?.is_some())
}

/// Whether HEAD or a local branch has a commit that no remote branch, tag or known commit has.
fn has_unpushed_commits(git: &Git, known: &[String]) -> Result<bool> {
    let mut arguments = vec!["rev-list", "-1", "--ignore-missing", "HEAD", "--branches"];
    arguments.extend(["--not", "--remotes"]);
    arguments.extend(known.iter().map(String::as_str));
    Ok(!git.run(&arguments)?.is_empty())
}

impl WorkingCopy<'_> {
    /// Describes what would be lost if the folder were removed. Ignored files do not count.
    pub fn describe_unsaved_work(&self) -> Result<Option<&'static str>> {
        let record = &self.record;
        if record.discard {
            return Ok(None);
        }
        let work = self.list_unstaged_work()?;
        let mut gitlinks = list_gitlinks(&self.git)?.into_iter().map(|(path, _)| path);
        let submodules = self.open_submodules()?;
        let is_nested_repository = |path: String| {
            self.context.folder().join(&path).join(".git").exists()
                && !submodules.iter().any(|submodule| submodule.0 == path)
        };
        if work.iter().any(|file| file.name().ends_with('/')) || gitlinks.any(is_nested_repository)
        {
            return Ok(Some("a git repository of its own"));
        }
        if !work.is_empty() || self.has_staged_changes()? {
            return Ok(Some("changes that are not committed"));
        }
        if has_stash(&self.git)? {
            return Ok(Some("a stash"));
        }
        let mut known = [
            &record.known_tips[..],
            &record.base_tips,
            &record.dependencies,
        ]
        .concat();
        known.extend(record.saved_commit.clone());
        if has_unpushed_commits(&self.git, &known)? {
            return Ok(Some("commits that are not pushed"));
        }
        for (path, git) in &submodules {
            let checked_out = Vec::from_iter(record.submodules.get(path).cloned());
            if has_stash(git)? || has_unpushed_commits(git, &checked_out)? {
                return Ok(Some("work in a submodule that is not pushed"));
            }
        }
        Ok(None)
    }

    /// Describes, with the remedy, work that a revision of HEAD would leave out.
    pub fn describe_work_outside_head(&self) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        if has_stash(&self.git)? {
            let stashes = self.git.lines(&["stash", "list"])?;
            findings.push(format!(
                "The stash holds changes that would be left out:\n\n{}\n\nApply them with \
                 `git stash pop`, or discard them with `git stash drop`.",
                file_list(stashes)
            ));
        }
        for (path, git) in self.open_submodules()? {
            if has_stash(&git)? {
                findings.push(format!(
                    "The submodule {path} has a stash, whose changes would be left out. Belay does \
                     not push to a submodule's repository, so discard them with `git stash drop`, or \
                     block the task and ask for them to be made there."
                ));
            }
        }

        let mut branches = Vec::new();
        let unmerged = [
            "for-each-ref",
            "--no-merged=HEAD",
            "--format=%(refname)",
            "refs/heads",
        ];
        for reference in self.git.lines(&unmerged)? {
            if self.has_commits_outside_head(&reference)? {
                branches.push(reference.trim_start_matches("refs/heads/").to_owned());
            }
        }
        if !branches.is_empty() {
            findings.push(format!(
                "These branches have commits that HEAD does not, and that would be left out:\n\n{}\n\n\
                 Merge them, or delete them with `git branch -D`.",
                file_list(branches)
            ));
        }

        let listed = self.git.lines(&["worktree", "list", "--porcelain"])?;
        let paths = listed
            .iter()
            .filter_map(|line| line.strip_prefix("worktree "));
        let worktrees: Vec<_> = paths
            .skip(1)
            .filter(|path| Path::new(path).exists())
            .collect();
        if !worktrees.is_empty() {
            findings.push(format!(
                "Changes in these other worktrees would be left out:\n\n{}\n\nBring what you need \
                 into the task's folder, and remove them with `git worktree remove`.",
                file_list(worktrees)
            ));
        }
        Ok(findings)
    }

    /// A commit that HEAD has in another form, as after a rebase, does not count. Nor does a local
    /// copy of someone else's branch.
    fn has_commits_outside_head(&self, reference: &str) -> Result<bool> {
        let own_branch = self.record.branch.as_deref().unwrap_or_default();
        let skip_own_branch = format!("--exclude=origin/{own_branch}");
        let difference = format!("HEAD...{reference}");
        let mut arguments = vec![
            "rev-list",
            "--ignore-missing",
            "--cherry-pick",
            "--right-only",
        ];
        arguments.extend([
            "--no-merges",
            &difference,
            "--not",
            &skip_own_branch,
            "--remotes",
        ]);
        let others = self
            .record
            .base_tips
            .iter()
            .chain(&self.record.dependencies);
        arguments.extend(others.map(String::as_str));
        Ok(!self.git.run(&arguments)?.is_empty())
    }
}
