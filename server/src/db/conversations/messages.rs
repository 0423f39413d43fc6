//! Messages. Once written, one never changes.

use belay_protocol::api::{MessageKind, Reference};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId};
use belay_protocol::time::Time;

use super::{Conversation, readers};
use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Tx, record};

record! {
    Message in "messages" {
        id: MessageId,
        conversation: ConversationId,
        seq: i64,
        kind: MessageKind,
        author: Option<ActorId>,
        at: Time,
        refs: Json<Vec<Reference>>,
        warnings: Json<Vec<String>>,
        body: String,
    }
}

/// What was found in a message's text, and what came with it.
#[derive(Default)]
pub struct Parsed {
    pub mentions: Vec<ActorId>,
    pub references: Vec<Reference>,
    pub warnings: Vec<String>,
    pub attachments: Vec<FileId>,
}

/// Appends a message by the transaction's actor.
pub fn append(
    tx: &Tx,
    initiator: Initiator,
    id: ConversationId,
    kind: MessageKind,
    body: String,
    parsed: Parsed,
) -> Result<Message> {
    let before: Conversation = tx.get(id)?;
    let message = Message {
        id: MessageId::random(),
        conversation: id,
        seq: before.last_seq + 1,
        kind,
        author: initiator.actor(),
        at: tx.now,
        refs: Json(parsed.references),
        warnings: Json(parsed.warnings),
        body,
    };
    tx.insert(&message)?;
    tx.execute(
        "UPDATE conversations SET last_seq = ?, last_message_at = ? WHERE id = ?",
        &[&message.seq, &tx.now, &id],
    )?;
    for actor in parsed.mentions {
        tx.execute("INSERT INTO mentions (conversation, seq, actor) VALUES (?, ?, ?)", &[&id, &message.seq, &actor])?;
        readers::involve(tx, &before, actor)?;
    }
    message.author.map_or(Ok(()), |author| readers::involve(tx, &before, author))?;
    readers::fall_behind(tx, id)?;
    before.publish(tx, initiator, Event::MessageAdded { conversation: id, message: message.id, seq: message.seq });
    tx.emit(initiator, DomainEvent::MessageAdded { org: before.org, message: message.id });

    if let Some(author) = message.author {
        // Whoever writes has read what came before. A notice is only a side effect of something else.
        if kind != MessageKind::Notice || readers::of(tx, id, author)?.read_seq == before.last_seq {
            readers::mark_read(tx, initiator, &Conversation { last_seq: message.seq, ..before }, author, message.seq)?;
        }
    }
    Ok(message)
}

/// Appends a remark about something that the transaction's actor, or the server, did. It wakes nobody.
pub fn notice(tx: &Tx, initiator: Initiator, conversation: ConversationId, body: String) -> Result<()> {
    append(tx, initiator, conversation, MessageKind::Notice, body, Parsed::default()).map(drop)
}

pub fn mentioned(db: &Db, message: &Message) -> Result<Vec<ActorId>> {
    db.values("SELECT actor FROM mentions WHERE conversation = ? AND seq = ?", &[&message.conversation, &message.seq])
}
