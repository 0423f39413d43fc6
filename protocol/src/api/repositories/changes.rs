//! A task's changes in its project's repository, and their merge state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

string_enum! {
    /// The state of merging a task's commit into the base branch.
    #[schemars(rename = "Landing")]
    MergeState {
        /// The commit is merged when a person requests it.
        Unmerged = "unmerged",
        /// The commit is merged automatically when the task is verified.
        Pending = "pending",
        Queued = "queued",
        Merging = "merging",
        /// The task's pull request is open.
        PullRequest = "pull_request",
        Merged = "merged",
    }
}

string_enum! {
    /// How a task's commits land on the base branch.
    MergeStrategy {
        /// With a merge commit, or by fast-forward.
        Merge = "merge",
        /// As one new commit.
        Squash = "squash",
        /// As copies on top of the base branch.
        Rebase = "rebase",
    }
}

string_enum! {
    /// The service that hosts a repository's pull requests.
    Forge {
        /// Through the worker's `gh`.
        GitHub = "github",
        /// Through its API, with the worker's git credentials.
        Gitea = "gitea",
        /// The same as `gitea`.
        Forgejo = "forgejo",
    }
}

string_enum! {
    #[schemars(rename = "Side")]
    Side {
        Old = "old",
        New = "new",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLineComment {
    /// The file's path in the repository.
    pub path: String,
    #[schemars(range(min = 1))]
    pub line: u32,
    /// The side of the diff that `line` refers to. `new` by default.
    pub side: Option<Side>,
    pub body: String,
}

/// What a task has changed in its project's repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TaskCode {
    pub branch: Option<String>,
    pub base: Option<String>,
    /// The last commit that passed the check. Reviews, dependent tasks and the merge use it.
    pub commit: Option<String>,
    /// The size of `GET /tasks/{task}/diff`.
    pub diff: Option<DiffSize>,
    /// The pull request's URL.
    pub pull_request: Option<String>,
    pub merge_commit: Option<String>,
    /// The existing branch that the task continues.
    pub from_branch: Option<String>,
    /// The key of the task that this one undoes.
    pub reverts: Option<String>,
    /// The message that the task's merge will have, while it has not been merged.
    pub merge_message: Option<String>,
    /// The protected files that `commit` changes. Only a person can merge such a task.
    pub protected_files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DiffSize {
    pub files: u32,
    pub additions: u32,
    pub deletions: u32,
    /// Whether the diff exceeded the size limit and was truncated.
    pub cut: bool,
}

impl DiffSize {
    /// Such as `2 files, +10 -3`.
    pub fn summary(&self) -> String {
        let noun = match self.files {
            0 => return "no changes".to_owned(),
            1 => "file",
            _ => "files",
        };
        format!(
            "{} {noun}, +{} -{}",
            self.files, self.additions, self.deletions
        )
    }
}
