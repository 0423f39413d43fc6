//! A project's merge queue: its entries, the candidates under test, and flaky checks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Priority, Waiting};
use crate::time::Time;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MergeQueue {
    pub project: String,
    /// Whether one check may cover several tasks.
    pub merge_batching: bool,
    /// In the order in which they are to land, for each base branch in turn. At most 200 for each.
    pub entries: Vec<MergeQueueEntry>,
    /// The number of entries, with those that are not listed.
    pub length: u32,
    /// Oldest first.
    pub candidates: Vec<MergeCandidate>,
    /// How long a candidate usually takes to build and check. Null until one has passed.
    pub check_seconds: Option<u32>,
    /// The latest 20, newest first.
    pub flaky_checks: Vec<FlakyCheck>,
}

string_enum! {
    MergeEntryState {
        Waiting = "waiting",
        /// It is part of a candidate.
        Testing = "testing",
        /// It seems to fail the check, and is checked again without the others.
        Suspect = "suspect",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MergeQueueEntry {
    pub task: String,
    pub title: String,
    pub priority: Priority,
    /// The branch that it is merged into. Null for the repository's default branch.
    pub base: Option<String>,
    /// Its place among the entries for that branch, counted from 1.
    pub position: u32,
    pub state: MergeEntryState,
    pub queued_at: Time,
    /// How long it will take to land if no further check fails. Null if that is not known.
    pub expected_wait_seconds: Option<u32>,
    pub waiting: Option<Waiting>,
}

/// A base branch with some entries applied, which a worker builds, checks and pushes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MergeCandidate {
    pub id: String,
    pub base: Option<String>,
    /// In the order in which they are applied. The activity of the last has the check's output.
    pub tasks: Vec<String>,
    /// Whether it checks a suspect again.
    pub confirms: bool,
    pub worker: String,
    pub started_at: Time,
    /// Its last status message, such as "Running the check".
    pub step: Option<String>,
}

/// A check that has both failed and passed on the same files.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FlakyCheck {
    /// The task whose activity has the output of the run that failed.
    pub task: String,
    pub command: String,
    /// The id of the git tree.
    pub tree: String,
    /// The worker on which it failed.
    pub worker: String,
    /// How it failed, with the end of its output.
    pub output: String,
    pub at: Time,
}
