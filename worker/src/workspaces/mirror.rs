//! The worker's bare copy of a repository. Every fetch and push goes through it, one at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use belay_protocol::worker::Repository;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::context::WorkspaceContext;
use super::git::{self, Git};
use super::outcome::{JobError, Result, refused, report_status};
use crate::data_dir::create_private_folder;

const COMMON_BASE_BRANCHES: [&str; 2] = ["main", "master"];

/// Where a repository's mirror is, inside the `mirrors` folder.
///
/// A mirror is never moved, because its worktrees refer to it by absolute path and an agent may be
/// running in one. Each worktree stays with the mirror that it was created from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MirrorLayout {
    /// `NAME/.git`, for all new worktrees. Claude Code asks for approval of every git command in
    /// a worktree unless the path of its git directory has a component named exactly `.git`.
    #[default]
    Nested,
    /// `NAME.git`, for worktrees whose record names no layout.
    Flat,
}

pub struct Mirror<'a> {
    pub git: Git<'a>,
    url: String,
    lock_path: PathBuf,
}

fn local_path(url: &str) -> Option<&Path> {
    Some(url.strip_prefix("file://").unwrap_or(url))
        .filter(|path| path.starts_with('/'))
        .map(Path::new)
}

impl<'a> Mirror<'a> {
    pub fn for_repository(
        context: &'a WorkspaceContext,
        repository: &Repository,
        layout: MirrorLayout,
    ) -> Result<Self> {
        match &repository.only_on {
            Some(worker) => Err(refused(format!(
                "The repository is a path on the worker {worker}. Use an agent there, or \
                 give the project a URL."
            ))),
            None => Ok(Self::for_url(context, &repository.url, layout)),
        }
    }

    pub fn for_url(context: &'a WorkspaceContext, url: &str, layout: MirrorLayout) -> Self {
        let repository_name = url
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default();
        let readable: String = repository_name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let name = format!("{readable}-{}", hex::encode(&Sha256::digest(url)[..8]));
        let stem = context.data_dir.mirrors_folder().join(name);
        let path = match layout {
            MirrorLayout::Nested => stem.join(".git"),
            MirrorLayout::Flat => stem.with_extension("git"),
        };
        Self {
            git: Git::bare(context, &path),
            url: url.to_owned(),
            lock_path: stem.with_extension("lock"),
        }
    }

    pub fn path(&self) -> &PathBuf {
        &self.git.git_dir
    }

    /// Held while the mirror's refs or its list of worktrees change.
    pub fn lock(&self) -> Result<File> {
        create_private_folder(&self.git.context.data_dir.mirrors_folder())?;
        let lock = File::create(&self.lock_path)?;
        lock.lock()?;
        Ok(lock)
    }

    /// Creates an empty mirror, unless it exists.
    pub fn create(&self) -> Result<()> {
        let _lock = self.lock()?;
        if self
            .git
            .try_run(&["config", "--local", "remote.origin.fetch"], "")?
            .failure
            .is_some()
        {
            create_private_folder(self.path())?;
            self.git.run(&["init", "--quiet", "--bare"])?;
            self.git
                .run(&["config", "--", "remote.origin.url", &self.url])?;
            self.git.run(&[
                "config",
                "remote.origin.fetch",
                "+refs/heads/*:refs/remotes/origin/*",
            ])?;
        }
        Ok(())
    }

    pub fn fetch(&self) -> Result<()> {
        if !self.path().exists() {
            report_status(format!("Cloning {}", self.url));
        }
        self.create()?;
        let _lock = self.lock()?;
        self.git.run(&[
            "fetch",
            "--quiet",
            "--prune",
            "--no-recurse-submodules",
            "origin",
        ])?;
        Ok(())
    }

    /// The base branch's name. Asks the repository only if the project names no base.
    pub fn base_branch(&self, repository: &Repository) -> Result<String> {
        match &repository.base {
            Some(base) => Ok(base.clone()),
            None => self.query_base_branch(repository),
        }
    }

    /// Asks the repository for its base branch, which also tests that it can be read. Fetches
    /// nothing.
    pub fn query_base_branch(&self, repository: &Repository) -> Result<String> {
        let candidates = repository
            .base
            .iter()
            .map(String::as_str)
            .chain(COMMON_BASE_BRANCHES);
        let patterns: Vec<_> = candidates
            .map(|name| format!("refs/heads/{name}"))
            .collect();
        let mut arguments = vec!["ls-remote", "--symref", "--", &repository.url, "HEAD"];
        arguments.extend(patterns.iter().map(String::as_str));
        let listing = self.git.run(&arguments)?;

        let exists = |name: &&str| {
            listing
                .lines()
                .any(|line| line.ends_with(&format!("\trefs/heads/{name}")))
        };
        let head = listing.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        let common = COMMON_BASE_BRANCHES.into_iter().find(exists);
        let base = match &repository.base {
            Some(base) => Some(base.as_str()).filter(exists),
            // In a user's checkout, HEAD is only the branch that they happen to be on.
            None if local_path(&repository.url).is_some_and(|path| path.join(".git").exists()) => {
                common.or(head)
            }
            None => head.or(common),
        };
        base.map(str::to_owned)
            .ok_or_else(|| self.missing_branch_error(repository.base.as_deref()))
    }

    /// The tip of a remote branch at the last fetch. Fails if there is no such branch.
    pub fn tip(&self, branch: &str) -> Result<String> {
        self.git
            .remote_tip(branch)?
            .ok_or_else(|| self.missing_branch_error(Some(branch)))
    }

    /// Resolves a remote branch or a commit id. Fails if the mirror has neither.
    pub fn resolve(&self, name: &str) -> Result<String> {
        if let Some(tip) = self.git.remote_tip(name)? {
            return Ok(tip);
        }
        self.git.resolve_commit(name)?.ok_or_else(|| {
            refused(format!(
                "{} does not have {name}. Was its branch deleted?",
                self.url
            ))
        })
    }

    fn missing_branch_error(&self, branch: Option<&str>) -> JobError {
        refused(match branch {
            Some(branch) => format!("{} has no branch `{branch}`.", self.url),
            None => format!(
                "{} has no default branch. Push a first commit, or name the project's `base`.",
                self.url
            ),
        })
    }

    /// Pushes without force. Returns git's message if the push is rejected.
    pub fn push(&self, commit: &str, branch: &str) -> Result<Option<String>> {
        let _lock = self.lock()?;
        let refspec = format!("{commit}:refs/heads/{branch}");
        let mut arguments = vec![
            "push",
            "--quiet",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ];
        // Never change the files or the current branch of a local checkout, whatever its
        // configuration allows.
        if local_path(&self.url).is_some() {
            arguments.push("--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack");
        }
        arguments.extend(["origin", &refspec]);
        Ok(git::failure_message(
            "push",
            &self.git.try_run(&arguments, "")?,
        ))
    }
}
