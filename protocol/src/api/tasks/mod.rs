//! Tasks: units of work with one assignee, a thread, and a result that someone else verifies.

pub(super) mod plans;
pub(super) mod wait;

pub use plans::*;
pub use wait::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{
    Approval, Effort, MergeState, Message, NewLineComment, Order, Page, Step, TaskCode, Usage,
    Waiting, current,
};
use crate::ids::{ConversationId, FileId, TaskId};
use crate::time::Time;

operations! {
    /// Creates a task. If `assignee` is an agent, the task starts as soon as that agent is free.
    /// The assignee sees only the task, so put everything it needs in the description. To get the
    /// result, call `wait_for_tasks`.
    CreateTask "create_task": Post "/tasks" (NewTask) -> Task, for Members, tool;

    /// Lists tasks, newest first, without their descriptions.
    ListTasks "list_tasks": Get "/tasks" (TaskFilter) -> Page<TaskCard>, for Members, tool;

    /// Shows a task: its description, state, reason for waiting and, once completed, its summary.
    GetTask "get_task": Get "/tasks/{task}" (TaskKey) -> Task, for Members, tool;

    /// Edits a task. Omitted fields are unchanged.
    UpdateTask "update_task": Patch "/tasks/{task}" (TaskChanges) -> Task, for Members, tool;

    /// Assigns a task to a person, an agent or a team. The previous assignee's work on it is
    /// stopped.
    AssignTask "assign_task": Post "/tasks/{task}/assign" (Assignment) -> Task, for Members, tool;

    /// Marks your task as completed. Call it once, when the work is finished and checked, then end
    /// your turn.
    CompleteTask "complete_task": Post "/tasks/{task}/complete"
        (TaskSummary) -> Task, for Members, tool;

    /// Confirms that a completed task was really done. You cannot verify a task that you completed.
    VerifyTask "verify_task": Post "/tasks/{task}/verify" (Verification) -> Task, for Members, tool;

    /// Sends a completed task back to its assignee for another attempt. Say exactly what must
    /// change.
    RejectTask "reject_task": Post "/tasks/{task}/reject" (Rejection) -> Task, for Members, tool;

    /// Marks a task as blocked until something changes, and notifies a person. Then end your turn.
    /// If you only need an answer, call `request_input` instead.
    BlockTask "block_task": Post "/tasks/{task}/block" (TaskReason) -> Task, for Members, tool;

    /// Unblocks a task and resets its attempts.
    UnblockTask "unblock_task": Post "/tasks/{task}/unblock" (OptionalTaskReason) -> Task, for People, tool;

    /// Cancels a task and stops the work on it.
    CancelTask "cancel_task": Post "/tasks/{task}/cancel" (OptionalTaskReason) -> Task, for Members, tool;

    /// Reopens a canceled or verified task and resets its attempts.
    ReopenTask "reopen_task": Post "/tasks/{task}/reopen" (OptionalTaskReason) -> Task, for People;

    /// Posts in a task's thread, for example a finding or a decision that people should see. This
    /// does not end the task.
    PostTaskMessage "post_task_message": Post "/tasks/{task}/messages"
        (NewTaskMessage) -> Message, for Members, tool;
}

string_enum! {
    TaskState {
        Open = "open",
        Running = "running",
        /// The worker is committing, checking and publishing the result.
        Checking = "checking",
        Completed = "completed",
        Verified = "verified",
        Blocked = "blocked",
        Canceled = "canceled",
    }
}

string_enum! {
    /// From highest to lowest.
    Priority {
        Urgent = "urgent",
        High = "high",
        Normal = "normal",
        Low = "low",
    }
}

