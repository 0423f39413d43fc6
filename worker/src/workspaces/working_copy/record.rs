//! What the worker knows about a working copy. Each change is saved before the step that relies on
//! it, so that a helper can be killed at any point.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::saved_state::{self, DecodeError};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::outcome::{Result, refused};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FolderRecord {
    pub url: String,
    pub base: String,
    pub branch: Option<String>,
    /// If false, the folder is partly created or partly removed, and holds no work.
    #[serde(rename = "whole")]
    pub is_complete: bool,
    /// If false, the folder is a linked worktree of the mirror, as version 1 made them.
    pub has_own_repository: bool,
    /// Changes in the folder are not worth keeping.
    pub discard: bool,
    /// The folder was set up in advance, and no work has made it its own yet.
    pub is_warm: bool,
    pub port: u16,

    /// For a branch, its tip in the repository when this folder last pushed it or took it in. For a
    /// disposable checkout, its commit.
    #[serde(rename = "saved")]
    pub saved_commit: Option<String>,
    /// Every commit that this folder has tried to push or has taken in as the tip of its branch,
    /// the latest last.
    pub known_tips: Vec<String>,
    /// The latest commit of the folder that the mirror has. A repair starts from it.
    pub last_commit: Option<String>,
    /// The tip at which the task took over an existing branch.
    pub continued_from: Option<String>,
    /// The tips that the base branch has had. There are several only after a force-push.
    pub base_tips: Vec<String>,
    /// Other tasks' commits that were merged into the folder.
    pub dependencies: Vec<String>,
    pub has_applied_revert: bool,
    /// The commit that the worker last checked out in each submodule, by its path in the folder.
    pub submodules: BTreeMap<String, String>,

    /// While it is set, all work is in this commit, and anything else in the folder was made by an
    /// unfinished check or merge.
    pub restore_to: Option<String>,
    pub unresolved_rebase: Option<UnresolvedRebase>,
    /// The worker has made a commit here without running the repository's hooks.
    pub has_skipped_hooks: bool,
    pub submission: Option<Submission>,
    pub lost_work: LostWork,

    /// The set-up command that last succeeded in the folder.
    #[serde(rename = "set_up_by")]
    pub last_setup_command: Option<String>,
    /// A hash of what that command read. `None` if it must run again.
    pub setup_inputs: Option<String>,
    /// The set-up leaves processes running, and they end with each run and job.
    pub setup_starts_services: bool,
    /// A project's command has run here, so the teardown has something to do.
    pub has_run_commands: bool,
    /// No agent has run here, and no command on anything but the base branch.
    pub is_untouched: bool,
}

/// A rebase whose conflicts were left for the agent. Its changes are only uncommitted files, so a
/// `git reset --hard` would drop them.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnresolvedRebase {
    pub onto: String,
    /// The commit that has the changes.
    pub source: String,
}

/// How far a submit job has come since the agent last ran.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    pub notes: Vec<String>,
    /// The commit that has passed the check, and that check's command.
    pub checked: Option<(String, String)>,
}

/// Whether the folder was created again after it had disappeared with an agent's work in it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LostWork {
    #[default]
    None,
    /// The agent may believe that its work is still there.
    Unreported,
    /// The server was told, so the next run knows.
    Reported,
}

impl FolderRecord {
    pub fn load(context: &WorkspaceContext) -> Result<Option<Self>> {
        load_state(&context.state_file("json"))
    }

    pub fn save(&self, context: &WorkspaceContext) -> Result<()> {
        save_state(&context.state_file("json"), self)
    }

    pub fn add_known_tip(&mut self, commit: &str) {
        self.known_tips.retain(|known| known != commit);
        self.known_tips.push(commit.to_owned());
    }

    /// Whether a push may replace this tip. An older one means that someone has rewound the branch.
    pub fn is_latest_tip(&self, commit: &str) -> bool {
        let mut latest = self.known_tips.last().into_iter().chain(&self.saved_commit);
        latest.any(|known| known == commit)
    }

    pub fn is_known_tip(&self, commit: &str) -> bool {
        let mut known = self.known_tips.iter().chain(&self.saved_commit);
        known.any(|known| known == commit)
    }
}

pub fn load_state<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let json = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    match saved_state::decode(&json) {
        Ok(state) => Ok(Some(state)),
        // The folder then counts as unknown, so its files are kept.
        Err(DecodeError::Damaged(_)) => Ok(None),
        Err(error @ DecodeError::NewerVersion(_)) => Err(refused(format!(
            "The worker cannot read {}: {error}.",
            path.display()
        ))),
    }
}

pub fn save_state(path: &Path, state: &impl Serialize) -> Result<()> {
    create_private_folder(path.parent().expect("a state file is in a folder"))?;
    let json = saved_state::encode(state);
    Ok(write_private(path, json.as_bytes(), Durability::PowerCut)?)
}
