//! Work items: the entries of an agent's queue. [`set_state`] is the only writer of their state.

use belay_protocol::api::{Priority, WaitingReason, WorkKind, WorkState};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{
    ActorId, ConversationId, OrgId, ProjectId, TaskId, WakeBudgetId, WorkItemId, WorkerId,
};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::db::{agents, backlogs};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    WorkItem in "work_items" {
        id: WorkItemId,
        org: OrgId,
        agent: ActorId,
        kind: WorkKind,
        state: WorkState,
        conversation: ConversationId,
        task: Option<TaskId>,
        task_key: Option<String>,
        folder: String,
        /// The wake budget that pays for the item's runs.
        wake_budget as "chain": WakeBudgetId,
        /// The queue is ordered by rank, lowest first, and then by age.
        rank: u8,
        /// Why a queued item may not start yet.
        hold: Option<WaitingReason>,
        hold_until: Option<Time>,
        /// Consecutive failures: faults and provider errors. They use up none of a task's attempts,
        /// so they have their own limit.
        consecutive_failures as "setbacks": u32,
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
    !matches!(
        state,
        WorkState::Queued | WorkState::Active | WorkState::WaitingInput
    )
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

pub fn queue(tx: &Tx, initiator: Initiator, item: &WorkItem) -> Result<()> {
    tx.insert(item)?;
    publish_transition(tx, initiator, item, None, WorkState::Queued)
}

pub fn set_state(tx: &Tx, initiator: Initiator, id: WorkItemId, to: WorkState) -> Result<()> {
    let item: WorkItem = tx.get(id)?;
    if !can_move(item.state, to) {
        return Err(Error::new(
            Code::IllegalTransition,
            format!("A work item cannot go from {} to {to}.", item.state),
        ));
    }
    let rank = if item.state == WorkState::WaitingInput {
        RESUMED_RANK
    } else {
        item.rank
    };
    let hold = if to == WorkState::Queued {
        item.hold
    } else {
        None
    };
    tx.execute(
        "UPDATE work_items SET state = ?, rank = ?, hold = ? WHERE id = ?",
        &[&to, &rank, &hold, &id],
    )?;
    publish_transition(tx, initiator, &item, Some(item.state), to)
}

/// Records the consecutive failures of an active item, and delays it once it is queued again.
pub fn hold_for_retry(tx: &Tx, id: WorkItemId, failures: u32, until: Time) -> Result<()> {
    tx.execute(
        "UPDATE work_items SET setbacks = ?, hold = ?, hold_until = ? WHERE id = ?",
        &[&failures, &WaitingReason::Retry, &until, &id],
    )?;
    Ok(())
}

/// Clears an item's consecutive failures and its retry delay.
pub fn reset_failures(tx: &Tx, id: WorkItemId) -> Result<()> {
    tx.execute(
        "UPDATE work_items SET setbacks = 0, hold = NULL, hold_until = NULL WHERE id = ?",
        &[&id],
    )?;
    Ok(())
}

/// Adds to the time that an item's runs have taken, and returns the total.
pub fn count_worked(tx: &Tx, id: WorkItemId, seconds: u32) -> Result<u32> {
    tx.execute(
        "UPDATE work_items SET worked_seconds = worked_seconds + ? WHERE id = ?",
        &[&seconds, &id],
    )?;
    tx.value("SELECT worked_seconds FROM work_items WHERE id = ?", &[&id])
}

/// Removes an item's hold, if it has one.
pub fn release_hold(tx: &Tx, initiator: Initiator, id: WorkItemId) -> Result<()> {
    if tx.execute(
        "UPDATE work_items SET hold = NULL WHERE id = ? AND hold IS NOT NULL",
        &[&id],
    )? > 0
    {
        let item: WorkItem = tx.get(id)?;
        publish_transition(tx, initiator, &item, Some(item.state), item.state)?;
    }
    Ok(())
}

pub fn set_wake_budget(tx: &Tx, id: WorkItemId, wake_budget: WakeBudgetId) -> Result<()> {
    tx.execute(
        "UPDATE work_items SET chain = ? WHERE id = ?",
        &[&wake_budget, &id],
    )?;
    Ok(())
}

/// Ranks an item by its task's priority. A conversation or a woken item keeps its better rank.
pub fn set_priority(tx: &Tx, item: &WorkItem, priority: Priority) -> Result<()> {
    let sql = "UPDATE work_items SET rank = ? WHERE id = ? AND rank > ?";
    tx.execute(sql, &[&task_rank(priority), &item.id, &CONVERSATION_RANK])?;
    Ok(())
}

fn publish_transition(
    tx: &Tx,
    initiator: Initiator,
    item: &WorkItem,
    from: Option<WorkState>,
    to: WorkState,
) -> Result<()> {
    let event = Event::WorkItemTransitioned {
        agent: agents::name(tx, item.agent)?,
        item: item.id,
        task: item.task_key.clone(),
        conversation: item.conversation,
        from,
        to,
    };
    tx.publish(
        initiator,
        item.org,
        Scope::Conversation(item.conversation),
        event,
    );
    tx.emit(
        initiator,
        DomainEvent::WorkItemStateChanged { item: item.id, to },
    );
    Ok(())
}

/// Oldest first.
pub fn list_unfinished_in_conversation(
    db: &Db,
    conversation: ConversationId,
) -> Result<Vec<WorkItem>> {
    db.all(
        "INDEXED BY work_items_unfinished
         WHERE conversation = ? AND state IN ('queued', 'active', 'waiting_input') ORDER BY id",
        &[&conversation],
    )
}

pub fn find_latest_in_conversation(
    db: &Db,
    conversation: ConversationId,
) -> Result<Option<WorkItem>> {
    db.find(
        "WHERE conversation = ? ORDER BY rowid DESC",
        &[&conversation],
    )
}

/// The active item, then the queue in order, then the parked items.
pub fn list_unfinished_for_agent(db: &Db, agent: ActorId) -> Result<Vec<WorkItem>> {
    let mut items = db.all("WHERE agent = ? AND state = 'active'", &[&agent])?;
    items.extend(db.all(
        "WHERE agent = ? AND state = 'queued' ORDER BY rank, id",
        &[&agent],
    )?);
    items.extend(db.all("WHERE agent = ? AND state = 'waiting_input'", &[&agent])?);
    Ok(items)
}

pub fn first_queued(db: &Db, agent: ActorId) -> Result<Option<WorkItem>> {
    db.find(
        "WHERE agent = ? AND state = 'queued' ORDER BY rank, id",
        &[&agent],
    )
}

pub fn count_queued(db: &Db, agent: ActorId) -> Result<u32> {
    backlogs::length(db, agent.0)
}

/// For each idle, running agent of a worker, the first queued item that has no hold.
pub fn list_queue_heads(db: &Db, worker: WorkerId) -> Result<Vec<WorkItem>> {
    db.all(
        "WHERE id IN (
            SELECT (
                SELECT i.id FROM work_items i
                WHERE i.agent = a.id AND i.state = 'queued' AND i.hold IS NULL
                ORDER BY i.rank, i.id LIMIT 1
            )
            FROM agents a WHERE a.worker = ? AND a.lifecycle = 'running'
            AND NOT EXISTS (SELECT 1 FROM work_items i WHERE i.agent = a.id AND i.state = 'active')
         )",
        &[&worker],
    )
}

