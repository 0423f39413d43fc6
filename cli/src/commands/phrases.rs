//! What several commands say in the same words.

use belay_protocol::api::*;

use crate::output::{one_line, or_blank};

pub const WHERE: &str = "'#channel', @name for a direct conversation, a key such as T12 or I3, or an id";

pub fn waiting(waiting: &Option<Waiting>) -> String {
    or_blank(&waiting.as_ref().map(|waiting| &waiting.detail))
}

pub fn step(step: &Option<Step>) -> String {
    let Some(Step { task, tool, text, .. }) = step else { return String::new() };
    let doing = one_line(&format!("{} {}", or_blank(tool), or_blank(text)));
    let subject = task.as_deref().unwrap_or("a conversation");
    if doing.is_empty() { subject.to_owned() } else { format!("{subject}: {doing:.80}") }
}

pub fn usage(usage: &Usage) -> String {
    let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, partial } = usage;
    let input = input_tokens + cache_read_tokens + cache_write_tokens;
    if input + output_tokens == 0 {
        return String::new();
    }
    format!("{}{input} tokens in, {output_tokens} out, ${cost_usd:.2}", if *partial { "at least " } else { "" })
}

/// Its state, or how far its merge is once that has been asked for.
pub fn standing(task: &TaskCard) -> String {
    match task.landing {
        Some(Landing::Queued) => "queued to merge".to_owned(),
        Some(Landing::PullRequest) => "in a pull request".to_owned(),
        Some(landing @ (Landing::Merging | Landing::Merged)) => landing.to_string(),
        _ => task.state.to_string(),
    }
}

/// One line on where a task stands.
pub fn status(task: &Task) -> String {
    let (TaskCard { key, assignee, waiting, .. }, state) = (&task.card, standing(&task.card));
    let assignee = assignee.as_ref().map(|name| format!(" ({name})"));
    let waiting = waiting.as_ref().map(|waiting| format!(" {}", waiting.detail));
    format!("{key} is {state}{}.{}", or_blank(&assignee), or_blank(&waiting))
}

/// What its author should know once it is posted.
pub fn receipt(message: &Message) -> String {
    if message.kind == MessageKind::Command {
        return message.body.clone();
    }
    [vec!["Posted.".to_owned()], deliveries(message), message.warnings.clone()].concat().join("\n")
}

pub fn deliveries(message: &Message) -> Vec<String> {
    let line = |delivery: &Delivery| {
        let hint = delivery.can_deliver_now.then(|| format!(" To interrupt: belay message deliver {}", message.id));
        let line = format!("{}: {}. {}", delivery.agent, delivery.state, waiting(&delivery.waiting));
        line.trim_end().to_owned() + &or_blank(&hint)
    };
    message.deliveries.iter().map(line).collect()
}

pub fn sharing(shared: bool, shared_with: &[String]) -> String {
    if shared { "everyone".to_owned() } else { shared_with.join(", ") }
}

pub fn audience(private: bool) -> String {
    if private { "members" } else { "everyone" }.to_owned()
}

/// How a command names it.
pub fn address(conversation: &Conversation) -> String {
    address_of(conversation.kind, &conversation.name)
}

pub fn address_of(kind: ConversationKind, name: &str) -> String {
    match kind {
        ConversationKind::Channel => format!("#{name}"),
        ConversationKind::Dm => format!("@{name}"),
        ConversationKind::Task | ConversationKind::Issue | ConversationKind::Reflection => name.to_owned(),
    }
}
