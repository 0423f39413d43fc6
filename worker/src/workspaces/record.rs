//! The worker's record of a worktree, and the checks for work that exists only in that worktree.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::context::WorkspaceContext;
use super::git::Git;
use super::mirror::MirrorLayout;
use super::outcome::{Result, refused};
use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::saved_state::{self, DecodeError};

/// What the worker knows about a worktree. The file is outside the worktree, where an agent's edits
/// cannot reach it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorktreeRecord {
    pub url: String,
    pub base: String,
    pub branch: Option<String>,
    /// If false, the worktree is partly created or partly removed, and holds no work.
    #[serde(rename = "whole")]
    pub is_complete: bool,
    /// Changes in the worktree are not worth keeping.
    pub discard: bool,
    /// A commit that is known to exist elsewhere.
    #[serde(rename = "saved")]
    pub saved_commit: Option<String>,
    /// The set-up command that last succeeded in the worktree.
    #[serde(rename = "set_up_by")]
    pub last_setup_command: Option<String>,
    /// Which of the repository's mirrors the worktree belongs to.
    #[serde(default = "flat_layout")]
    pub mirror_layout: MirrorLayout,
}

fn flat_layout() -> MirrorLayout {
    MirrorLayout::Flat
}

impl WorktreeRecord {
    pub fn path(context: &WorkspaceContext) -> PathBuf {
        context
            .data_dir
            .mirrors_folder()
            .join("worktrees")
            .join(&context.folder_name)
            .with_extension("json")
    }

    pub fn load(context: &WorkspaceContext) -> Result<Option<Self>> {
        let path = Self::path(context);
        let json = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        match saved_state::decode(&json) {
            Ok(record) => Ok(Some(record)),
            // The folder then counts as unknown, so its files are kept.
            Err(DecodeError::Damaged(_)) => Ok(None),
            Err(error @ DecodeError::NewerVersion(_)) => Err(refused(format!(
                "The worker cannot read {}: {error}.",
                path.display()
            ))),
        }
    }

    pub fn save(&self, context: &WorkspaceContext) -> Result<()> {
        let path = Self::path(context);
        if let Some(parent) = path.parent() {
            create_private_folder(parent)?;
        }
        Ok(write_private(
            &path,
            saved_state::encode(self).as_bytes(),
            Durability::PowerCut,
        )?)
    }
}

pub fn is_saved(git: &Git, commit: &str, record: &WorktreeRecord) -> Result<bool> {
    Ok(record.saved_commit.as_deref() == Some(commit)
        || git
            .run(&["rev-list", "-1", commit, "--not", "--remotes"])?
            .is_empty())
}

/// Describes what would be lost if the worktree were removed. Ignored files do not count.
pub fn describe_unsaved_work(git: &Git, record: &WorktreeRecord) -> Result<Option<&'static str>> {
    if record.discard {
        return Ok(None);
    }
    if git.is_dirty()? {
        return Ok(Some("changes that are not committed"));
    }
    if !is_saved(git, &git.head()?, record)? {
        return Ok(Some("commits that are not pushed"));
    }
    // A commit records only the id of a nested repository, not its contents.
    let entries = git.run(&["ls-files", "--stage", "-z"])?;
    let mut links = entries
        .split('\0')
        .filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
    let nested = links.any(|(_, path)| git.context.folder().join(path).join(".git").is_dir());
    Ok(nested.then_some("a git repository of its own"))
}
