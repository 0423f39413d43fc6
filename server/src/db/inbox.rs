//! The list of what needs a person. It holds only open items, and the policies keep it true.

use belay_protocol::api::{AttentionKind, AttentionStage};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, AttentionId, ConversationId, MessageId, OrgId};
use belay_protocol::limits::clip;
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

const SUMMARY_BYTES: usize = 600;

record! {
    Item in "attention" {
        id: AttentionId,
        org: OrgId,
        kind: AttentionKind,
        /// The id of the thing whose state it stands for.
        subject: [u8; 16],
        person: Option<ActorId>,
        conversation: Option<ConversationId>,
        agent: Option<ActorId>,
        message: Option<MessageId>,
        stage: AttentionStage,
        summary: String,
        opened_at: Time,
    }
}

impl Item {
    /// An item for nobody in particular, not yet stored.
    pub fn new(tx: &Tx, org: OrgId, kind: AttentionKind, subject: Uuid, summary: &str) -> Self {
        let line = clip(summary, SUMMARY_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            id: AttentionId::random(),
            org,
            kind,
            subject: subject.into_bytes(),
            person: None,
            conversation: None,
            agent: None,
            message: None,
            stage: AttentionStage::New,
            summary: if summary.len() > SUMMARY_BYTES { format!("{line}…") } else { line },
            opened_at: tx.now,
        }
    }

    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        let only_for = self.person.filter(|_| self.stage != AttentionStage::Escalated);
        let scope = only_for.map(Scope::Actor).or(self.conversation.map(Scope::Conversation));
        tx.publish(initiator, self.org, scope.unwrap_or(Scope::Org), event);
    }
}

pub fn open(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    tx.insert(item)?;
    item.publish(tx, initiator, Event::AttentionOpened { item: item.id, kind: item.kind });
    Ok(())
}

pub fn find(db: &Db, id: AttentionId) -> Result<Option<Item>> {
    db.find("WHERE id = ?", &[&id])
}

/// Takes an unanswered item to its next stage.
pub fn raise_again(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    let stage = if item.stage == AttentionStage::New { AttentionStage::Reminded } else { AttentionStage::Escalated };
    tx.execute("UPDATE attention SET stage = ? WHERE id = ?", &[&stage, &item.id])?;
    Item { stage, ..item.clone() }.publish(
        tx,
        initiator,
        Event::AttentionRaised { item: item.id, kind: item.kind, stage },
    );
    Ok(())
}

pub fn close(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    tx.execute("DELETE FROM attention WHERE id = ?", &[&item.id])?;
    item.publish(tx, initiator, Event::AttentionClosed { item: item.id, kind: item.kind });
    Ok(())
}

/// Makes `wanted` the one item of its kind about a subject, or with `None` closes that item.
pub fn keep(tx: &Tx, initiator: Initiator, kind: AttentionKind, subject: Uuid, wanted: Option<Item>) -> Result<()> {
    let current: Option<Item> = tx.find("WHERE subject = ? AND kind = ?", &[subject.as_bytes(), &kind])?;
    if let (Some(current), Some(wanted)) = (&current, &wanted)
        && (current.person, &current.summary) == (wanted.person, &wanted.summary)
    {
        return Ok(());
    }
    current.map_or(Ok(()), |item| close(tx, initiator, &item))?;
    wanted.map_or(Ok(()), |item| open(tx, initiator, &item))
}

pub fn mentions_of(db: &Db, person: ActorId, conversation: ConversationId) -> Result<Vec<Item>> {
    db.all("WHERE person = ? AND conversation = ? AND kind = 'mention'", &[&person, &conversation])
}
