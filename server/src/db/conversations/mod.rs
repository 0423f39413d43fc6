//! Conversations. Channels, direct conversations and threads share one append-only model.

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
        /// A channel's name, the key of a task or an issue, the two sorted actor ids of a direct
        /// conversation, or the ids of a reflection's agent and project.
        name: String,
        topic: String,
        /// Set only for the thread of a task, an issue or a reflection.
        project: Option<ProjectId>,
        private: bool,
        creator: ActorId,
        /// The sequence number of the latest message, or 0 if there is none.
        last_seq: i64,
        last_message_at: Option<Time>,
    }
}

impl Conversation {
    /// A public conversation with no project and no messages, not yet stored.
    pub fn new(org: OrgId, kind: ConversationKind, name: String, creator: ActorId) -> Self {
        Self {
            id: ConversationId::new(),
            org,
            kind,
            name,
            topic: String::new(),
            project: None,
            private: false,
            creator,
            last_seq: 0,
            last_message_at: None,
        }
    }

    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Conversation(self.id), event);
    }
}

pub fn create(tx: &Tx, initiator: Initiator, conversation: &Conversation) -> Result<()> {
    // A thread gets no event of its own, because its task or issue has one.
    if conversation.project.is_none() {
        if by_name(tx, conversation.org, conversation.kind, &conversation.name)?.is_some() {
            let message = format!("There is already a channel named `{}`.", conversation.name);
            return Err(Error::new(Code::NameTaken, message));
        }
        conversation.publish(
            tx,
            initiator,
            Event::ConversationCreated {
                conversation: conversation.id,
            },
        );
    }
    tx.insert(conversation)
}

pub fn by_name(
    db: &Db,
    org: OrgId,
    kind: ConversationKind,
    name: &str,
) -> Result<Option<Conversation>> {
    db.find(
        "WHERE org = ? AND kind = ? AND name = ?",
        &[&org, &kind, &name],
    )
}

/// The name under which the direct conversation of two actors is stored.
pub fn dm_name(first: ActorId, second: ActorId) -> String {
    format!("{} {}", first.min(second), first.max(second))
}
