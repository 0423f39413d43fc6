//! What each actor has read of a conversation, and whether they follow it.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId};

use super::Conversation;
use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};

record! {
    Reader in "readers" {
        actor: ActorId,
        conversation: ConversationId,
        read_seq: i64,
        /// `None` until they take part in it or choose.
        following: Option<bool>,
    }
}

pub fn of(db: &Db, conversation: ConversationId, actor: ActorId) -> Result<Reader> {
    let reader = db.find("WHERE actor = ? AND conversation = ?", &[&actor, &conversation])?;
    Ok(reader.unwrap_or(Reader { actor, conversation, read_seq: 0, following: None }))
}

/// Follows a conversation that the actor has become part of, unless they have chosen otherwise.
pub fn involve(tx: &Tx, conversation: &Conversation, actor: ActorId) -> Result<()> {
    let sql = "INSERT INTO readers (actor, conversation, read_seq, following) VALUES (?, ?, ?, TRUE)
               ON CONFLICT DO UPDATE SET following = TRUE WHERE following IS NULL";
    tx.execute(sql, &[&actor, &conversation.id, &conversation.last_seq]).map(drop)
}

pub fn set_following(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    following: bool,
) -> Result<()> {
    involve(tx, conversation, actor)?;
    let sql = "UPDATE readers SET following = ? WHERE actor = ? AND conversation = ?";
    tx.execute(sql, &[&following, &actor, &conversation.id])?;
    tx.publish(
        initiator,
        conversation.org,
        Scope::Actor(actor),
        Event::ConversationRead { conversation: conversation.id },
    );
    tx.emit(initiator, DomainEvent::ConversationRead { conversation: conversation.id, reader: actor });
    Ok(())
}

/// The cursor only moves forward, so that a slow second tab cannot make anything unread again.
pub fn mark_read(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    through: i64,
) -> Result<()> {
    let through = through.clamp(0, conversation.last_seq);
    if through > of(tx, conversation.id, actor)?.read_seq {
        tx.execute(
            "INSERT INTO readers (actor, conversation, read_seq, following, unread) VALUES (?1, ?2, ?3, NULL, ?4)
             ON CONFLICT DO UPDATE SET read_seq = ?3, unread = ?4",
            &[&actor, &conversation.id, &through, &(through < conversation.last_seq)],
        )?;
        tx.publish(
            initiator,
            conversation.org,
            Scope::Actor(actor),
            Event::ConversationRead { conversation: conversation.id },
        );
        tx.emit(initiator, DomainEvent::ConversationRead { conversation: conversation.id, reader: actor });
    }
    Ok(())
}

/// Notes that a conversation has a new message.
pub fn fall_behind(tx: &Tx, conversation: ConversationId) -> Result<()> {
    tx.execute("UPDATE readers SET unread = TRUE WHERE conversation = ? AND NOT unread", &[&conversation]).map(drop)
}

pub fn unread_mentions(db: &Db, reader: &Reader) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM mentions WHERE actor = ? AND conversation = ? AND seq > ?",
        &[&reader.actor, &reader.conversation, &reader.read_seq],
    )
}

pub fn follows_more_than(db: &Db, actor: ActorId, count: u32) -> Result<bool> {
    db.value("SELECT EXISTS (SELECT 1 FROM readers WHERE actor = ? AND following LIMIT 1 OFFSET ?)", &[&actor, &count])
}
