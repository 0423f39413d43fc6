//! Messages. A stored message never changes.

use belay_protocol::api::{MessageKind, Order, Reference};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, FileId, MessageId};
use belay_protocol::time::Time;

use super::{Conversation, readers};
use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Tx, record};

record! {
    Message in "messages" {
        id: MessageId,
        conversation: ConversationId,
        /// The position in the conversation, counted from 1.
        seq: i64,
        kind: MessageKind,
        /// `None` if the server wrote the message.
        author: Option<ActorId>,
        at: Time,
        /// The tasks, issues and channels that the body refers to.
        refs: Json<Vec<Reference>>,
        warnings: Json<Vec<String>>,
        body: String,
    }
}

/// The result of parsing a message's body, and the files that are attached to the message.
#[derive(Default)]
pub struct ParsedBody {
    pub mentions: Vec<ActorId>,
    pub references: Vec<Reference>,
    pub warnings: Vec<String>,
    pub attachments: Vec<FileId>,
}

/// Appends a message whose author is the initiator.
pub fn append(
    tx: &Tx,
    initiator: Initiator,
    id: ConversationId,
    kind: MessageKind,
    body: String,
    parsed: ParsedBody,
) -> Result<Message> {
    let before: Conversation = tx.get(id)?;
    let message = Message {
        id: MessageId::new(),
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
        tx.execute(
            "INSERT INTO mentions (conversation, seq, actor) VALUES (?, ?, ?)",
            &[&id, &message.seq, &actor],
        )?;
        readers::auto_follow(tx, &before, actor)?;
    }
    if let Some(author) = message.author {
        readers::auto_follow(tx, &before, author)?;
    }
    readers::mark_unread_for_all(tx, id)?;
    before.publish(
        tx,
        initiator,
        Event::MessageAdded {
            conversation: id,
            message: message.id,
            seq: message.seq,
        },
    );
    tx.emit(
        initiator,
        DomainEvent::MessageAdded {
            org: before.org,
            message: message.id,
        },
    );

    if let Some(author) = message.author {
        // Posting marks the earlier messages as read. A notice does not, because it is a side
        // effect of another action, and its author may not have opened the conversation.
        if kind != MessageKind::Notice
            || readers::get_or_default(tx, id, author)?.read_seq == before.last_seq
        {
            let after = Conversation {
                last_seq: message.seq,
                ..before
            };
            readers::mark_read(tx, initiator, &after, author, message.seq)?;
        }
    }
    Ok(message)
}

/// Appends a notice about something that the initiator did. A notice wakes no agent.
pub fn append_notice(
    tx: &Tx,
    initiator: Initiator,
    conversation: ConversationId,
    body: String,
) -> Result<()> {
    append(
        tx,
        initiator,
        conversation,
        MessageKind::Notice,
        body,
        ParsedBody::default(),
    )?;
    Ok(())
}

pub fn list(
    db: &Db,
    conversation: ConversationId,
    after_seq: Option<i64>,
    order: Order,
    page: &PageRequest<i64>,
) -> Result<RecordPage<Message>> {
    let filter = Filter::with_first(conversation)
        .and("conversation = ?1")
        .and_if("seq > ?v", after_seq);
    page.list(
        db,
        filter,
        Sort::by("seq", order, |message: &Message| message.seq),
    )
}

pub fn list_mentioned(db: &Db, message: &Message) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT actor FROM mentions WHERE conversation = ? AND seq = ?",
        &[&message.conversation, &message.seq],
    )
}
