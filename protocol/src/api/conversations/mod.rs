//! Conversations: channels, direct messages, and the threads of tasks and issues.

pub(super) mod messages;
pub(super) mod slash_commands;

pub use messages::*;
pub use slash_commands::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page, Paging, Step};
use crate::ids::ConversationId;
use crate::time::Time;

operations! {
    /// Creates a channel, with the caller as a member.
    CreateChannel "create_channel": Post "/channels" (NewChannel) -> Conversation, for People;

    /// Lists the channels that you can see, by name. Post in one with `post_message` and `#name`.
    ListChannels "list_channels": Get "/channels"
        (ChannelFilter) -> Page<Conversation>, for Members, tool;

    /// Returns the caller's direct conversation with a person or an agent, and creates it if
    /// necessary.
    OpenDm "open_dm": Post "/dms" (DmPartner) -> Conversation, for Members;

    /// Lists the caller's channels, direct conversations, and followed threads with unread
    /// messages.
    ListConversations "list_conversations": Get "/conversations"
        (Paging) -> Page<Conversation>, for Members;

    /// Shows one conversation.
    GetConversation "get_conversation": Get "/conversations/{conversation}"
        (ConversationName) -> Conversation, for Members;

    /// Adds a person or an agent to a channel. Anyone may join a public channel.
    AddChannelMember "add_channel_member": Put "/conversations/{conversation}/members/{member}"
        (ChannelMember) -> Conversation, for People;

    /// Removes a member from a channel. Callers may remove themselves.
    RemoveChannelMember "remove_channel_member": Delete "/conversations/{conversation}/members/{member}"
        (ChannelMember) -> Done, for People;

    /// Moves the caller's read cursor forward.
    MarkRead "mark_read": Post "/conversations/{conversation}/read"
        (ReadCursor) -> Conversation, for People;

    /// Follows or unfollows a conversation. To subscribe to a task or an issue, follow its thread.
    Follow "follow": Post "/conversations/{conversation}/follow"
        (Following) -> Conversation, for People;
}

string_enum! {
    ConversationKind {
        Channel = "channel",
        Dm = "dm",
        Task = "task",
        Issue = "issue",
        /// The thread for an agent's reflections on its work in one project.
        Reflection = "reflection",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChannel {
    pub name: String,
    pub topic: Option<String>,
    /// A private channel is visible only to its members.
    pub private: Option<bool>,
    /// Agents in the channel get a disposable checkout of this project's repository.
    pub project: Option<String>,
    /// The names of people and agents.
    #[serde(default)]
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DmPartner {
    /// A person's or an agent's name.
    pub with: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConversationName {
    /// An id, `#channel`, `@name` for a direct conversation, or the key of a task or an issue.
    pub conversation: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelMember {
    pub conversation: String,
    pub member: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadCursor {
    pub conversation: String,
    /// The `seq` of the last message read. By default, the newest.
    pub through: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Following {
    pub conversation: String,
    pub following: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelFilter {
    /// Part of a name.
    pub q: Option<String>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub id: ConversationId,
    pub kind: ConversationKind,
    /// The channel's name, the other participant of a direct conversation, or the key of a task or
    /// an issue.
    pub name: String,
    /// A channel's topic, or the title of a task or an issue.
    pub topic: String,
    pub private: bool,
    /// Agents in the conversation get a checkout of this project's repository, if it has one.
    pub project: Option<String>,
    /// Empty for a thread, which is visible to the project's members.
    pub members: Vec<String>,
    pub following: bool,
    /// The `seq` of the newest message, or 0.
    pub last_seq: i64,
    pub last_message_at: Option<Time>,
    /// The `seq` of the last message that the caller has read.
    pub read_seq: i64,
    /// The number of unread messages, if the caller follows the conversation.
    pub unread: u32,
    /// The number of unread messages that mention the caller.
    pub mentions: u32,
    /// The agents that are working in the conversation now.
    pub working: Vec<Step>,
}
