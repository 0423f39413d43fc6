//! Tasks: units of work with one assignee, a thread, and a result that someone else verifies.

use super::changes::{Landing, NewLineComment, TaskCode};
use super::common::{Order, Page, current};
use super::messages::Message;
use super::progress::{Step, Usage, Waiting};
use crate::ids::{ConversationId, FileId, TaskId};
use crate::time::Time;

operations! {
    /// Creates a task. With an agent as `assignee` it starts as soon as that agent is free. The assignee sees
    /// only the task, so put all that it needs in the description. To get the result, call `wait_for_tasks`.
    CreateTask "create_task": Post "/tasks" (NewTask) -> Task, for Members, tool;

    /// Lists tasks, newest first, without their descriptions.
    ListTasks "list_tasks": Get "/tasks" (TaskFilter) -> Page<TaskCard>, for Members, tool;

    /// Shows a task: its description, its state, why it waits, and its summary once it is completed.
    GetTask "get_task": Get "/tasks/{task}" (TaskKey) -> Task, for Members, tool;

    /// Edits a task. What you leave out stays as it is.
    UpdateTask "update_task": Patch "/tasks/{task}" (TaskChanges) -> Task, for Members, tool;

    /// Gives a task to a person, an agent or a team. If someone else was working on it, that work is stopped.
    AssignTask "assign_task": Post "/tasks/{task}/assign" (Assignment) -> Task, for Members, tool;

    /// Says that your task is done. Call it once, when the work is finished and checked, then end your turn.
    CompleteTask "complete_task": Post "/tasks/{task}/complete" (TaskSummary) -> Task, for Members, tool;

    /// Confirms that a completed task was really done. You cannot verify a task that you completed.
    VerifyTask "verify_task": Post "/tasks/{task}/verify" (TaskSummary) -> Task, for Members, tool;

    /// Sends a completed task back to its assignee for another attempt. Say exactly what must change.
    RejectTask "reject_task": Post "/tasks/{task}/reject" (Rejection) -> Task, for Members, tool;

    /// Says that a task cannot be done until something changes, and tells a person. Then end your turn.
    /// If an answer is all that you need, call `request_input` instead.
    BlockTask "block_task": Post "/tasks/{task}/block" (TaskReason) -> Task, for Members, tool;

    /// Lets a blocked task go on, with its attempts renewed.
    UnblockTask "unblock_task": Post "/tasks/{task}/unblock" (TaskRemark) -> Task, for People, tool;

    /// Cancels a task, and stops the work on it.
    CancelTask "cancel_task": Post "/tasks/{task}/cancel" (TaskRemark) -> Task, for Members, tool;

    /// Opens a canceled or verified task again, with its attempts renewed.
    ReopenTask "reopen_task": Post "/tasks/{task}/reopen" (TaskRemark) -> Task, for People;

    /// Posts in a task's thread, such as a finding or a decision that people should see. It does not end the task.
    PostTaskMessage "post_task_message": Post "/tasks/{task}/messages" (NewTaskMessage) -> Message, for Members, tool;
}

words! {
    TaskState {
        Open = "open",
        Running = "running",
        /// Its worker is committing, checking and publishing the result.
        Checking = "checking",
        Completed = "completed",
        Verified = "verified",
        Blocked = "blocked",
        Canceled = "canceled",
    }
}

words! {
    /// From the most to the least pressing.
    Priority {
        Urgent = "urgent",
        High = "high",
        Normal = "normal",
        Low = "low",
    }
}

words! {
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
    }
}

