//! Lists of the conversations that an actor can see, and the last message that an agent was sent.

use belay_protocol::api::Order;
use belay_protocol::ids::{ActorId, ConversationId};

use super::visibility;
use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::identity::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter};

/// Sorted in descending order, this puts channels and direct conversations before all threads, and
/// the newest first within each group. [`sidebar_sort_key`] computes the same value.
const SIDEBAR_SORT_KEY: &str = "(project IS NULL) || lower(hex(id))";

fn sidebar_sort_key(conversation: &Conversation) -> String {
    format!(
        "{}{}",
        u8::from(conversation.project.is_none()),
        conversation.id.0.simple()
    )
}

/// The conversation id in a sort key, if the key is that of a thread.
fn thread_id_in_sort_key(key: &str) -> Option<Vec<u8>> {
    hex::decode(key.strip_prefix('0')?).ok()
}

fn visible_to(viewer: ActorId) -> Filter {
    Filter::with_first(viewer).and(&visibility::conversation_visible("conversations.id"))
}

/// The channels that `viewer` can see, sorted by name.
pub fn list_channels(
    db: &Db,
    viewer: &Actor,
    name_contains: Option<String>,
    page: &PageRequest<String>,
) -> Result<RecordPage<Conversation>> {
    let filter = visible_to(viewer.id)
        .and_with("org = ?v AND kind = 'channel'", viewer.org)
        .and_if("instr(lower(name), lower(?v))", name_contains);
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |channel: &Conversation| {
            channel.name.clone()
        }),
    )
}

/// The conversations that `viewer` is a member of, the channels that they follow, and the followed
/// threads with unread messages. Newest first, so that many old unread threads cannot push recent
/// ones off the page.
pub fn list_for_sidebar(
    db: &Db,
    viewer: ActorId,
    page: &PageRequest<String>,
) -> Result<RecordPage<Conversation>> {
    // There may be a million threads, so the query reads only those that can be on this page.
    let threads_before = page
        .after
        .as_deref()
        .and_then(thread_id_in_sort_key)
        .unwrap_or(vec![u8::MAX]);
    let candidates = format!(
        "id IN (SELECT conversation FROM conversation_members WHERE actor = ?1
         UNION SELECT c.id FROM conversations c
           CROSS JOIN readers r ON r.conversation = c.id AND r.actor = ?1
           WHERE c.org = (SELECT org FROM actors WHERE id = ?1)
             AND c.kind = 'channel' AND r.following
         UNION SELECT * FROM (SELECT c.id FROM readers r
           CROSS JOIN conversations c ON c.id = r.conversation
           WHERE r.actor = ?1 AND r.following AND r.unread = 1 AND r.conversation < ?v AND {}
           ORDER BY r.conversation DESC LIMIT {}))",
        visibility::project_visible("c.project"),
        page.limit + 1
    );
    let filter = visible_to(viewer).and_with(&candidates, threads_before);
    page.list(
        db,
        filter,
        Sort::by(SIDEBAR_SORT_KEY, Order::Desc, sidebar_sort_key),
    )
}

/// The latest text message in a conversation that became an input for `agent`.
pub fn find_last_message_for_agent(
    db: &Db,
    conversation: ConversationId,
    agent: ActorId,
) -> Result<Option<Message>> {
    db.find(
        "WHERE conversation = ?1 AND kind = 'text'
         AND EXISTS (SELECT 1 FROM inputs WHERE message = messages.id AND agent = ?2)
         ORDER BY seq DESC",
        &[&conversation, &agent],
    )
}
