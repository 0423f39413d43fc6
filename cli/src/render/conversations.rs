//! Formats conversations, messages and their delivery to agents.

use belay_protocol::api::{
    ApprovalState, Conversation, ConversationKind, Message, MessageKind, QuestionState,
};

use super::{agents, approvals, files};
use crate::output::{TableRow, indent, local_time, or_empty, time_ago};

/// Returns the conversation's name as commands accept it, such as `#dev`, `@ada` or `T12`.
pub fn address(kind: ConversationKind, name: &str) -> String {
    match kind {
        ConversationKind::Channel => format!("#{name}"),
        ConversationKind::Dm => format!("@{name}"),
        ConversationKind::Task | ConversationKind::Issue | ConversationKind::Reflection => {
            name.to_owned()
        }
    }
}

/// The body is indented, so that its text cannot imitate a message from someone else.
pub fn message(message: &Message) -> String {
    let mut parts = vec![
        format!("{}  {}", message.author, local_time(message.at)),
        indent(&message.body),
    ];
    if let Some(approval) = &message.approval
        && approval.state == ApprovalState::Pending
        && message.question.is_none()
    {
        let request = if approval.detail.as_ref() == Some(&message.body) {
            approvals::plan_commands(approval)
        } else {
            approvals::request_with_commands(approval)
        };
        parts.push(indent(&request));
    }
    for file in &message.attachments {
        parts.push(format!("Attached: {}", files::summary(file)));
    }
    if let Some(question) = &message.question
        && question.state == QuestionState::Open
    {
        parts.push(indent(&approvals::answer_instructions(question)));
    }
    parts.join("\n")
}

/// Tells the author of a new message which agents receive it, and shows any warnings.
pub fn post_confirmation(message: &Message) -> String {
    if message.kind == MessageKind::Command {
        return message.body.clone();
    }
    let mut lines = vec!["Posted.".to_owned()];
    lines.extend(delivery_lines(message));
    lines.extend_from_slice(&message.warnings);
    lines.join("\n")
}

/// Returns one line for each agent that the message is delivered to.
pub fn delivery_lines(message: &Message) -> Vec<String> {
    let mut lines = Vec::new();
    for delivery in &message.deliveries {
        let reason = agents::wait_reason(&delivery.waiting);
        let status = format!("{}: {}. {reason}", delivery.agent, delivery.state);
        let mut line = status.trim_end().to_owned();
        if delivery.can_deliver_now {
            line += &format!(" To interrupt: belay message deliver {}", message.id);
        }
        lines.push(line);
    }
    lines
}

impl TableRow for Conversation {
    const HEADER: &[&str] = &["NAME", "UNREAD", "MENTIONS", "LAST MESSAGE", "TOPIC"];
    const EMPTY_MESSAGE: &str = "No conversations found.";

    fn cells(&self) -> Vec<String> {
        vec![
            address(self.kind, &self.name),
            self.unread.to_string(),
            self.mentions.to_string(),
            or_empty(&self.last_message_at.map(time_ago)),
            self.topic.clone(),
        ]
    }
}
