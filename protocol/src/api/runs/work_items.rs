//! Work items: an agent's queue, and the operations with which a run parks its work item.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Message, NoInput, Page, Task, Waiting};
use crate::ids::{ConversationId, WorkItemId};
use crate::time::Time;

operations! {
    /// Shows your current and queued work. Your prompt already includes this, so never poll it.
    GetMyWork "get_my_work": Get "/my-work" (NoInput) -> MyWork, for Agents, tool;

    /// Lists an agent's unfinished work, in execution order.
    ListAgentWork "list_agent_work": Get "/agents/{agent}/work"
        (AgentWorkFilter) -> Page<WorkItem>, for Members;

    /// Asks a person a question that you cannot continue without. End your turn right after this
    /// call: you will be woken in this same session with the answer, which may take hours.
    RequestInput "request_input": Post "/my-work/request-input"
        (NewQuestion) -> Parked, for Agents, tool;

    /// Waits for tasks that you have delegated. If `parked` is true, end your turn right after this
    /// call: you will be woken in this same session when all are done, or one is blocked or
    /// canceled. Never poll.
    WaitForTasks "wait_for_tasks": Post "/my-work/wait" (AwaitedTasks) -> Parked, for Agents, tool;
}

string_enum! {
    WorkKind {
        Task = "task",
        Review = "review",
        Conversation = "conversation",
        Reflection = "reflection",
    }
}

string_enum! {
    WorkState {
        Queued = "queued",
        Active = "active",
        WaitingInput = "waiting_input",
        Done = "done",
        Failed = "failed",
        Canceled = "canceled",
        Superseded = "superseded",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewQuestion {
    /// The full question, in Markdown. The reader has not seen your work.
    pub question: String,
    /// Up to 10 suggested answers. The person may give a different one.
    #[serde(default)]
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AwaitedTasks {
    /// Task keys, such as `T12`.
    pub tasks: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentWorkFilter {
    pub agent: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkItem {
    pub id: WorkItemId,
    pub kind: WorkKind,
    pub state: WorkState,
    pub task: Option<String>,
    pub conversation: ConversationId,
    /// The title of the task or the conversation.
    pub title: String,
    pub waiting: Option<Waiting>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MyWork {
    pub current: WorkItem,
    pub task: Option<Task>,
    /// The first 20 of your other work items. Each gets its own run.
    pub queue: Vec<WorkItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Parked {
    /// False if there is nothing to wait for.
    pub parked: bool,
    /// What to do now.
    pub next: String,
    /// The posted question.
    pub message: Option<Message>,
}
