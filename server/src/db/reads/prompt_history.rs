//! The messages that a prompt's history is built from. Slash commands are always left out.

use belay_protocol::api::Order;
use belay_protocol::ids::ConversationId;

use crate::Result;
use crate::db::conversations::messages::Message;
use crate::store::Db;

const BEFORE_SEQ: &str = "WHERE conversation = ?1 AND seq < ?2 AND kind != 'command'";

/// Newest first.
pub fn list_newest(db: &Db, conversation: ConversationId, limit: u32) -> Result<Vec<Message>> {
    let clause = "WHERE conversation = ? AND kind != 'command' ORDER BY seq DESC LIMIT ?";
    db.all(clause, &[&conversation, &limit])
}

pub fn has_message_before(db: &Db, conversation: ConversationId, seq: i64) -> Result<bool> {
    Ok(db
        .find::<Message>(BEFORE_SEQ, &[&conversation, &seq])?
        .is_some())
}

/// The text messages that people wrote before `seq`.
pub fn list_by_people_before(
    db: &Db,
    conversation: ConversationId,
    seq: i64,
    order: Order,
    limit: u32,
) -> Result<Vec<Message>> {
    let clause = format!(
        "{BEFORE_SEQ} AND kind = 'text'
         AND (SELECT kind FROM actors WHERE actors.id = author) = 'person'
         ORDER BY seq {order} LIMIT ?3"
    );
    db.all(&clause, &[&conversation, &seq, &limit])
}
