//! What is noted of a worktree, and whether its work exists anywhere else.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::git::Git;
use super::mirror::MirrorLayout;
use super::outcome::{Result, refused};
use super::site::Site;
use crate::home::{Durability, create_private_folder, write_private};
use crate::saved_state::{self, DecodeError};

/// What the worker knows of a worktree. It lies outside the folder, where an agent's edits do not reach.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub url: String,
    pub base: String,
    pub branch: Option<String>,
    /// Otherwise it is half made or half removed, and holds nobody's work.
    pub whole: bool,
    pub discard: bool,
    /// A commit that is known to be safe elsewhere.
    pub saved: Option<String>,
    /// The set-up command that last succeeded in it.
    pub set_up_by: Option<String>,
    /// Which of the repository's mirrors the worktree belongs to.
    #[serde(default = "flat_layout")]
    pub mirror_layout: MirrorLayout,
}

fn flat_layout() -> MirrorLayout {
    MirrorLayout::Flat
}

impl Record {
    pub fn path(site: &Site) -> PathBuf {
        site.home.mirrors().join("worktrees").join(&site.name).with_extension("json")
    }

    pub fn load(site: &Site) -> Result<Option<Self>> {
        let path = Self::path(site);
        let json = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        match saved_state::decode(&json) {
            Ok(record) => Ok(Some(record)),
            // The folder then counts as unknown, so its files are kept.
            Err(DecodeError::Damaged(_)) => Ok(None),
            Err(error @ DecodeError::NewerVersion(_)) => {
                Err(refused(format!("The worker cannot read {}: {error}.", path.display())))
            }
        }
    }

    pub fn save(&self, site: &Site) -> Result<()> {
        let path = Self::path(site);
        path.parent().map_or(Ok(()), create_private_folder)?;
        Ok(write_private(&path, saved_state::encode(self).as_bytes(), Durability::PowerCut)?)
    }
}

pub fn is_saved(git: &Git, commit: &str, record: &Record) -> Result<bool> {
    Ok(record.saved.as_deref() == Some(commit)
        || git.run(&["rev-list", "-1", commit, "--not", "--remotes"])?.is_empty())
}

/// What would be lost with the worktree. Ignored files do not count.
pub fn unsaved(git: &Git, record: &Record) -> Result<Option<&'static str>> {
    if record.discard {
        return Ok(None);
    }
    if git.is_dirty()? {
        return Ok(Some("changes that are not committed"));
    }
    if !is_saved(git, &git.head()?, record)? {
        return Ok(Some("commits that are not pushed"));
    }
    // Of a repository inside it, a commit records only the id.
    let entries = git.run(&["ls-files", "--stage", "-z"])?;
    let mut links = entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
    let nested = links.any(|(_, path)| git.site.folder().join(path).join(".git").is_dir());
    Ok(nested.then_some("a git repository of its own"))
}
