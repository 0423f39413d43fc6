//! Plans: graphs of tasks with dependencies, parents and fallbacks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Priority, TaskCard, TaskKey, TaskLinks};

operations! {
    /// Creates a graph of tasks atomically. A task starts when its dependencies are done, and gets
    /// their summaries and code. To split up your own task, pass it as `parent` and end your turn:
    /// you will be woken once, with the results.
    CreatePlan "create_plan": Post "/plans" (NewPlan) -> Plan, for Members, tool;

    /// Returns a task and all tasks that are linked to it, directly or indirectly.
    GetTaskGraph "get_task_graph": Get "/tasks/{task}/graph" (TaskKey) -> TaskGraph, for Members;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPlan {
    /// At most 200.
    pub tasks: Vec<PlannedTask>,
    /// Defaults to the project of the parent, the issue or the caller's own task, else the default
    /// project.
    pub project: Option<String>,
    /// Related issue, such as `I3`.
    pub issue: Option<String>,
    /// The key of the parent task.
    pub parent: Option<String>,
    /// The default assignee for the tasks.
    pub assignee: Option<String>,
    /// The default reviewer for the tasks.
    pub reviewer: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Validates and previews the plan without creating it.
    pub dry_run: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedTask {
    /// A short name that other tasks in the plan use to refer to this one.
    pub id: Option<String>,
    pub title: String,
    /// Markdown. The assignee sees only this and the summaries of the task's dependencies.
    pub description: Option<String>,
    /// A person, an agent or a team.
    pub assignee: Option<String>,
    pub reviewer: Option<String>,
    pub priority: Option<Priority>,
    /// Overrides the assignee's model.
    pub model: Option<String>,
    /// low, medium, high, xhigh or max.
    pub effort: Option<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    /// The agent can only read until a person approves its implementation plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_first: Option<bool>,
    /// A shell command that must pass before the task is completed.
    pub check: Option<String>,
    pub max_attempts: Option<u32>,
    /// Ids from this plan, or the keys of existing tasks.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// The id of a fallback task that starts only if this task is blocked, and then replaces it.
    pub on_failure: Option<String>,
    /// The id of the parent task.
    pub parent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// In the order given.
    pub tasks: Vec<PlanEntry>,
    /// False after a dry run. The keys are then only a preview.
    pub created: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanEntry {
    pub id: Option<String>,
    pub key: String,
    pub title: String,
    /// A person, an agent or a team.
    pub assignee: Option<String>,
    #[serde(flatten)]
    pub links: TaskLinks,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Graph")]
pub struct TaskGraph {
    /// Sorted by key. Each task includes its own links.
    pub tasks: Vec<TaskCard>,
    /// Whether the graph was truncated to 500 tasks.
    pub cut: bool,
}
