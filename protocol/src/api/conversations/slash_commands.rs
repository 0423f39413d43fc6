//! Slash commands, such as `/status`. A person sends one with `post_message`, and the server's
//! reply is the response.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{ConversationName, Page};

operations! {
    /// Lists the slash commands that are available in a conversation.
    ListCommands "list_commands": Get "/conversations/{conversation}/commands"
        (ConversationName) -> Page<SlashCommand>, for People;
}

string_enum! {
    /// The name of a slash command. It follows a `/` at the start of a message.
    #[schemars(rename = "CommandName")]
    SlashCommandName {
        Status = "status",
        Stop = "stop",
        New = "new",
        Compact = "compact",
        Retry = "retry",
        Assign = "assign",
        Reflect = "reflect",
        Help = "help",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ThreadCommand")]
pub struct SlashCommand {
    pub name: SlashCommandName,
    /// The syntax of the argument, such as `[@agent]`.
    pub argument: String,
    pub description: String,
}
