//! The members of channels and direct conversations.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId};

use super::{Conversation, readers};
use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Tx};

pub fn list(db: &Db, conversation: ConversationId) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT actor FROM conversation_members WHERE conversation = ?",
        &[&conversation],
    )
}

/// A new member follows the conversation. Earlier messages do not count as unread.
pub fn add(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    name: &str,
) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO conversation_members (conversation, actor) VALUES (?, ?)";
    if tx.execute(sql, &[&conversation.id, &actor])? > 0 {
        readers::set_following(tx, initiator, conversation, actor, true)?;
        let event = Event::ConversationMemberAdded {
            conversation: conversation.id,
            member: name.to_owned(),
        };
        conversation.publish(tx, initiator, event);
    }
    Ok(())
}

pub fn remove(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    name: &str,
) -> Result<()> {
    let sql = "DELETE FROM conversation_members WHERE conversation = ? AND actor = ?";
    if tx.execute(sql, &[&conversation.id, &actor])? > 0 {
        readers::set_following(tx, initiator, conversation, actor, false)?;
        let event = Event::ConversationMemberRemoved {
            conversation: conversation.id,
            member: name.to_owned(),
        };
        conversation.publish(tx, initiator, event);
        tx.emit(
            initiator,
            DomainEvent::ConversationMemberRemoved(conversation.id),
        );
    }
    Ok(())
}
