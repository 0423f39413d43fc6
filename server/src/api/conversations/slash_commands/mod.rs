//! Slash commands such as `/status`. The server runs a command in the transaction that posts it,
//! and sends neither the command nor the reply to an agent.

mod actions;
mod context;
mod status;

use belay_protocol::api::{
    self, ConversationKind, MessageKind, Page, SlashCommand, SlashCommandName,
};

use self::context::CommandContext;
use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::conversations::Conversation;
use crate::db::conversations::mentions::MENTION_SIGNS;
use crate::db::conversations::messages::{self, Message, ParsedBody};
use crate::db::runs::sessions::NextLaunch;
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::{conversation_info, resolve};
use crate::store::Tx;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListCommands>(|db, caller, input| {
        let conversation = resolve::conversation(db, caller, &input.conversation)?;
        Ok(Page {
            items: available_commands(&conversation),
            next_cursor: None,
        })
    });
}

fn available_commands(conversation: &Conversation) -> Vec<SlashCommand> {
    let is_task_thread = conversation.kind == ConversationKind::Task;
    SlashCommandName::ALL
        .iter()
        .copied()
        .filter(|name| is_task_thread || *name != SlashCommandName::Assign)
        .map(describe)
        .collect()
}

fn describe(name: SlashCommandName) -> SlashCommand {
    let (argument, description) = match name {
        SlashCommandName::Status => ("[@agent]", "Show the current activity and context usage"),
        SlashCommandName::Stop => ("[@agent]", "Stop the turn that is running here"),
        SlashCommandName::New => (
            "[@agent]",
            "Start the next turn in a new session, with a digest of this thread",
        ),
        SlashCommandName::Compact => ("[@agent]", "Compact the session before its next turn"),
        SlashCommandName::Retry => ("[@agent]", "Retry the task or the last message now"),
        SlashCommandName::Assign => ("@name", "Assign this task to a person or an agent"),
        SlashCommandName::Reflect => ("[@agent]", "Ask the agent to update its notes"),
        SlashCommandName::Help => ("", "List these commands"),
    };
    SlashCommand {
        name,
        argument: argument.to_owned(),
        description: description.to_owned(),
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct ParsedCommand {
    name: SlashCommandName,
    /// The actor that is named after the command, without the `@`.
    target: Option<String>,
}

/// Returns `None` for an ordinary message. An agent's message is never a command.
pub(super) fn parse(caller: &Caller, body: &str) -> Option<ParsedCommand> {
    if caller.actor.is_agent() {
        return None;
    }
    parse_body(body)
}

/// A command is the whole message: a slash, a known command name, and at most one more word.
fn parse_body(body: &str) -> Option<ParsedCommand> {
    let rest = body.strip_prefix(['/', '／'])?;
    if rest.starts_with(char::is_whitespace) {
        return None;
    }
    let mut words = rest.split_whitespace();
    let name = words.next()?.parse().ok()?;
    let target = words
        .next()
        .map(|word| word.trim_start_matches(MENTION_SIGNS).to_owned());
    if words.next().is_some() {
        return None;
    }
    Some(ParsedCommand { name, target })
}

/// Posts the command and the server's reply, and returns the reply. On an error nothing is posted.
pub(super) fn run(
    tx: &Tx,
    caller: &Caller,
    conversation: &Conversation,
    command: ParsedCommand,
    body: &str,
) -> Result<Message> {
    let post = |initiator, body: &str| {
        let body = body.trim_end().to_owned();
        messages::append(
            tx,
            initiator,
            conversation.id,
            MessageKind::Command,
            body,
            ParsedBody::default(),
        )
    };
    post(caller.initiator(), body)?;
    let task = conversation_info::find_task(tx, conversation)?;
    let context = CommandContext {
        tx,
        caller,
        conversation,
        task,
        target: command.target,
    };
    let reply = match command.name {
        SlashCommandName::Status => status::report(&context)?,
        SlashCommandName::Stop => actions::stop(&context)?,
        SlashCommandName::New => actions::set_next_session(&context, NextLaunch::Reset)?,
        SlashCommandName::Compact => actions::set_next_session(&context, NextLaunch::Compact)?,
        SlashCommandName::Retry => actions::retry(&context)?,
        SlashCommandName::Assign => actions::assign(&context)?,
        SlashCommandName::Reflect => actions::reflect(&context)?,
        SlashCommandName::Help => help(conversation),
    };
    tx.run_reactions()?;
    post(Initiator::System, &reply)
}

fn help(conversation: &Conversation) -> String {
    let mut lines = Vec::new();
    for command in available_commands(conversation) {
        let usage = format!("/{} {}", command.name, command.argument);
        lines.push(format!("- `{}`: {}", usage.trim_end(), command.description));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_known_name_and_at_most_one_target() {
        let command = |name, target: Option<&str>| {
            Some(ParsedCommand {
                name,
                target: target.map(str::to_owned),
            })
        };
        let cases = [
            ("/status", command(SlashCommandName::Status, None)),
            (
                "/stop @coder\n",
                command(SlashCommandName::Stop, Some("coder")),
            ),
            (
                "/assign alice",
                command(SlashCommandName::Assign, Some("alice")),
            ),
            ("/stop the build", None),
            ("/ status", None),
            ("/etc/hosts", None),
            ("see /status", None),
        ];
        for (body, expected) in cases {
            assert_eq!(parse_body(body), expected, "{body:?}");
        }
    }
}
