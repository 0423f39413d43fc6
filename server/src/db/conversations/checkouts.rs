//! A conversation's checkout project. Agents that work in the conversation get a disposable
//! checkout of that project's repository.

use belay_protocol::events::Event;
use belay_protocol::ids::ProjectId;

use super::Conversation;
use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Tx};

/// A thread's own project, or the project that was set for a channel or a direct conversation.
pub fn find_project(db: &Db, conversation: &Conversation) -> Result<Option<ProjectId>> {
    if conversation.project.is_some() {
        return Ok(conversation.project);
    }
    let sql = "SELECT project FROM conversation_checkouts WHERE conversation = ?";
    db.maybe_value(sql, &[&conversation.id])
}

pub fn set_project(
    tx: &Tx,
    initiator: Initiator,
    conversation: &Conversation,
    project: Option<ProjectId>,
) -> Result<()> {
    tx.execute(
        "DELETE FROM conversation_checkouts WHERE conversation = ?",
        &[&conversation.id],
    )?;
    if let Some(project) = project {
        let sql = "INSERT INTO conversation_checkouts (conversation, project) VALUES (?, ?)";
        tx.execute(sql, &[&conversation.id, &project])?;
    }
    conversation.publish(
        tx,
        initiator,
        Event::ConversationProjectChanged {
            conversation: conversation.id,
        },
    );
    tx.emit(
        initiator,
        DomainEvent::ConversationProjectChanged(conversation.org),
    );
    Ok(())
}
