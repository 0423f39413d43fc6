//! Conversations: channels, direct messages, and the threads of tasks and issues.

use super::common::{Done, Page, Paging};
use super::progress::Step;
use crate::ids::ConversationId;
use crate::time::Time;

operations! {
    /// Creates a channel, with the caller as a member.
    CreateChannel "create_channel": Post "/channels" (NewChannel) -> Conversation, for People;

    /// Lists the channels that you can see, by name. Post in one with `post_message` and `#name`.
    ListChannels "list_channels": Get "/channels" (ChannelFilter) -> Page<Conversation>, for Members, tool;

    /// Finds or starts the caller's direct conversation with a person or an agent.
    OpenDm "open_dm": Post "/dms" (DmPartner) -> Conversation, for Members;

    /// Lists the caller's channels and direct conversations, and the followed threads that hold something unread.
    ListConversations "list_conversations": Get "/conversations" (Paging) -> Page<Conversation>, for Members;

    /// Shows one conversation.
    GetConversation "get_conversation": Get "/conversations/{conversation}" (ConversationName) -> Conversation,
    for Members;

    /// Adds a person or an agent to a channel. Anyone may join an open one.
    AddChannelMember "add_channel_member": Put "/conversations/{conversation}/members/{member}" (ChannelMember)
    -> Conversation, for People;

    /// Leaves a channel, or takes someone else off it.
    RemoveChannelMember "remove_channel_member": Delete "/conversations/{conversation}/members/{member}" (ChannelMember)
    -> Done, for People;

    /// Moves the caller's read cursor forward.
    MarkRead "mark_read": Post "/conversations/{conversation}/read" (ReadCursor) -> Conversation, for People;

    /// Follows a conversation or stops following it. This is how one subscribes to a task or an issue.
    Follow "follow": Post "/conversations/{conversation}/follow" (Following) -> Conversation, for People;
}

words! {
    ConversationKind {
        Channel = "channel",
        Dm = "dm",
        Task = "task",
        Issue = "issue",
        /// Where an agent reflects on its work in one project.
        Reflection = "reflection",
    }
}

inputs! {
    #[derive(Default)]
    NewChannel {
        name: String,
        topic: Option<String>,
        /// Only its members see a private channel.
        private: Option<bool>,
        /// Agents here get a disposable checkout of this project's repository.
        project: Option<String>,
        /// People and agents, by name.
        #[serde(default)]
        members: Vec<String>,
    }

    DmPartner {
        /// A person's or an agent's name.
        with: String,
    }

    ConversationName {
        /// An id, `#channel`, `@name` for a direct conversation, or the key of a task or an issue.
        conversation: String,
    }

    ChannelMember {
        conversation: String,
        member: String,
    }

    ReadCursor {
        conversation: String,
        /// The `seq` of the last message read. By default, the newest.
        through: Option<i64>,
    }

    Following {
        conversation: String,
        following: bool,
    }
}

paged_inputs! {
    ChannelFilter {
        /// Part of a name.
        q: Option<String>,
    }
}

outputs! {
    Conversation {
        id: ConversationId,
        kind: ConversationKind,
        /// A channel's name, the other side of a direct conversation, or the key of a task or an issue.
        name: String,
        /// A channel's topic, or the title of a task or an issue.
        topic: String,
        private: bool,
        /// Agents here get a checkout of this project's repository, if it has one.
        project: Option<String>,
        /// Empty for a thread, which the project's members see.
        members: Vec<String>,
        following: bool,
        /// The `seq` of the newest message, or 0.
        last_seq: i64,
        last_message_at: Option<Time>,
        /// The `seq` that the caller has read through.
        read_seq: i64,
        /// Unread messages, if the caller follows it.
        unread: u32,
        /// Unread messages that mention the caller.
        mentions: u32,
        /// The agents at work in it now.
        working: Vec<Step>,
    }
}
