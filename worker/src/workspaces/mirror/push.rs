//! Changes a branch of the repository, and only if the branch is where the caller last saw it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::{Mirror, local_path};
use crate::workspaces::failure;
use crate::workspaces::outcome::{JobError, Result, failed, report_status};

/// A push is silent while the repository's hooks run, so it may be silent for longer than a fetch.
const PUSH_STALL_FACTOR: u32 = 5;
/// Git holds a ref's lock for milliseconds.
const STALE_LOCK_AGE: Duration = Duration::from_secs(10);
/// What forges say when they refuse a file or a push for its size, or a commit for a secret in it.
const CONTENT_PHRASES: [&str; 6] = [
    "error: 413",
    "http 413",
    "exceeds maximum allowed size",
    "file size limit",
    "push cannot contain secrets",
    "secrets detected",
];

pub enum PushOutcome {
    Pushed,
    /// The branch is no longer at the expected commit.
    BranchMoved,
    /// A rule of the repository forbids the push, for this reason.
    Rejected(String),
}

struct BranchUpdate<'a> {
    branch: &'a str,
    expected: Option<&'a str>,
    commit: Option<&'a str>,
}

impl Mirror<'_> {
    /// Moves `branch` from `expected` to `commit`. `None` stands for no branch.
    pub fn push(
        &self,
        branch: &str,
        expected: Option<&str>,
        commit: Option<&str>,
    ) -> Result<PushOutcome> {
        self.push_all(&[BranchUpdate {
            branch,
            expected,
            commit,
        }])
    }

    /// The outcome is `Pushed` only if every update succeeds.
    fn push_all(&self, updates: &[BranchUpdate]) -> Result<PushOutcome> {
        let _lock = self.lock()?;
        let mut leases = Vec::new();
        let mut refspecs = Vec::new();
        for update in updates {
            let reference = format!("refs/heads/{}", update.branch);
            let expected = update.expected.unwrap_or_default();
            leases.push(format!("--force-with-lease={reference}:{expected}"));
            refspecs.push(format!("{}:{reference}", update.commit.unwrap_or_default()));
            if let Some(path) = local_path(&self.url) {
                remove_stale_locks(self.owner.git_dir.as_deref().unwrap_or(path), &reference);
            }
        }
        let mut arguments = vec![
            "push",
            "--progress",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ];
        arguments.extend(leases.iter().map(String::as_str));
        if local_path(&self.url).is_some() {
            // Never change the files or the current branch of a local checkout, whatever its
            // configuration allows.
            arguments.push("--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack");
        }
        arguments.push("origin");
        arguments.extend(refspecs.iter().map(String::as_str));
        let git = self.remote_git(self.stall_timeout * PUSH_STALL_FACTOR);
        let output = git.try_run(&arguments)?;
        if output.succeeded() {
            return Ok(PushOutcome::Pushed);
        }

        let stderr = output.stderr.to_lowercase();
        let reason = failure::describe("push", &output);
        if ["(stale info)", "but expected", "(incorrect old value"]
            .iter()
            .any(|phrase| stderr.contains(phrase))
        {
            return Ok(PushOutcome::BranchMoved);
        }
        if CONTENT_PHRASES.iter().any(|phrase| stderr.contains(phrase)) {
            return Err(failed(format!(
                "The repository refuses the content of these commits. Rewrite them without it.\n\n\
                 {reason}"
            )));
        }
        // A hook can print anything, so its words do not decide the class.
        if stderr.contains("hook declined") {
            return Ok(PushOutcome::Rejected(reason));
        }
        match failure::remote_error("push", &output) {
            JobError::Unexplained(_) if stderr.contains("rejected]") => {
                Ok(PushOutcome::Rejected(reason))
            }
            error => Err(error),
        }
    }

    /// Deletes each branch that is still at its commit. The work has landed by now, so a failure
    /// is only reported.
    pub fn delete_merged_branches(&self, branches: &BTreeMap<String, String>) {
        if branches.len() > 1 {
            return self.delete_many_branches(branches);
        }
        for (branch, commit) in branches {
            match self.push(branch, Some(commit), None) {
                Ok(PushOutcome::Pushed) => report_status(format!("Deleted the branch {branch}.")),
                Ok(PushOutcome::BranchMoved) => {}
                Ok(PushOutcome::Rejected(reason)) => {
                    report_status(format!("The branch {branch} is kept. {reason}"));
                }
                Err(error) => {
                    report_status(format!("The branch {branch} is kept. {}", error.message()));
                }
            }
        }
    }

    /// One push deletes each branch that it can, whatever happens to the others.
    fn delete_many_branches(&self, branches: &BTreeMap<String, String>) {
        let updates = branches.iter().map(|(branch, commit)| BranchUpdate {
            branch,
            expected: Some(commit),
            commit: None,
        });
        report_status(match self.push_all(&updates.collect::<Vec<_>>()) {
            Ok(PushOutcome::Pushed) => format!("Deleted {} branches.", branches.len()),
            Ok(PushOutcome::BranchMoved) => "Deleted the branches that have not moved.".to_owned(),
            Ok(PushOutcome::Rejected(reason)) => format!("Some branches are kept. {reason}"),
            Err(error) => format!("Some branches are kept. {}", error.message()),
        });
    }
}

/// A push into a local repository runs under this worker, and so can be killed holding these locks.
fn remove_stale_locks(git_dir: &Path, reference: &str) {
    for name in [reference, "HEAD", "packed-refs"] {
        let lock = git_dir.join(format!("{name}.lock"));
        let modified = lock.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_LOCK_AGE)) {
            let _ = std::fs::remove_file(lock);
        }
    }
}
