//! Messages, whom they wake, and the questions among them.

use super::actors::ActorKind;
use super::approvals::Approval;
use super::common::{Done, Order, Page, current};
use super::progress::Waiting;
use super::stored_file::File;
use crate::ids::{ChainId, ConversationId, FileId, MessageId, QuestionId};
use crate::time::Time;

operations! {
    /// Reads a conversation, oldest first. For the latest messages, pass `order` as `desc`.
    ListMessages "list_messages": Get "/conversations/{conversation}/messages" (MessageFilter) -> Page<Message>,
    for Members, tool;

    /// Posts in a channel, a direct conversation or a thread. `@name` in the text wakes that agent, and so does a
    /// direct message, so mention an agent only when you need something of it.
    PostMessage "post_message": Post "/conversations/{conversation}/messages" (NewMessage) -> Message, for Members, tool;

    /// Shows one message.
    GetMessage "get_message": Get "/messages/{message}" (MessageName) -> Message, for Members;

    /// Says whom a message would wake, and posts nothing.
    PreviewMessage "preview_message": Post "/conversations/{conversation}/preview" (Draft) -> WakePreview, for Members;

    /// Gives a queued message to the turn that its agent is running now, ahead of its place in the queue.
    DeliverNow "deliver_now": Post "/messages/{message}/deliver" (EarlyDelivery) -> Message, for People;

    /// Answers an agent's question. Its work resumes in the same session.
    AnswerQuestion "answer_question": Post "/questions/{question}/answer" (Answer) -> Message, for People, tool;

    /// Renews a spent chain's allowance, and wakes the agents that it held back.
    ContinueChain "continue_chain": Post "/chains/{chain}/continue" (ChainName) -> Done, for People;

    /// Drops the messages that a spent chain held back, and unassigns the tasks.
    EndChain "end_chain": Post "/chains/{chain}/end" (ChainName) -> Done, for People;
}

words! {
    MessageKind {
        Text = "text",
        /// A remark of the server's, such as a task's change of state. It wakes nobody.
        Notice = "notice",
        Question = "question",
        Approval = "approval",
        /// A person's command, such as `/status`, or the server's answer to one. No brief holds it.
        Command = "command",
    }
}

words! {
    DeliveryState {
        /// Its chain is spent.
        Held = "held",
        Queued = "queued",
        /// The agent's CLI has put it before the model.
        Delivered = "delivered",
        /// It will never be delivered, such as to an archived agent.
        Dropped = "dropped",
    }
}

words! {
    WakeEffect {
        /// It joins the turn that the agent is running.
        JoinsTurn = "joins_turn",
        /// It resumes the agent's parked, blocked or completed work.
        Resumes = "resumes",
        /// The agent gets it in a run of its own, or with work that is already queued.
        Queues = "queues",
    }
}

words! {
    QuestionState {
        Open = "open",
        Answered = "answered",
        /// The work that it came of has ended.
        Withdrawn = "withdrawn",
    }
}

words! {
    ReferenceKind {
        Task = "task",
        Issue = "issue",
        Channel = "channel",
    }
}

inputs! {
    #[derive(Default)]
    NewMessage {
        /// `#channel`, `@name` for a direct message, a key such as `T12` or `I3`, or an id. By default, the
        /// conversation that you were woken in.
        #[serde(default = "current")]
        conversation: String,
        /// Markdown. It may be empty if there are attachments.
        body: String,
        /// The ids of uploaded files.
        #[serde(default)]
        attachments: Vec<FileId>,
    }

    Draft {
        conversation: String,
        body: String,
    }

    MessageName {
        message: MessageId,
    }

    EarlyDelivery {
        message: MessageId,
        /// By default, every agent that it is queued for.
        agent: Option<String>,
    }

    Answer {
        question: QuestionId,
        /// One of the choices, or any other text.
        answer: String,
    }

    ChainName {
        chain: ChainId,
    }
}

paged_inputs! {
    MessageFilter {
        /// `#channel`, `@name` for a direct conversation, a key such as `T12` or `I3`, or an id. By default, the
        /// conversation that you were woken in.
        #[serde(default = "current")]
        conversation: String,
        /// `asc` by default.
        order: Option<Order>,
        /// Only messages with a higher `seq`.
        after: Option<i64>,
    }
}

outputs! {
    Message {
        id: MessageId,
        conversation: ConversationId,
        /// Counts the conversation's messages from 1, with no gaps.
        seq: i64,
        kind: MessageKind,
        /// A name. The server writes as `belay`.
        author: String,
        /// Null for the server.
        author_kind: Option<ActorKind>,
        body: String,
        at: Time,
        /// The people and agents that it mentions.
        mentions: Vec<String>,
        references: Vec<Reference>,
        attachments: Vec<File>,
        /// What its author should know, such as a mention of a name that nobody has.
        warnings: Vec<String>,
        /// How far it has got with each agent that it wakes.
        deliveries: Vec<Delivery>,
        question: Option<Question>,
        approval: Option<Approval>,
    }

    Reference {
        kind: ReferenceKind,
        /// A key, or a channel's name.
        name: String,
    }

    Delivery {
        agent: String,
        state: DeliveryState,
        /// What a queued message waits for.
        waiting: Option<Waiting>,
        /// Whether the caller may give it to the agent's running turn.
        can_deliver_now: bool,
    }

    Question {
        id: QuestionId,
        state: QuestionState,
        choices: Vec<String>,
        answer: Option<String>,
        answered_by: Option<String>,
    }

    WakePreview {
        wakes: Vec<Wake>,
        warnings: Vec<String>,
    }

    Wake {
        agent: String,
        effect: WakeEffect,
        /// What the message would wait for.
        waiting: Option<Waiting>,
    }
}
