//! The project whose code the agents in a conversation get a disposable checkout of.

use belay_protocol::events::Event;
use belay_protocol::ids::ProjectId;

use super::Conversation;
use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

/// A thread has its own project.
pub fn project_of(db: &Db, conversation: &Conversation) -> Result<Option<ProjectId>> {
    let sql = "SELECT project FROM conversation_checkouts WHERE conversation = ?";
    conversation.project.map_or_else(|| db.maybe_value(sql, &[&conversation.id]), |own| Ok(Some(own)))
}

pub fn set(tx: &Tx, initiator: Initiator, conversation: &Conversation, project: Option<ProjectId>) -> Result<()> {
    tx.execute("DELETE FROM conversation_checkouts WHERE conversation = ?", &[&conversation.id])?;
    if let Some(project) = project {
        let sql = "INSERT INTO conversation_checkouts (conversation, project) VALUES (?, ?)";
        tx.execute(sql, &[&conversation.id, &project])?;
    }
    conversation.publish(tx, initiator, Event::ConversationProjectChanged { conversation: conversation.id });
    Ok(())
}
