//! Search, and the consumers of the outbox, of which its index is one.

use super::common::{Nothing, Page};
use super::conversations::ConversationKind;
use crate::ids::{ConversationId, MessageId};
use crate::time::Time;

operations! {
    /// Finds the tasks, issues and messages that hold all the words given, in any language. Matches in titles come
    /// first, then the newest. Use a few telling words, not a sentence.
    Search "search": Get "/search" (SearchQuery) -> Page<Hit>, for Members, tool;

    /// Shows how far each reader of the server's events, such as the search index, is behind.
    ListConsumers "list_consumers": Get "/consumers" (Nothing) -> Page<ConsumerStatus>, for Admins;
}

words! {
    HitKind {
        Task = "task",
        Issue = "issue",
        Message = "message",
    }
}

paged_inputs! {
    SearchQuery {
        /// Words, of which the last may be unfinished. "Quoted words" must stand together. There are no operators.
        q: String,
        /// Any of these kinds.
        #[serde(default)]
        kind: Vec<HitKind>,
        project: Option<String>,
        /// Only in this one: `#channel`, `@name`, a key such as `T12`, or an id.
        conversation: Option<String>,
    }
}

outputs! {
    Hit {
        kind: HitKind,
        /// Where it is: the key of the task or the issue, the channel's name, or the other side of a direct
        /// conversation.
        name: String,
        /// The title of the task or the issue, or the channel's topic.
        title: String,
        /// Plain text, on one line.
        snippet: String,
        /// The parts of the snippet that matched.
        matches: Vec<String>,
        /// Of a task or an issue.
        state: Option<String>,
        project: Option<String>,
        conversation: ConversationId,
        conversation_kind: ConversationKind,
        message: Option<MessageId>,
        seq: Option<i64>,
        author: String,
        at: Time,
    }

    ConsumerStatus {
        name: String,
        /// How many events wait for it.
        lag: i64,
        /// When the oldest of them happened.
        behind_since: Option<Time>,
        /// Why its last try failed.
        error: Option<String>,
        retry_at: Option<Time>,
    }
}