inputs! {
    #[derive(Default)]
    NewTask {
        #[schemars(length(min = 1, max = 500))]
        title: String,
        /// Markdown.
        description: Option<String>,
        /// By default the project of the issue or of the caller's own task, else the default project.
        project: Option<String>,
        /// A person, an agent or a team.
        assignee: Option<String>,
        /// Who verifies the result. Never the assignee.
        reviewer: Option<String>,
        priority: Option<Priority>,
        #[serde(default)]
        labels: Vec<String>,
        /// The issue that it comes of, such as `I3`.
        issue: Option<String>,
        /// The keys of the tasks that must be done before it starts. It gets their summaries and their code.
        #[serde(default)]
        depends_on: Vec<String>,
        /// The key of the task that it is a sub-task of.
        parent: Option<String>,
        /// The ids of uploaded files.
        #[serde(default)]
        attachments: Vec<FileId>,
        /// A shell command that must pass before it is completed. By default, the project's.
        check: Option<String>,
        /// After this many failed attempts the task is blocked: 5 by default.
        #[schemars(range(min = 1, max = 100))]
        max_attempts: Option<u32>,
    }

    TaskKey {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
    }

    #[derive(Default)]
    TaskChanges {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
        title: Option<String>,
        description: Option<String>,
        /// An empty text means none.
        reviewer: Option<String>,
        priority: Option<Priority>,
        labels: Option<Vec<String>>,
        /// Replaces what it depends on. That holds it back only until it has begun.
        depends_on: Option<Vec<String>>,
        /// Only a person may change it. An empty text means the project's.
        check: Option<String>,
        #[schemars(range(min = 1, max = 100))]
        max_attempts: Option<u32>,
    }

    Assignment {
        /// A key such as `T12`.
        task: String,
        /// A person, an agent or a team. An empty text unassigns the task.
        assignee: String,
    }

    TaskSummary {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
        /// What was done and how it was checked, for someone who has not followed the work.
        summary: Option<String>,
    }

    TaskReason {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
        reason: String,
    }

    #[derive(Default)]
    Rejection {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
        reason: String,
        /// Comments on lines of its diff.
        #[serde(default)]
        comments: Vec<NewLineComment>,
    }

    TaskRemark {
        /// A key such as `T12`.
        task: String,
        reason: Option<String>,
    }

    #[derive(Default)]
    NewTaskMessage {
        /// A key such as `T12`. By default, your own task.
        #[serde(default = "current")]
        task: String,
        /// Markdown. `@name` mentions a person or wakes an agent.
        body: String,
        /// The ids of uploaded files.
        #[serde(default)]
        attachments: Vec<FileId>,
    }
}

paged_inputs! {
    TaskFilter {
        /// Any of these states.
        #[serde(default)]
        state: Vec<TaskState>,
        project: Option<String>,
        assignee: Option<String>,
        creator: Option<String>,
        priority: Option<Priority>,
        label: Option<String>,
        /// An issue's key.
        issue: Option<String>,
        /// Only those whose thread you follow.
        following: Option<bool>,
        /// By key: `desc` by default.
        order: Option<Order>,
    }
}

outputs! {
    /// What a list shows of a task.
    TaskCard {
        id: TaskId,
        key: String,
        title: String,
        project: String,
        state: TaskState,
        /// Null unless it has changes in a repository that passed the check.
        landing: Option<Landing>,
        assignee: Option<String>,
        /// The team that it is assigned to. `assignee` is then the agent that has taken it, if one has.
        team: Option<String>,
        #[serde(flatten)]
        links: TaskLinks,
        reviewer: Option<String>,
        creator: String,
        priority: Priority,
        labels: Vec<String>,
        issue: Option<String>,
        /// How many attempts have begun.
        attempts: u32,
        max_attempts: u32,
        waiting: Option<Waiting>,
        /// Set for as long as a run works on it, which may be a moment longer than it is `running`.
        step: Option<Step>,
        /// Its thread.
        conversation: ConversationId,
        created_at: Time,
        updated_at: Time,
        /// What the caller may do with it.
        actions: Vec<TaskAction>,
    }

    Task {
        #[serde(flatten)]
        card: TaskCard,
        description: String,
        /// What its completer last said of the result.
        summary: Option<String>,
        /// Why it is blocked or canceled, or why it was last sent back.
        reason: Option<String>,
        completed_by: Option<String>,
        verified_by: Option<String>,
        usage: Usage,
        /// The command that checks it: its own, or else the project's.
        check: Option<String>,
        /// The untrusted trigger that it comes of. It then runs at most at `edits`, and only a person merges it.
        untrusted_trigger: Option<String>,
        #[serde(flatten)]
        code: TaskCode,
    }

    /// A task's place in a plan, by keys.
    #[derive(Default)]
    TaskLinks {
        depends_on: Vec<String>,
        parent: Option<String>,
        /// The task that starts if this one is blocked.
        on_failure: Option<String>,
        /// The task whose failure starts this one.
        fallback_for: Option<String>,
    }
}
