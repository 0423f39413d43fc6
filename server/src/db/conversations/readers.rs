//! Each actor's read position in a conversation, and whether the actor follows it.

use std::ops::RangeInclusive;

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
        /// The sequence number of the last message that was read.
        read_seq: i64,
        /// `None` until the actor takes part in the conversation, follows it or unfollows it.
        following: Option<bool>,
    }
}

pub fn get_or_default(db: &Db, conversation: ConversationId, actor: ActorId) -> Result<Reader> {
    let reader = db.find(
        "WHERE actor = ? AND conversation = ?",
        &[&actor, &conversation],
    )?;
    Ok(reader.unwrap_or(Reader {
        actor,
        conversation,
        read_seq: 0,
        following: None,
    }))
}

/// Makes a participant follow the conversation, unless that actor has unfollowed it.
pub fn auto_follow(tx: &Tx, conversation: &Conversation, actor: ActorId) -> Result<()> {
    let sql =
        "INSERT INTO readers (actor, conversation, read_seq, following) VALUES (?, ?, ?, TRUE)
               ON CONFLICT DO UPDATE SET following = TRUE WHERE following IS NULL";
    tx.execute(sql, &[&actor, &conversation.id, &conversation.last_seq])?;
    Ok(())
}

pub fn set_following(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    following: bool,
) -> Result<()> {
    auto_follow(tx, conversation, actor)?;
    let sql = "UPDATE readers SET following = ? WHERE actor = ? AND conversation = ?";
    tx.execute(sql, &[&following, &actor, &conversation.id])?;
    publish_change(tx, initiator, conversation, actor);
    Ok(())
}

/// The read position only moves forward, so that a slow second browser tab cannot make a message
/// unread again.
pub fn mark_read(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    actor: ActorId,
    through: i64,
) -> Result<()> {
    let through = through.clamp(0, conversation.last_seq);
    if through > get_or_default(tx, conversation.id, actor)?.read_seq {
        tx.execute(
            "INSERT INTO readers (actor, conversation, read_seq, following, unread) VALUES (?1, ?2, ?3, NULL, ?4)
             ON CONFLICT DO UPDATE SET read_seq = ?3, unread = ?4",
            &[&actor, &conversation.id, &through, &(through < conversation.last_seq)],
        )?;
        publish_change(tx, initiator, conversation, actor);
    }
    Ok(())
}

fn publish_change(tx: &Tx, initiator: Initiator, conversation: &Conversation, reader: ActorId) {
    let event = Event::ConversationRead {
        conversation: conversation.id,
    };
    tx.publish(initiator, conversation.org, Scope::Actor(reader), event);
    tx.emit(
        initiator,
        DomainEvent::ConversationRead {
            conversation: conversation.id,
            reader,
        },
    );
}

/// Records, for every reader, that the conversation has a new message.
pub(super) fn mark_unread_for_all(tx: &Tx, conversation: ConversationId) -> Result<()> {
    tx.execute(
        "UPDATE readers SET unread = TRUE WHERE conversation = ? AND NOT unread",
        &[&conversation],
    )?;
    Ok(())
}

pub fn count_unread_mentions(db: &Db, reader: &Reader) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM mentions WHERE actor = ? AND conversation = ? AND seq > ?",
        &[&reader.actor, &reader.conversation, &reader.read_seq],
    )
}

/// The size of a block in the table `followed_tasks`.
const TASKS_PER_BLOCK: i64 = 512;

/// Ascending ranges of task numbers that hold every task that an actor does not follow.
pub fn list_unfollowed_ranges(db: &Db, actor: ActorId) -> Result<Vec<RangeInclusive<i64>>> {
    let full_blocks: Vec<i64> = db.values(
        "SELECT block FROM followed_tasks WHERE actor = ? AND count = ? ORDER BY block",
        &[&actor, &TASKS_PER_BLOCK],
    )?;
    let mut ranges = Vec::new();
    let mut start = 1;
    for block in full_blocks {
        let end = block * TASKS_PER_BLOCK;
        if start <= end {
            ranges.push(start..=end);
        }
        start = end + TASKS_PER_BLOCK + 1;
    }
    ranges.push(start..=i64::MAX);
    Ok(ranges)
}

pub fn follows_more_than(db: &Db, actor: ActorId, count: u32) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM readers WHERE actor = ? AND following LIMIT 1 OFFSET ?)",
        &[&actor, &count],
    )
}
