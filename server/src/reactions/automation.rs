//! What follows for schedules, triggers and reminders.

use belay_protocol::api::{Lifecycle, TaskState, WorkState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, WorkItemId};

use crate::Result;
use crate::db::schedules::{self, Schedule, reminders};
use crate::db::triggers::{self, Trigger, mark, mark_of};
use crate::db::{agents, runs, tasks};
use crate::services::automation::Automation;
use crate::services::automation::reminders::remove;
use crate::store::{Fact, Tx};

pub fn react(tx: &Tx, fact: &Fact) -> Result<()> {
    match &fact.event {
        Event::TaskCreated { task } => a_task_is_as_trusted_as_its_maker(tx, fact, task),
        Event::WorkItemTransitioned { item, to: WorkState::Canceled | WorkState::Superseded, .. } => {
            reminders_go_with_their_work(tx, *item)
        }
        Event::TaskStateChanged { task, to: TaskState::Canceled, .. } => {
            reminders_go_with_their_task(tx, fact.org, task)
        }
        Event::AgentLifecycleChanged { agent, to: Lifecycle::Archived, .. } => {
            reminders_go_with_their_agent(tx, fact.org, agent)
        }
        Event::MemberRemoved { member_id, .. } => nothing_acts_for_one_who_has_left(tx, *member_id),
        _ => Ok(()),
    }
}

fn nothing_acts_for_one_who_has_left(tx: &Tx, person: ActorId) -> Result<()> {
    for schedule in tx.all::<Schedule>("WHERE owner = ?", &[&person])? {
        Automation::from(&schedule).clear_failure(tx)?;
        schedules::delete(tx, &schedule)?;
    }
    for trigger in tx.all::<Trigger>("WHERE owner = ?", &[&person])? {
        Automation::from(&trigger).clear_failure(tx)?;
        triggers::delete(tx, &trigger)?;
    }
    Ok(())
}

fn a_task_is_as_trusted_as_its_maker(tx: &Tx, fact: &Fact, key: &str) -> Result<()> {
    if let Some(run) = fact.actor.map(|actor| runs::live_of(tx, actor)).transpose()?.flatten()
        && let Some(trigger) = mark_of(tx, run.id.0)?
        && let Some(task) = tasks::by_key(tx, fact.org, key)?
    {
        mark(tx, task.id.0, &trigger)?;
    }
    Ok(())
}

fn reminders_go_with_their_work(tx: &Tx, item: WorkItemId) -> Result<()> {
    reminders::of_item(tx, item)?.iter().try_for_each(|reminder| remove(tx, reminder).map(drop))
}

fn reminders_go_with_their_task(tx: &Tx, org: OrgId, key: &str) -> Result<()> {
    let Some(task) = tasks::by_key(tx, org, key)? else { return Ok(()) };
    reminders::of_conversation(tx, task.conversation)?.iter().try_for_each(|reminder| remove(tx, reminder).map(drop))
}

fn reminders_go_with_their_agent(tx: &Tx, org: OrgId, agent: &str) -> Result<()> {
    let Some(agent) = agents::by_name(tx, org, agent)? else { return Ok(()) };
    reminders::of_agent(tx, agent.id)?.iter().try_for_each(|reminder| remove(tx, reminder).map(drop))
}
