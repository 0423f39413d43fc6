//! Delivers and cancels the reminders with which an agent wakes itself later.

use belay_protocol::api::{Waiting, WaitingReason, WorkState};
use belay_protocol::ids::ReminderId;

use crate::Result;
use crate::db::conversations::messages;
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs::waits;
use crate::db::runs::work_items::WorkItem;
use crate::db::schedules::reminders::{self, Reminder};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::store::{Db, Tx};

/// Deletes a reminder without telling its agent. Returns the agent's name.
pub fn remove(tx: &Tx, initiator: Initiator, reminder: &Reminder) -> Result<String> {
    let agent = actors::name(tx, reminder.agent)?;
    reminders::remove(tx, initiator, reminder, &agent)?;
    Ok(agent)
}

/// Delivers a due reminder. The wake budget was already charged when the reminder was set.
pub fn fire(tx: &Tx, id: ReminderId) -> Result<()> {
    let reminder: Reminder = tx.get(id)?;
    let agent = remove(tx, Initiator::System, &reminder)?;
    if !visibility::has_conversation_access(tx, reminder.agent, reminder.conversation)? {
        return Ok(());
    }
    messages::append_notice(
        tx,
        Initiator::System,
        reminder.conversation,
        format!("A reminder that {agent} set is due."),
    )?;
    delivery::wake_with_text(
        tx,
        Initiator::System,
        &tx.get(reminder.item)?,
        format!("The reminder that you set is due:\n\n{}", reminder.text),
    )
}

pub fn cancel(tx: &Tx, initiator: Initiator, reminder: &Reminder) -> Result<()> {
    remove(tx, initiator, reminder)?;
    let item: WorkItem = tx.get(reminder.item)?;
    let was_last = reminders::list_for_item(tx, item.id)?.is_empty();
    if was_last && item.task.is_some() && item.state == WorkState::WaitingInput {
        delivery::wake_with_text(
            tx,
            initiator,
            &item,
            format!("This reminder of yours was canceled:\n\n{}", reminder.text),
        )?;
    }
    Ok(())
}

/// The reminder that a work item waits for. A task whose turn ends without an outcome waits for
/// its earliest reminder. Work in a conversation does not wait.
pub fn find_awaited(db: &Db, item: &WorkItem) -> Result<Option<Reminder>> {
    if item.task.is_none() {
        return Ok(None);
    }
    Ok(reminders::list_for_item(db, item.id)?.into_iter().next())
}

/// The wait reason of a parked work item that waits for a reminder and for no tasks.
pub fn wait_reason_for_item(db: &Db, item: &WorkItem) -> Result<Option<Waiting>> {
    let Some(reminder) = find_awaited(db, item)? else {
        return Ok(None);
    };
    let detail = reminder
        .at
        .timestamp()
        .strftime("It waits for its reminder, on %Y-%m-%d at %H:%M:%S UTC.")
        .to_string();
    let waiting = Waiting {
        reason: WaitingReason::AwaitingReminder,
        detail,
        on: None,
        until: Some(reminder.at),
    };
    Ok(waits::list_awaited_tasks(db, item.id)?
        .is_empty()
        .then_some(waiting))
}
