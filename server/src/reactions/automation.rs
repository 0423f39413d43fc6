//! What follows for schedules, triggers and reminders.

use belay_protocol::ids::{ActorId, TaskId, WorkItemId};

use crate::Result;
use crate::db::runs;
use crate::db::schedules::{self, Schedule, reminders};
use crate::db::tasks::Task;
use crate::db::triggers::{self, Trigger, mark, mark_of};
use crate::domain_events::Initiator;
use crate::services::automation::Automation;
use crate::services::automation::reminders::remove;
use crate::store::Tx;

pub fn delete_owned_by(tx: &Tx, person: ActorId) -> Result<()> {
    for schedule in tx.all::<Schedule>("WHERE owner = ?", &[&person])? {
        Automation::from(&schedule).clear_failure(tx, Initiator::System)?;
        schedules::delete(tx, Initiator::System, &schedule)?;
    }
    for trigger in tx.all::<Trigger>("WHERE owner = ?", &[&person])? {
        Automation::from(&trigger).clear_failure(tx, Initiator::System)?;
        triggers::delete(tx, Initiator::System, &trigger)?;
    }
    Ok(())
}

/// A task that a run with untrusted input creates is untrusted too.
pub fn inherit_untrusted_mark(tx: &Tx, creator: Initiator, task: TaskId) -> Result<()> {
    if let Some(actor) = creator.actor()
        && let Some(run) = runs::live_of(tx, actor)?
        && let Some(trigger) = mark_of(tx, run.id.0)?
    {
        mark(tx, task.0, &trigger)?;
    }
    Ok(())
}

pub fn cancel_work_item_reminders(tx: &Tx, item: WorkItemId) -> Result<()> {
    reminders::of_item(tx, item)?.iter().try_for_each(|reminder| remove(tx, Initiator::System, reminder).map(drop))
}

pub fn cancel_task_reminders(tx: &Tx, task: &Task) -> Result<()> {
    reminders::of_conversation(tx, task.conversation)?
        .iter()
        .try_for_each(|reminder| remove(tx, Initiator::System, reminder).map(drop))
}

pub fn cancel_agent_reminders(tx: &Tx, agent: ActorId) -> Result<()> {
    reminders::of_agent(tx, agent)?.iter().try_for_each(|reminder| remove(tx, Initiator::System, reminder).map(drop))
}
