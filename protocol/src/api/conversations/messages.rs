//! Messages, their delivery to agents, agents' questions, and wake budgets (`chain` in the API).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{ActorKind, Approval, Done, File, Order, Page, Waiting, current};
use crate::ids::{ConversationId, FileId, MessageId, QuestionId, WakeBudgetId};
use crate::time::Time;

operations! {
    /// Reads a conversation, oldest first. For the latest messages, pass `order` as `desc`.
    ListMessages "list_messages": Get "/conversations/{conversation}/messages"
        (MessageFilter) -> Page<Message>, for Members, tool;

    /// Posts in a channel, a direct conversation or a thread. A direct message or `@name` in the
    /// text wakes that agent, so mention an agent only when you need it to act.
    PostMessage "post_message": Post "/conversations/{conversation}/messages"
        (NewMessage) -> Message, for Members, tool;

    /// Shows one message.
    GetMessage "get_message": Get "/messages/{message}" (MessageName) -> Message, for Members;

    /// Returns the agents that a message would wake, without posting it.
    PreviewMessage "preview_message": Post "/conversations/{conversation}/preview"
        (Draft) -> WakePreview, for Members;

    /// Delivers a queued message to the agent's current turn, skipping the queue.
    DeliverNow "deliver_now": Post "/messages/{message}/deliver"
        (EarlyDelivery) -> Message, for People;

    /// Answers an agent's question. The agent resumes in the same session.
    AnswerQuestion "answer_question": Post "/questions/{question}/answer"
        (Answer) -> Message, for People, tool;

    /// Renews an exhausted wake budget (`chain`), and wakes the agents that it blocked.
    RenewWakeBudget "continue_chain": Post "/chains/{chain}/continue" (WakeBudgetName) -> Done, for People;

    /// Ends an exhausted wake budget (`chain`). Drops the messages and unassigns the tasks that it
    /// blocked.
    EndWakeBudget "end_chain": Post "/chains/{chain}/end" (WakeBudgetName) -> Done, for People;
}

string_enum! {
    MessageKind {
        Text = "text",
        /// A server notice, such as a task's state change. It wakes no agent.
        Notice = "notice",
        Question = "question",
        Approval = "approval",
        /// A slash command, such as `/status`, or the server's reply to one. Never included in a
        /// prompt.
        Command = "command",
    }
}

string_enum! {
    DeliveryState {
        /// The message's wake budget is exhausted.
        Held = "held",
        Queued = "queued",
        /// The agent's CLI has passed the message to the model.
        Delivered = "delivered",
        /// The message will never be delivered, for example because the agent is archived.
        Dropped = "dropped",
    }
}

string_enum! {
    WakeEffect {
        /// The message joins the agent's current turn.
        JoinsTurn = "joins_turn",
        /// The message resumes the agent's parked, blocked or completed work.
        Resumes = "resumes",
        /// The agent gets the message in a new run, or with work that is already queued.
        Queues = "queues",
    }
}

string_enum! {
    QuestionState {
        Open = "open",
        Answered = "answered",
        /// The work that raised the question has ended.
        Withdrawn = "withdrawn",
    }
}

string_enum! {
    ReferenceKind {
        Task = "task",
        Issue = "issue",
        Channel = "channel",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// `#channel`, `@name` for a direct message, a key such as `T12` or `I3`, or an id. Defaults to
    /// your current conversation.
    #[serde(default = "current")]
    pub conversation: String,
    /// Markdown. May be empty if there are attachments.
    pub body: String,
    /// The ids of uploaded files.
    #[serde(default)]
    pub attachments: Vec<FileId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub conversation: String,
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageName {
    pub message: MessageId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlyDelivery {
    pub message: MessageId,
    /// Defaults to every agent that the message is queued for.
    pub agent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub question: QuestionId,
    /// One of the choices, or any other text.
    pub answer: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WakeBudgetName {
    pub chain: WakeBudgetId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageFilter {
    /// `#channel`, `@name` for a direct conversation, a key such as `T12` or `I3`, or an id.
    /// Defaults to your current conversation.
    #[serde(default = "current")]
    pub conversation: String,
    /// `asc` by default.
    pub order: Option<Order>,
    /// Only messages with a higher `seq`.
    pub after: Option<i64>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub id: MessageId,
    pub conversation: ConversationId,
    /// The position in the conversation. Starts at 1 and has no gaps.
    pub seq: i64,
    pub kind: MessageKind,
    /// The author's name. The server posts as `belay`.
    pub author: String,
    /// Null for the server.
    pub author_kind: Option<ActorKind>,
    pub body: String,
    pub at: Time,
    /// The people and agents that the message mentions.
    pub mentions: Vec<String>,
    pub references: Vec<Reference>,
    pub attachments: Vec<File>,
    /// Warnings for the author, such as a mention of an unknown name.
    pub warnings: Vec<String>,
    /// The delivery state for each agent that the message wakes.
    pub deliveries: Vec<Delivery>,
    pub question: Option<Question>,
    pub approval: Option<Approval>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    pub kind: ReferenceKind,
    /// A key, or a channel's name.
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub agent: String,
    pub state: DeliveryState,
    /// What a queued message waits for.
    pub waiting: Option<Waiting>,
    /// Whether the caller may deliver the message to the agent's current turn.
    pub can_deliver_now: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: QuestionId,
    pub state: QuestionState,
    pub choices: Vec<String>,
    pub answer: Option<String>,
    pub answered_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WakePreview {
    pub wakes: Vec<Wake>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Wake {
    pub agent: String,
    pub effect: WakeEffect,
    /// What the message would wait for.
    pub waiting: Option<Waiting>,
}
