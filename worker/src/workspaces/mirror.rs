//! The worker's one bare copy of a repository. Every fetch and push goes through it, one at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use belay_protocol::worker::Repository;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::git::{self, Git};
use super::outcome::{Halt, Result, refused, status};
use super::site::Site;
use crate::home::create_private_folder;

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

fn path_of(url: &str) -> Option<&Path> {
    Some(url.strip_prefix("file://").unwrap_or(url)).filter(|path| path.starts_with('/')).map(Path::new)
}

/// Tests that the repository can be read, and names its base branch. It copies nothing.
pub fn reach(site: &Site, repository: &Repository) -> Result<String> {
    let mirror = Mirror::of(site, repository, MirrorLayout::default())?;
    let wanted = repository.base.iter().map(String::as_str).chain(["main", "master"]);
    let patterns: Vec<_> = wanted.map(|name| format!("refs/heads/{name}")).collect();
    let mut arguments = vec!["ls-remote", "--symref", "--", &repository.url, "HEAD"];
    arguments.extend(patterns.iter().map(String::as_str));
    let listing = mirror.git.run(&arguments)?;

    let has = |name: &&str| listing.lines().any(|line| line.ends_with(&format!("\trefs/heads/{name}")));
    let head = listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
    let usual = ["main", "master"].into_iter().find(has);
    let base = match &repository.base {
        Some(base) => Some(base.as_str()).filter(has),
        // In someone's checkout, HEAD is only the branch that they happen to be on.
        None if path_of(&repository.url).is_some_and(|path| path.join(".git").exists()) => usual.or(head),
        None => head.or(usual),
    };
    base.map(str::to_owned).ok_or_else(|| mirror.lacks(repository.base.as_deref()))
}

impl<'a> Mirror<'a> {
    pub fn of(site: &'a Site, repository: &Repository, layout: MirrorLayout) -> Result<Self> {
        match &repository.only_on {
            Some(worker) => Err(refused(format!(
                "The repository is a path on the worker {worker}. Use an agent there, or give the project a URL."
            ))),
            None => Ok(Self::at(site, &repository.url, layout)),
        }
    }

    pub fn at(site: &'a Site, url: &str, layout: MirrorLayout) -> Self {
        let last = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        let readable: String = last.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let name = format!("{readable}-{}", hex::encode(&Sha256::digest(url)[..8]));
        let stem = site.home.mirrors().join(name);
        let path = match layout {
            MirrorLayout::Nested => stem.join(".git"),
            MirrorLayout::Flat => stem.with_extension("git"),
        };
        Self { git: Git::bare(site, &path), url: url.to_owned(), lock_path: stem.with_extension("lock") }
    }

    pub fn path(&self) -> &PathBuf {
        &self.git.directory
    }

    /// Held while its refs or its list of worktrees change.
    pub fn lock(&self) -> Result<File> {
        create_private_folder(&self.git.site.home.mirrors())?;
        let lock = File::create(&self.lock_path)?;
        lock.lock()?;
        Ok(lock)
    }

    /// Creates it if need be, with nothing in it.
    pub fn create(&self) -> Result<()> {
        let _lock = self.lock()?;
        if self.git.attempt(&["config", "--local", "remote.origin.fetch"], "")?.failure.is_some() {
            create_private_folder(self.path())?;
            self.git.run(&["init", "--quiet", "--bare"])?;
            self.git.run(&["config", "--", "remote.origin.url", &self.url])?;
            self.git.run(&["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"])?;
        }
        Ok(())
    }

    pub fn fetch(&self) -> Result<()> {
        if !self.path().exists() {
            status(format!("Cloning {}", self.url));
        }
        self.create()?;
        let _lock = self.lock()?;
        self.git.run(&["fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin"]).map(drop)
    }

    /// The base branch's name.
    pub fn base_of(&self, repository: &Repository) -> Result<String> {
        repository.base.clone().map_or_else(|| reach(self.git.site, repository), Ok)
    }

    /// Where a branch that must exist stood at the last fetch.
    pub fn tip(&self, branch: &str) -> Result<String> {
        self.git.remote_tip(branch)?.ok_or_else(|| self.lacks(Some(branch)))
    }

    /// A commit, or else a branch, that must exist.
    pub fn find(&self, name: &str) -> Result<String> {
        let found = self.git.remote_tip(name)?.map_or_else(|| self.git.commit(name), |tip| Ok(Some(tip)))?;
        found.ok_or_else(|| refused(format!("{} does not have {name}. Was its branch deleted?", self.url)))
    }

    fn lacks(&self, branch: Option<&str>) -> Halt {
        refused(match branch {
            Some(branch) => format!("{} has no branch `{branch}`.", self.url),
            None => format!("{} has no default branch. Push a first commit, or name the project's `base`.", self.url),
        })
    }

    /// Never by force. Returns git's reason if it is refused.
    pub fn push(&self, commit: &str, branch: &str) -> Result<Option<String>> {
        let (refspec, _lock) = (format!("{commit}:refs/heads/{branch}"), self.lock()?);
        let mut arguments = vec!["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"];
        // Whatever a checkout's own configuration allows, its files and the branch that it is on stay as they are.
        if path_of(&self.url).is_some() {
            arguments.push("--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack");
        }
        arguments.extend(["origin", &refspec]);
        Ok(git::reason("push", &self.git.attempt(&arguments, "")?))
    }
}
