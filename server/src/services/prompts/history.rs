//! The section of a prompt that tells a new session what was said in its conversation: the recent
//! messages, and excerpts of what people wrote before those. Its size is bounded, however long the
//! conversation is.

use belay_protocol::api::Order;
use belay_protocol::ids::ConversationId;

use crate::Result;
use crate::db::conversations::messages::Message;
use crate::db::reads::prompt_history;
use crate::db::runs::inputs::PendingInput;
use crate::services::prompt_format::{self, truncate_with_ellipsis};
use crate::store::Db;

const MAX_RECENT_MESSAGES: u32 = 40;
const MAX_RECENT_TOTAL_BYTES: usize = 32 * 1024;
const MAX_RECENT_MESSAGE_BYTES: usize = 16 * 1024;
/// Excerpts from the start of the conversation, which usually says what it is about.
const MAX_FIRST_EXCERPTS: u32 = 5;
/// Excerpts from just before the recent messages.
const MAX_LAST_EXCERPTS: u32 = 25;
const MAX_EXCERPT_BYTES: usize = 400;

const EXCERPTS_NOTE: &str =
    "(Older messages: only some that people wrote are shown. Read the rest with `list_messages`.)";
const RECENT_NOTE: &str = "(Recent messages: from here on, no message is left out.)";

/// Leaves out the messages of pending inputs, which have their own section.
pub fn section(
    db: &Db,
    conversation: ConversationId,
    pending: &[PendingInput],
) -> Result<Option<String>> {
    let is_pending = |message: &Message| {
        pending
            .iter()
            .any(|input| input.message == Some(message.id))
    };

    // Collected newest first, and reversed at the end.
    let mut paragraphs = Vec::new();
    let mut total_bytes = 0;
    let mut oldest_recent_seq = i64::MAX;
    for message in prompt_history::list_newest(db, conversation, MAX_RECENT_MESSAGES)? {
        let seq = message.seq;
        if !is_pending(&message) {
            let text = format_truncated(db, message, MAX_RECENT_MESSAGE_BYTES)?;
            total_bytes += text.len();
            if total_bytes > MAX_RECENT_TOTAL_BYTES {
                break;
            }
            paragraphs.push(text);
        }
        oldest_recent_seq = seq;
    }

    if prompt_history::has_message_before(db, conversation, oldest_recent_seq)? {
        paragraphs.push(RECENT_NOTE.to_owned());
        for message in select_excerpts(db, conversation, oldest_recent_seq)? {
            if !is_pending(&message) {
                paragraphs.push(format_truncated(db, message, MAX_EXCERPT_BYTES)?);
            }
        }
        paragraphs.push(EXCERPTS_NOTE.to_owned());
    }
    if paragraphs.is_empty() {
        return Ok(None);
    }
    paragraphs.reverse();
    Ok(Some(format!(
        "## Said so far\n\n{}",
        paragraphs.join("\n\n")
    )))
}

/// The first and last messages that people wrote before `seq`, newest first.
fn select_excerpts(db: &Db, conversation: ConversationId, seq: i64) -> Result<Vec<Message>> {
    let list =
        |order, limit| prompt_history::list_by_people_before(db, conversation, seq, order, limit);
    let mut messages = list(Order::Desc, MAX_LAST_EXCERPTS)?;
    messages.extend(list(Order::Asc, MAX_FIRST_EXCERPTS)?);
    messages.sort_by_key(|message| -message.seq);
    messages.dedup_by_key(|message| message.seq);
    Ok(messages)
}

fn format_truncated(db: &Db, message: Message, max_bytes: usize) -> Result<String> {
    let body = truncate_with_ellipsis(&message.body, max_bytes);
    prompt_format::format_message(db, &Message { body, ..message })
}
