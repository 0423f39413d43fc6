//! Work items: an agent's queue, and the calls by which a run parks its item.

use super::common::{Nothing, Page};
use super::messages::Message;
use super::progress::Waiting;
use super::tasks::Task;
use crate::ids::{ConversationId, WorkItemId};
use crate::time::Time;

operations! {
    /// Shows what you are working on, and what is queued for you. Your brief already holds this, so there is
    /// never a need to poll it.
    GetMyWork "get_my_work": Get "/my-work" (Nothing) -> MyWork, for Agents, tool;

    /// Lists an agent's unfinished work, in the order in which it will be done.
    ListAgentWork "list_agent_work": Get "/agents/{agent}/work" (AgentWorkFilter) -> Page<WorkItem>, for Members;

    /// Asks a person a question that you cannot go on without. End your turn right after this call: you will be
    /// woken in this same session with the answer, which may take hours.
    RequestInput "request_input": Post "/my-work/request-input" (NewQuestion) -> Parked, for Agents, tool;

    /// Waits for tasks that you have handed to others. If `parked` is true, end your turn right after this call:
    /// you will be woken in this same session when all are done, or one is blocked or canceled. Never poll.
    WaitForTasks "wait_for_tasks": Post "/my-work/wait" (AwaitedTasks) -> Parked, for Agents, tool;
}

words! {
    WorkKind {
        Task = "task",
        Review = "review",
        Conversation = "conversation",
        Reflection = "reflection",
    }
}

words! {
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

inputs! {
    NewQuestion {
        /// The whole question, in markdown. The reader has not seen your work.
        question: String,
        /// Answers to offer, at most 10. The person may write another.
        #[serde(default)]
        choices: Vec<String>,
    }

    AwaitedTasks {
        /// Their keys, such as `T12`.
        tasks: Vec<String>,
    }
}

paged_inputs! {
    AgentWorkFilter {
        agent: String,
    }
}

outputs! {
    WorkItem {
        id: WorkItemId,
        kind: WorkKind,
        state: WorkState,
        task: Option<String>,
        conversation: ConversationId,
        /// The task's title, or the conversation's.
        title: String,
        waiting: Option<Waiting>,
        created_at: Time,
    }

    MyWork {
        current: WorkItem,
        task: Option<Task>,
        /// The first 20 of your other items. Each gets a run of its own.
        queue: Vec<WorkItem>,
    }

    Parked {
        /// False if there is nothing to wait for.
        parked: bool,
        /// What to do now.
        next: String,
        /// The question, as it was posted.
        message: Option<Message>,
    }
}
