//! Reactions that affect schedules, triggers and reminders.

use belay_protocol::ids::{ActorId, TaskId, WorkItemId};

use crate::Result;
use crate::db::reads::member_resources;
use crate::db::runs;
use crate::db::schedules::reminders::Reminder;
use crate::db::schedules::{self, reminders};
use crate::db::tasks::Task;
use crate::db::triggers;
use crate::domain_events::Initiator;
use crate::services::automation::{self, Automation};
use crate::store::Tx;

/// Deletes a removed member's schedules and triggers.
pub fn delete_owned_by(tx: &Tx, person: ActorId) -> Result<()> {
    for schedule in member_resources::list_schedules(tx, person)? {
        Automation::from(&schedule).clear_failure(tx, Initiator::System)?;
        schedules::delete(tx, Initiator::System, &schedule)?;
    }
    for trigger in member_resources::list_triggers(tx, person)? {
        Automation::from(&trigger).clear_failure(tx, Initiator::System)?;
        triggers::delete(tx, Initiator::System, &trigger)?;
    }
    Ok(())
}

/// A task that an untrusted run creates is untrusted too.
pub fn inherit_untrusted_mark(tx: &Tx, creator: Initiator, task: TaskId) -> Result<()> {
    if let Some(actor) = creator.actor()
        && let Some(run) = runs::find_live_for_agent(tx, actor)?
        && let Some(trigger) = triggers::find_untrusted_mark(tx, run.id.0)?
    {
        triggers::mark_untrusted(tx, task.0, &trigger)?;
    }
    Ok(())
}

pub fn cancel_work_item_reminders(tx: &Tx, item: WorkItemId) -> Result<()> {
    cancel_reminders(tx, &reminders::list_for_item(tx, item)?)
}

pub fn cancel_task_reminders(tx: &Tx, task: &Task) -> Result<()> {
    cancel_reminders(
        tx,
        &reminders::list_for_conversation(tx, task.conversation)?,
    )
}

pub fn cancel_agent_reminders(tx: &Tx, agent: ActorId) -> Result<()> {
    cancel_reminders(tx, &reminders::list_for_agent(tx, agent)?)
}

fn cancel_reminders(tx: &Tx, reminders: &[Reminder]) -> Result<()> {
    for reminder in reminders {
        automation::reminders::remove(tx, Initiator::System, reminder)?;
    }
    Ok(())
}
