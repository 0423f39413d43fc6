//! Revisions: the submissions of a task's work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DiffSize;
use crate::api::current;
use crate::time::Time;

string_enum! {
    /// The steps of a submission, in order.
    SubmitStep {
        /// Commits what the agent left uncommitted.
        Commit = "commit",
        /// Looks for content that must not be published, or that a fresh clone would lack.
        Inspect = "inspect",
        Check = "check",
        Publish = "publish",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevisionFilter {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffQuery {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// A revision's number. Defaults to the latest diff.
    pub revision: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffTextQuery {
    /// A key such as `T12`.
    pub task: String,
    /// A revision's number. Defaults to the latest diff.
    pub revision: Option<u32>,
    /// The `next_offset` of the previous part.
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DiffText {
    /// The size of the whole diff. Null until the task's work is first checked.
    pub size: Option<DiffSize>,
    /// Null for the last part.
    pub next_offset: Option<u64>,
    pub text: String,
}

/// One submission of a task's work. It never changes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// Counted from 1 within the task.
    pub number: u32,
    pub agent: String,
    pub commit: String,
    /// Whether the revision passed every step. Only then is `commit` in the repository.
    pub published: bool,
    /// The step that failed.
    pub failed_step: Option<SubmitStep>,
    /// Why that step failed.
    pub reason: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    /// The commit of the base branch that the work starts from. Null if an older worker made the
    /// revision.
    pub base_commit: Option<String>,
    /// The revisions of other tasks that `commit` contains. Their changes are not in `diff`.
    pub builds_on: Vec<RevisionLink>,
    /// The size of `GET /tasks/{task}/diff?revision=NUMBER`. Null if the inspection failed.
    pub diff: Option<DiffSize>,
    /// Null if no check ran.
    pub check: Option<CheckResult>,
    pub protected_files: Vec<String>,
    /// What a reviewer should know, such as that hooks were skipped.
    pub notes: Vec<String>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RevisionLink {
    pub task: String,
    pub revision: u32,
    pub commit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
}
