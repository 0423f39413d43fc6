//! Full-text search of tasks, issues and messages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{ConversationKind, Page};
use crate::ids::{ConversationId, MessageId};
use crate::time::Time;

operations! {
    /// Finds tasks, issues and messages that contain all the given words, in any language. Tasks
    /// also match by the files they changed and the commands they ran. Title matches come first,
    /// then the newest. Use a few keywords, not a sentence.
    Search "search": Get "/search" (SearchQuery) -> Page<SearchHit>, for Members, tool;
}

string_enum! {
    #[schemars(rename = "HitKind")]
    SearchHitKind {
        Task = "task",
        Issue = "issue",
        Message = "message",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// Search words. The last may be a prefix. "Quoted words" match as a phrase. There are no
    /// operators.
    pub q: String,
    /// Any of these kinds.
    #[serde(default)]
    pub kind: Vec<SearchHitKind>,
    pub project: Option<String>,
    /// Only in this conversation: `#channel`, `@name`, a key such as `T12`, or an id.
    pub conversation: Option<String>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Hit")]
pub struct SearchHit {
    pub kind: SearchHitKind,
    /// The key of the task or issue, the channel's name, or the other participant of a direct
    /// conversation.
    pub name: String,
    /// The title of the task or the issue, or the channel's topic.
    pub title: String,
    /// Plain text, on one line.
    pub snippet: String,
    /// The parts of the snippet that matched.
    pub matches: Vec<String>,
    /// The state of the task or issue.
    pub state: Option<String>,
    pub project: Option<String>,
    pub conversation: ConversationId,
    pub conversation_kind: ConversationKind,
    pub message: Option<MessageId>,
    pub seq: Option<i64>,
    pub author: String,
    pub at: Time,
}
