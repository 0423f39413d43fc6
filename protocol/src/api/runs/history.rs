//! The runs of a task: who ran, where, why each ended, and what it used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Effort, Page, WorkKind, WorkState};
use crate::ids::RunId;
use crate::time::Time;

operations! {
    /// Lists the runs that have worked on a task or reviewed it, oldest first.
    ListTaskRuns "list_task_runs": Get "/tasks/{task}/runs"
        (TaskRunFilter) -> Page<TaskRun>, for Members;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRunFilter {
    /// A key such as `T12`.
    pub task: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

/// One launch of an agent's runtime.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskRun {
    pub id: RunId,
    pub agent: String,
    pub kind: WorkKind,
    pub worker: String,
    pub runtime: String,
    /// As the CLI reported it, or else as it was asked for. Null for a default that is not known.
    pub model: Option<String>,
    /// The effort in force. Null for the CLI's default, and for a model that has no effort.
    pub effort: Option<String>,
    /// The effort that was asked for, if the CLI could not apply it.
    pub unapplied_effort: Option<Effort>,
    pub sandboxed: bool,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The state in which the run left its work item. Null until the run has ended.
    pub outcome: Option<WorkState>,
    /// Why the run ended, in words. Null until it has.
    pub reason: Option<String>,
    /// In a sandbox, of all its processes together. Otherwise, of the largest process. Null if the
    /// worker did not measure it.
    pub peak_memory_bytes: Option<u64>,
    /// The CPU time of its processes, in milliseconds. Null if the worker did not measure it.
    pub cpu_ms: Option<u64>,
}