/// The projects of the tasks in an agent's queue, with one index search for each.
pub fn list_queued_projects(db: &Db, agent: ActorId) -> Result<Vec<ProjectId>> {
    db.values(
        "WITH RECURSIVE found (project) AS (
            SELECT zeroblob(16) UNION ALL SELECT (
                SELECT min(i.project) FROM work_items i
                WHERE i.agent = ?1 AND i.state = 'queued' AND i.project > found.project
            ) FROM found WHERE project IS NOT NULL
         ) SELECT project FROM found WHERE project > zeroblob(16)",
        &[&agent],
    )
}

/// The next item of the same queue that has no hold, and whose task is in none of `skipped`.
pub fn find_next_in_queue(
    db: &Db,
    item: &WorkItem,
    skipped: &[ProjectId],
) -> Result<Option<WorkItem>> {
    let mut projects = list_queued_projects(db, item.agent)?;
    projects.retain(|project| !skipped.contains(project));
    // The items that have no task.
    projects.push(ProjectId(Uuid::nil()));
    let mut heads = Vec::new();
    for project in projects {
        heads.extend(db.find::<WorkItem>(
            "INDEXED BY work_items_queue_by_project WHERE agent = ? AND project = ?
             AND state = 'queued' AND hold IS NULL AND (rank, id) > (?, ?) ORDER BY rank, id",
            &[&item.agent, &project, &item.rank, &item.id],
        )?);
    }
    Ok(heads.into_iter().min_by_key(|head| (head.rank, head.id)))
}

#[cfg(test)]
mod tests {
    use WorkState::*;

    use super::*;

    #[test]
    fn a_work_item_makes_only_the_listed_transitions() {
        let table: [(WorkState, &[WorkState]); 7] = [
            (Queued, &[Active, Canceled, Superseded]),
            (
                Active,
                &[Queued, WaitingInput, Done, Failed, Canceled, Superseded],
            ),
            (WaitingInput, &[Queued, Canceled, Superseded]),
            (Done, &[]),
            (Failed, &[]),
            (Canceled, &[]),
            (Superseded, &[]),
        ];
        for (from, targets) in table {
            assert_eq!(is_final(from), targets.is_empty(), "{from}");
            for (to, _) in table {
                assert_eq!(can_move(from, to), targets.contains(&to), "{from} to {to}");
            }
        }
    }
}