string_enum! {
    TaskAction {
        Edit = "edit",
        Assign = "assign",
        Complete = "complete",
        Verify = "verify",
        Reject = "reject",
        Block = "block",
        Unblock = "unblock",
        Cancel = "cancel",
        Reopen = "reopen",
        Merge = "merge",
        Revert = "revert",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    #[schemars(length(min = 1, max = 500))]
    pub title: String,
    /// Markdown.
    pub description: Option<String>,
    /// Defaults to the project of the issue or of the caller's own task, else the default project.
    pub project: Option<String>,
    /// A person, an agent or a team.
    pub assignee: Option<String>,
    /// Who verifies the result. Cannot be the assignee.
    pub reviewer: Option<String>,
    pub priority: Option<Priority>,
    /// Overrides the assignee's model.
    pub model: Option<String>,
    /// low, medium, high, xhigh or max.
    pub effort: Option<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    /// Related issue, such as `I3`.
    pub issue: Option<String>,
    /// The keys of the tasks that must be done first. This task gets their summaries and code.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// The key of the parent task.
    pub parent: Option<String>,
    /// The ids of uploaded files.
    #[serde(default)]
    pub attachments: Vec<FileId>,
    /// The agent can only read until a person approves its implementation plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_first: Option<bool>,
    /// A shell command that must pass before the task is completed. Defaults to the project's
    /// check.
    pub check: Option<String>,
    /// The task is blocked after this many failed attempts. 5 by default.
    #[schemars(range(min = 1, max = 100))]
    pub max_attempts: Option<u32>,
    /// The branch to merge into, if not the project's. Only a person may set it.
    pub base: Option<String>,
    /// An existing branch to continue, with its pull request if it has one. Only a person may set
    /// it.
    pub from_branch: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskKey {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskChanges {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    pub title: Option<String>,
    pub description: Option<String>,
    /// An empty string clears the value.
    pub reviewer: Option<String>,
    pub priority: Option<Priority>,
    /// An empty string restores the assignee's. So does an empty `effort`.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub labels: Option<Vec<String>>,
    /// Replaces the dependencies. They have no effect on a task that has already started.
    pub depends_on: Option<Vec<String>>,
    /// Can be turned on until the task starts. Only a person may turn it off.
    pub plan_first: Option<bool>,
    /// Only a person may change this. An empty string restores the project's check.
    pub check: Option<String>,
    /// Only a person may change this. An empty string restores the project's base branch.
    pub base: Option<String>,
    #[schemars(range(min = 1, max = 100))]
    pub max_attempts: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// A key such as `T12`.
    pub task: String,
    /// A person, an agent or a team. An empty string unassigns the task.
    pub assignee: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSummary {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// What was done and how it was checked, for someone who has not followed the work.
    pub summary: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verification {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// What was done and how it was checked, for someone who has not followed the work.
    pub summary: Option<String>,
    /// The commit that you reviewed. The request fails if the task has another by now.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskReason {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    pub reason: String,
    /// Comments on lines of the task's diff.
    #[serde(default)]
    pub comments: Vec<NewLineComment>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptionalTaskReason {
    /// A key such as `T12`.
    pub task: String,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTaskMessage {
    /// A key such as `T12`. Defaults to your own task.
    #[serde(default = "current")]
    pub task: String,
    /// Markdown. `@name` mentions a person or wakes an agent.
    pub body: String,
    /// The ids of uploaded files.
    #[serde(default)]
    pub attachments: Vec<FileId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskFilter {
    /// Any of these states.
    #[serde(default)]
    pub state: Vec<TaskState>,
    pub project: Option<String>,
    pub assignee: Option<String>,
    pub creator: Option<String>,
    pub priority: Option<Priority>,
    pub label: Option<String>,
    /// An issue's key.
    pub issue: Option<String>,
    /// Only tasks whose thread you follow.
    pub following: Option<bool>,
    /// Only tasks that have changed since then: a duration such as `12h`, or an RFC 3339 time.
    pub since: Option<String>,
    /// Sort order by key. `desc` by default.
    pub order: Option<Order>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

/// The fields of a task that are shown in lists.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskCard {
    pub id: TaskId,
    pub key: String,
    pub title: String,
    pub project: String,
    pub state: TaskState,
    /// The merge state. Null unless the task has repository changes that passed the check.
    pub landing: Option<MergeState>,
    pub assignee: Option<String>,
    /// The team that the task is assigned to. `assignee` is then the agent that took the task, if
    /// any.
    pub team: Option<String>,
    #[serde(flatten)]
    pub links: TaskLinks,
    pub reviewer: Option<String>,
    pub creator: String,
    pub priority: Priority,
    pub labels: Vec<String>,
    pub issue: Option<String>,
    /// The number of attempts started.
    pub attempts: u32,
    pub max_attempts: u32,
    pub waiting: Option<Waiting>,
    /// Set while a run works on the task, which can last slightly longer than the `running` state.
    pub step: Option<Step>,
    /// The task's thread.
    pub conversation: ConversationId,
    pub created_at: Time,
    pub updated_at: Time,
    /// The actions that the caller may perform.
    pub actions: Vec<TaskAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    #[serde(flatten)]
    pub card: TaskCard,
    pub description: String,
    /// The summary from the latest completion.
    pub summary: Option<String>,
    /// Why the task is blocked or canceled, or why it was last rejected.
    pub reason: Option<String>,
    pub completed_by: Option<String>,
    pub verified_by: Option<String>,
    /// Null unless the task overrides its assignee's.
    pub model: Option<String>,
    /// Null unless the task overrides its assignee's.
    pub effort: Option<Effort>,
    /// Whether the agent can only read until a person approves its implementation plan.
    #[serde(default)]
    pub plan_first: bool,
    /// With `plan_first`, the latest plan that the agent has proposed. `detail` is its Markdown.
    pub implementation_plan: Option<Approval>,
    /// The task is completed, and its agent has yet to finish with a later message in its thread.
    #[serde(default)]
    pub follow_up_pending: bool,
    pub usage: Usage,
    /// The task's own check command, or else the project's.
    pub check: Option<String>,
    #[serde(flatten)]
    pub location: super::TaskLocation,
    /// The untrusted trigger that the task originates from. Such a task runs in a sandbox or
    /// with at most the `edits` permission, and only a person can merge it.
    pub untrusted_trigger: Option<String>,
    #[serde(flatten)]
    pub code: TaskCode,
}

/// A task's links to other tasks, as task keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TaskLinks {
    pub depends_on: Vec<String>,
    pub parent: Option<String>,
    /// The task that starts if this one is blocked.
    pub on_failure: Option<String>,
    /// The task whose failure starts this one.
    pub fallback_for: Option<String>,
}
