//! Conversations: channels, direct conversations and threads, as one append-only model.

pub mod checkouts;
pub mod members;
pub mod mentions;
pub mod messages;
pub mod questions;
pub mod readers;
pub mod wake_budgets;

use belay_protocol::api::ConversationKind;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Conversation in "conversations" {
        id: ConversationId,
        org: OrgId,
        kind: ConversationKind,
        name: String,
        topic: String,
        project: Option<ProjectId>,
        private: bool,
        creator: ActorId,
        last_seq: i64,
        last_message_at: Option<Time>,
    }
}

impl Conversation {
    /// An open conversation with no project and no messages, not yet stored.
    pub fn new(org: OrgId, kind: ConversationKind, name: String, creator: ActorId) -> Self {
        let (id, topic) = (ConversationId::random(), String::new());
        Self { id, org, kind, name, topic, project: None, private: false, creator, last_seq: 0, last_message_at: None }
    }

    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Conversation(self.id), event);
    }
}

pub fn create(tx: &Tx, initiator: Initiator, conversation: &Conversation) -> Result<()> {
    if conversation.project.is_none() {
        if by_name(tx, conversation.org, conversation.kind, &conversation.name)?.is_some() {
            return Err(Error::new(
                Code::NameTaken,
                format!("There is already a channel named `{}`.", conversation.name),
            ));
        }
        // A thread is announced by its task or issue.
        conversation.publish(tx, initiator, Event::ConversationCreated { conversation: conversation.id });
    }
    tx.insert(conversation)
}

pub fn by_name(db: &Db, org: OrgId, kind: ConversationKind, name: &str) -> Result<Option<Conversation>> {
    db.find("WHERE org = ? AND kind = ? AND name = ?", &[&org, &kind, &name])
}

/// The name under which the direct conversation of two actors is stored.
pub fn dm_name(one: ActorId, other: ActorId) -> String {
    format!("{} {}", one.min(other), one.max(other))
}
