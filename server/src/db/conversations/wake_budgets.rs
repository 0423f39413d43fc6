//! Chains. Each action of a person allows agents to wake each other only so many times.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ChainId, ConversationId, OrgId};

use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Scope, Tx, record};

pub const ALLOWANCE: u32 = 25;

record! {
    Chain in "chains" {
        id: ChainId,
        org: OrgId,
        /// Whose action began it, and where.
        person: Option<ActorId>,
        conversation: ConversationId,
        remaining: u32,
        /// It is spent, and has held a wake back.
        holding: bool,
    }
}

pub fn begin(tx: &Tx, initiator: Initiator, org: OrgId, conversation: ConversationId) -> Result<ChainId> {
    let chain = Chain {
        id: ChainId::random(),
        org,
        person: initiator.actor(),
        conversation,
        remaining: ALLOWANCE,
        holding: false,
    };
    tx.insert(&chain)?;
    Ok(chain.id)
}

/// Pays for one wake in `conversation`. False if the chain is spent, and the wake must be held.
pub fn spend(tx: &Tx, initiator: Initiator, id: ChainId, conversation: ConversationId) -> Result<bool> {
    if tx.execute("UPDATE chains SET remaining = remaining - 1 WHERE id = ? AND remaining > 0", &[&id])? > 0 {
        return Ok(true);
    }
    tx.execute("UPDATE chains SET holding = TRUE WHERE id = ?", &[&id])?;
    let org = tx.get::<Chain>(id)?.org;
    tx.publish(initiator, org, Scope::Conversation(conversation), Event::ChainSpent { chain: id, conversation });
    tx.emit(initiator, DomainEvent::WakeBudgetExhausted { budget: id, conversation });
    Ok(false)
}

/// A person's word on a spent chain: it goes on with a new allowance, or what it holds is given up.
pub fn release(tx: &Tx, initiator: Initiator, chain: &Chain, continued: bool) -> Result<()> {
    let remaining = if continued { ALLOWANCE } else { 0 };
    tx.execute("UPDATE chains SET remaining = ?, holding = FALSE WHERE id = ?", &[&remaining, &chain.id])?;
    tx.publish(
        initiator,
        chain.org,
        Scope::Conversation(chain.conversation),
        Event::ChainReleased { chain: chain.id, continued },
    );
    tx.emit(initiator, DomainEvent::WakeBudgetReleased(chain.id));
    Ok(())
}
