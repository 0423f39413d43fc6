//! Inbox items: the things that need a person's attention. The table holds only open items, and
//! reactions keep it in line with the state that the items describe.

use belay_protocol::api::{InboxItemKind, InboxItemStage};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, InboxItemId, MessageId, OrgId, ProjectId};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

const MAX_SUMMARY_BYTES: usize = 600;

record! {
    InboxItem in "attention" {
        id: InboxItemId,
        org: OrgId,
        kind: InboxItemKind,
        /// The id of the record that the item is about, such as a task or a run.
        subject: [u8; 16],
        /// The recipient. `None` means everyone who can see the item.
        person: Option<ActorId>,
        conversation: Option<ConversationId>,
        agent: Option<ActorId>,
        message: Option<MessageId>,
        stage: InboxItemStage,
        summary: String,
        opened_at: Time,
    }
}

impl InboxItem {
    /// An item with no specific recipient, not yet stored.
    pub fn new(tx: &Tx, org: OrgId, kind: InboxItemKind, subject: Uuid, summary: &str) -> Self {
        let line = truncate(summary, MAX_SUMMARY_BYTES)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        Self {
            id: InboxItemId::new(),
            org,
            kind,
            subject: subject.into_bytes(),
            person: None,
            conversation: None,
            agent: None,
            message: None,
            stage: InboxItemStage::New,
            summary: if summary.len() > MAX_SUMMARY_BYTES {
                format!("{line}…")
            } else {
                line
            },
            opened_at: tx.now,
        }
    }

    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        let scope = match (self.person, self.conversation) {
            (Some(person), _) if self.stage != InboxItemStage::Escalated => Scope::Actor(person),
            (_, Some(conversation)) => Scope::Conversation(conversation),
            (_, None) => Scope::Org,
        };
        tx.publish(initiator, self.org, scope, event);
    }
}

pub fn open(tx: &Tx, initiator: Initiator, item: &InboxItem) -> Result<()> {
    tx.insert(item)?;
    item.publish(
        tx,
        initiator,
        Event::InboxItemOpened {
            item: item.id,
            kind: item.kind,
        },
    );
    Ok(())
}

pub fn find(db: &Db, id: InboxItemId) -> Result<Option<InboxItem>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn is_open(db: &Db, kind: InboxItemKind, subject: Uuid) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM attention WHERE kind = ? AND subject = ?)",
        &[&kind, &subject.as_bytes()],
    )
}

/// Moves an unanswered item to its next stage: from new to reminded, and then to escalated.
pub fn advance_stage(tx: &Tx, initiator: Initiator, item: &InboxItem) -> Result<()> {
    let stage = if item.stage == InboxItemStage::New {
        InboxItemStage::Reminded
    } else {
        InboxItemStage::Escalated
    };
    tx.execute(
        "UPDATE attention SET stage = ? WHERE id = ?",
        &[&stage, &item.id],
    )?;
    let advanced = InboxItem {
        stage,
        ..item.clone()
    };
    advanced.publish(
        tx,
        initiator,
        Event::InboxItemEscalated {
            item: item.id,
            kind: item.kind,
            stage,
        },
    );
    Ok(())
}

/// Gives everyone in a private project the reviews that are addressed to people outside it.
pub fn readdress_reviews(tx: &Tx, org: OrgId, project: ProjectId) -> Result<()> {
    tx.execute(
        "UPDATE attention SET person = NULL
         WHERE person IN (SELECT id FROM actors WHERE org = ?1 AND role IS NOT NULL
                          EXCEPT SELECT actor FROM project_members WHERE project = ?2)
           AND kind IN ('review', 'failed_review')
           AND (SELECT project FROM conversations WHERE id = conversation) = ?2",
        &[&org, &project],
    )?;
    Ok(())
}

/// Shows everyone the items of the wake budgets that began in a conversation.
pub fn detach_wake_budgets(tx: &Tx, conversation: ConversationId) -> Result<()> {
    tx.execute(
        "UPDATE attention SET conversation = NULL WHERE kind = 'spent_chain' AND conversation = ?",
        &[&conversation],
    )?;
    Ok(())
}

pub fn close(tx: &Tx, initiator: Initiator, item: &InboxItem) -> Result<()> {
    tx.execute("DELETE FROM attention WHERE id = ?", &[&item.id])?;
    item.publish(
        tx,
        initiator,
        Event::InboxItemClosed {
            item: item.id,
            kind: item.kind,
        },
    );
    Ok(())
}

/// Makes `wanted` the only item of this kind for the subject. `None` closes the current item.
/// The current item stays if its recipient, conversation, agent and summary are the wanted ones.
pub fn upsert_or_close(
    tx: &Tx,
    initiator: Initiator,
    kind: InboxItemKind,
    subject: Uuid,
    wanted: Option<InboxItem>,
) -> Result<()> {
    let current: Option<InboxItem> = tx.find(
        "WHERE subject = ? AND kind = ?",
        &[subject.as_bytes(), &kind],
    )?;
    if let (Some(current), Some(wanted)) = (&current, &wanted)
        && current.person == wanted.person
        && current.conversation == wanted.conversation
        && current.agent == wanted.agent
        && current.summary == wanted.summary
    {
        return Ok(());
    }
    if let Some(current) = current {
        close(tx, initiator, &current)?;
    }
    if let Some(wanted) = wanted {
        open(tx, initiator, &wanted)?;
    }
    Ok(())
}
