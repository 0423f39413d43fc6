//! Work items: what an agent has to do. [`move_to`] is the only writer of their state.

use belay_protocol::api::{Priority, WaitingReason, WorkKind, WorkState};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ChainId, ConversationId, OrgId, TaskId, WorkItemId, WorkerId};
use belay_protocol::time::Time;

use crate::db::agents;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Item in "work_items" {
        id: WorkItemId,
        org: OrgId,
        agent: ActorId,
        kind: WorkKind,
        state: WorkState,
        conversation: ConversationId,
        task: Option<TaskId>,
        task_key: Option<String>,
        folder: String,
        chain: ChainId,
        /// The queue is ordered by this, and then by age.
        rank: u8,
        hold: Option<WaitingReason>,
        hold_until: Option<Time>,
        /// Faults and provider errors in a row. They cost no attempt, so they have a bound of their own.
        setbacks: u32,
        created_at: Time,
    }
}

/// A parked item that is woken goes ahead of everything.
const RESUMED_RANK: u8 = 0;
pub const CONVERSATION_RANK: u8 = 1;

pub fn task_rank(priority: Priority) -> u8 {
    CONVERSATION_RANK + 1 + priority as u8
}

pub fn is_final(state: WorkState) -> bool {
    !matches!(state, WorkState::Queued | WorkState::Active | WorkState::WaitingInput)
}

fn can_move(from: WorkState, to: WorkState) -> bool {
    use WorkState::*;
    matches!(
        (from, to),
        (Queued, Active)
            | (Active, Done | Failed | WaitingInput | Queued)
            | (WaitingInput, Queued)
            | (Queued | Active | WaitingInput, Canceled | Superseded)
    )
}

pub fn queue(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    tx.insert(item)?;
    publish(tx, initiator, item, None, WorkState::Queued)
}

pub fn move_to(tx: &Tx, initiator: Initiator, id: WorkItemId, to: WorkState) -> Result<()> {
    let item: Item = tx.get(id)?;
    if !can_move(item.state, to) {
        return Err(Error::new(Code::IllegalTransition, format!("A work item cannot go from {} to {to}.", item.state)));
    }
    let rank = if item.state == WorkState::WaitingInput { RESUMED_RANK } else { item.rank };
    let hold = item.hold.filter(|_| to == WorkState::Queued);
    tx.execute("UPDATE work_items SET state = ?, rank = ?, hold = ? WHERE id = ?", &[&to, &rank, &hold, &id])?;
    publish(tx, initiator, &item, Some(item.state), to)
}

/// Counts a setback of an active item, and holds it back once it is queued again.
pub fn set_back(tx: &Tx, id: WorkItemId, setbacks: u32, hold: Option<(WaitingReason, Time)>) -> Result<()> {
    let (hold, until) = hold.unzip();
    tx.execute(
        "UPDATE work_items SET setbacks = ?, hold = ?, hold_until = ? WHERE id = ?",
        &[&setbacks, &hold, &until, &id],
    )
    .map(drop)
}

/// Lifts whatever holds an item back.
pub fn release(tx: &Tx, initiator: Initiator, id: WorkItemId) -> Result<()> {
    if tx.execute("UPDATE work_items SET hold = NULL WHERE id = ? AND hold IS NOT NULL", &[&id])? > 0 {
        let item: Item = tx.get(id)?;
        publish(tx, initiator, &item, Some(item.state), item.state)?;
    }
    Ok(())
}

pub fn set_chain(tx: &Tx, id: WorkItemId, chain: ChainId) -> Result<()> {
    tx.execute("UPDATE work_items SET chain = ? WHERE id = ?", &[&chain, &id]).map(drop)
}

pub fn set_priority(tx: &Tx, item: &Item, priority: Priority) -> Result<()> {
    let sql = "UPDATE work_items SET rank = ? WHERE id = ? AND rank > ?";
    tx.execute(sql, &[&task_rank(priority), &item.id, &CONVERSATION_RANK]).map(drop)
}

fn publish(tx: &Tx, initiator: Initiator, item: &Item, from: Option<WorkState>, to: WorkState) -> Result<()> {
    let event = Event::WorkItemTransitioned {
        agent: agents::name(tx, item.agent)?,
        item: item.id,
        task: item.task_key.clone(),
        conversation: item.conversation,
        from,
        to,
    };
    tx.publish(initiator, item.org, Scope::Conversation(item.conversation), event);
    tx.emit(initiator, DomainEvent::WorkItemStateChanged { item: item.id, to });
    Ok(())
}

/// Oldest first.
pub fn unfinished_in(db: &Db, conversation: ConversationId) -> Result<Vec<Item>> {
    db.all("WHERE conversation = ? AND state IN ('queued', 'active', 'waiting_input') ORDER BY id", &[&conversation])
}

pub fn latest_in(db: &Db, conversation: ConversationId) -> Result<Option<Item>> {
    db.find("WHERE conversation = ? ORDER BY rowid DESC", &[&conversation])
}

/// The active item, then the queue in order, then the parked items.
pub fn unfinished_of(db: &Db, agent: ActorId) -> Result<Vec<Item>> {
    let mut items = db.all("WHERE agent = ? AND state = 'active'", &[&agent])?;
    items.extend(db.all("WHERE agent = ? AND state = 'queued' ORDER BY rank, id", &[&agent])?);
    items.extend(db.all("WHERE agent = ? AND state = 'waiting_input'", &[&agent])?);
    Ok(items)
}

pub fn first_queued(db: &Db, agent: ActorId) -> Result<Option<Item>> {
    db.find("WHERE agent = ? AND state = 'queued' ORDER BY rank, id", &[&agent])
}

pub fn count_queued(db: &Db, agent: ActorId) -> Result<u32> {
    db.value("SELECT count(*) FROM work_items WHERE agent = ? AND state = 'queued'", &[&agent])
}

/// For each idle agent of a worker, the first queued item that has no hold.
pub fn heads_on(db: &Db, worker: WorkerId) -> Result<Vec<Item>> {
    db.all(
        "WHERE id IN (
            SELECT (
                SELECT i.id FROM work_items i WHERE i.agent = a.id AND i.state = 'queued' AND i.hold IS NULL
                ORDER BY i.rank, i.id LIMIT 1
            )
            FROM agents a WHERE a.worker = ?
            AND NOT EXISTS (SELECT 1 FROM work_items i WHERE i.agent = a.id AND i.state = 'active')
         )",
        &[&worker],
    )
}

/// The next item of the same queue that has no hold.
pub fn next_after(db: &Db, item: &Item) -> Result<Option<Item>> {
    db.find(
        "WHERE agent = ? AND state = 'queued' AND hold IS NULL AND (rank, id) > (?, ?) ORDER BY rank, id",
        &[&item.agent, &item.rank, &item.id],
    )
}
