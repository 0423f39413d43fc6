//! Wake budgets, which the API calls chains. After each action of a person, agents may wake each
//! other only a limited number of times.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, TeamId, WakeBudgetId};

use crate::Result;
use crate::domain_events::{Cascade, DomainEvent, Initiator, ReleaseDecision};
use crate::store::{Db, Scope, Tx, record};

pub const WAKES_PER_BUDGET: u32 = 25;

record! {
    WakeBudget in "chains" {
        id: WakeBudgetId,
        org: OrgId,
        /// The actor whose action created the budget.
        person: Option<ActorId>,
        /// The conversation in which that action happened.
        conversation: ConversationId,
        remaining: u32,
        /// The budget is exhausted, and has held back at least one wake.
        holding: bool,
    }
}

pub fn create(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    conversation: ConversationId,
) -> Result<WakeBudgetId> {
    let budget = WakeBudget {
        id: WakeBudgetId::new(),
        org,
        person: initiator.actor(),
        conversation,
        remaining: WAKES_PER_BUDGET,
        holding: false,
    };
    tx.insert(&budget)?;
    Ok(budget.id)
}

pub fn find(db: &Db, id: WakeBudgetId) -> Result<Option<WakeBudget>> {
    db.find("WHERE id = ?", &[&id])
}

/// The assignees and recipients of what a budget holds back.
pub fn list_held_actors(db: &Db, id: WakeBudgetId) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT assignee FROM tasks WHERE chain = ?1 AND chain_held AND assignee IS NOT NULL
         UNION SELECT agent FROM inputs WHERE chain = ?1 AND state = 'held'",
        &[&id],
    )
}

/// The teams of the tasks that a budget holds back.
pub fn list_held_teams(db: &Db, id: WakeBudgetId) -> Result<Vec<TeamId>> {
    db.values(
        "SELECT DISTINCT team FROM tasks INDEXED BY tasks_held_by_chain
         WHERE chain = ? AND chain_held AND team IS NOT NULL",
        &[&id],
    )
}

/// Spends one wake in `conversation`. Returns false if the budget is exhausted, in which case the
/// caller must hold the wake back.
pub fn spend(
    tx: &Tx,
    initiator: Initiator,
    id: WakeBudgetId,
    conversation: ConversationId,
) -> Result<bool> {
    let sql = "UPDATE chains SET remaining = remaining - 1 WHERE id = ? AND remaining > 0";
    if tx.execute(sql, &[&id])? > 0 {
        return Ok(true);
    }
    tx.execute("UPDATE chains SET holding = TRUE WHERE id = ?", &[&id])?;
    let org = tx.get::<WakeBudget>(id)?.org;
    tx.publish(
        initiator,
        org,
        Scope::Conversation(conversation),
        Event::WakeBudgetExhausted {
            chain: id,
            conversation,
        },
    );
    tx.emit(
        initiator,
        DomainEvent::WakeBudgetExhausted {
            budget: id,
            conversation,
        },
    );
    Ok(false)
}

/// Records a person's decision on an exhausted budget. Cascades deal with the held wakes.
pub fn release(
    tx: &Tx,
    initiator: Initiator,
    budget: &WakeBudget,
    decision: ReleaseDecision,
) -> Result<()> {
    let continued = decision == ReleaseDecision::Renew;
    let remaining = if continued { WAKES_PER_BUDGET } else { 0 };
    tx.execute(
        "UPDATE chains SET remaining = ?, holding = FALSE WHERE id = ?",
        &[&remaining, &budget.id],
    )?;
    let event = Event::WakeBudgetReleased {
        chain: budget.id,
        continued,
    };
    tx.publish(
        initiator,
        budget.org,
        Scope::Conversation(budget.conversation),
        event,
    );
    tx.emit(initiator, DomainEvent::WakeBudgetReleased(budget.id));
    for cascade in [
        Cascade::ReleaseHeldTasks(budget.id, decision),
        Cascade::ReleaseHeldInputs(budget.id, decision),
    ] {
        tx.emit(initiator, DomainEvent::CascadeRequested(cascade));
    }
    Ok(())
}
