//! What a schedule does when its time comes.

use std::time::Duration;

use belay_protocol::api::{MessageKind, Missed, NewPlan, Overlap, ScheduledMessage, TaskState, WakeEffect};
use belay_protocol::events::Event;
use belay_protocol::ids::ScheduleId;
use belay_protocol::time::Time;

use crate::api::conversations::handlers as conversation_handlers;
use crate::api::tasks::{handlers as task_handlers, plans};
use crate::db::agents;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::{self, Parsed};
use crate::db::reads::visibility;
use crate::db::runs::work_items;
use crate::db::schedules::executions::{self, Firing, Outcome};
use crate::db::schedules::{self, Action, Schedule};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::automation::{self, Automation};
use crate::services::messaging::delivery;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// A tick that is later than this was missed.
pub const LATE: Duration = Duration::from_secs(60);

/// The next tick is counted from now, so however many have passed, at most one run follows.
pub fn tick(tx: &Tx, id: ScheduleId) -> Result<()> {
    let schedule: Schedule = tx.get(id)?;
    let Some(due) = schedule.next_at else { return Ok(()) };
    let timetable = schedule.timetable();
    schedules::set_next(tx, id, timetable.as_ref().ok().and_then(|timetable| timetable.after(tx.now)))?;
    let outcome = match timetable {
        Ok(timetable) => {
            // After an outage, a tick that has only just come is still on time.
            let just_now = timetable.after(tx.now - LATE).is_some_and(|tick| tick <= tx.now);
            let missed = (!just_now && tx.now.since(due) > LATE).then(|| timetable.on_the_clock(due));
            decide(tx, &schedule, missed)?
        }
        Err(error) => Outcome::Failed(error.to_string()),
    };
    record(tx, Initiator::System, &schedule, outcome).map(drop)
}

fn decide(tx: &Tx, schedule: &Schedule, missed: Option<String>) -> Result<Outcome> {
    if let Some(due) = missed.as_ref().filter(|_| schedule.missed == Missed::Skip) {
        return Ok(Outcome::Skipped(format!("It was missed, from {due} on.")));
    }
    if schedule.overlap == Overlap::Skip
        && let Some(unfinished) = unfinished(tx, schedule)?
    {
        return Ok(Outcome::Skipped(unfinished));
    }
    match act(tx, schedule) {
        Ok(tasks) => {
            let remark = missed.map(|due| format!("It stands for what was missed, from {due} on."));
            Ok(Outcome::Done { tasks, remark })
        }
        Err(error) if error.is_transient() => Err(error),
        Err(error) => Ok(Outcome::Failed(error.to_string())),
    }
}

pub fn run_now(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<Firing> {
    let tasks = act(tx, schedule)?;
    record(tx, initiator, schedule, Outcome::Done { tasks, remark: Some("It was run by hand.".to_owned()) })
}

fn record(tx: &Tx, initiator: Initiator, schedule: &Schedule, outcome: Outcome) -> Result<Firing> {
    let firing = Automation::from(schedule).record(tx, initiator, None, outcome)?;
    schedule.publish(tx, initiator, Event::ScheduleFired { schedule: schedule.name.clone(), outcome: firing.outcome });
    Ok(firing)
}

/// What is left of the last tick's work, in a sentence. A result that only waits for its review holds nothing up.
fn unfinished(db: &Db, schedule: &Schedule) -> Result<Option<String>> {
    if let (Action::Message(message), Some(conversation)) = (&schedule.action.0, schedule.conversation) {
        let agent = agents::by_name(db, schedule.org, &message.agent)?.map(|agent| agent.id);
        let busy = work_items::unfinished_in(db, conversation)?.iter().any(|item| Some(item.agent) == agent);
        return Ok(busy.then(|| format!("{} has unfinished work in that conversation.", message.agent)));
    }
    for key in executions::last_tasks(db, schedule.id.0)? {
        let Some(Task { state, .. }) = tasks::by_key(db, schedule.org, &key)? else { continue };
        if !matches!(state, TaskState::Completed | TaskState::Verified | TaskState::Canceled) {
            return Ok(Some(format!("{key} is still {state}.")));
        }
    }
    Ok(None)
}

/// Returns the keys of the tasks that it made.
fn act(tx: &Tx, schedule: &Schedule) -> Result<Vec<String>> {
    Automation::from(schedule).act(tx, |owner| match schedule.action.0.clone() {
        Action::Task(task) => Ok(vec![task_handlers::insert(tx, owner, *task)?.key()]),
        Action::Plan(plan) => Ok(plans::create(tx, owner, plan)?.tasks.into_iter().map(|task| task.key).collect()),
        Action::Message(message) => send(tx, owner, schedule, &message).map(|()| Vec::new()),
    })
}

/// The server is its author, so that it answers no question and marks nothing as read for the owner.
fn send(tx: &Tx, owner: &Caller, schedule: &Schedule, message: &ScheduledMessage) -> Result<()> {
    let conversation: Conversation = tx.get(schedule.conversation)?;
    let agent = resolve::agent(tx, owner, &message.agent)?;
    access::must_direct(tx, &owner.actor, &agent)?;
    for (who, name) in [(owner.id(), &owner.actor.name), (agent.id, &agent.name)] {
        if !visibility::can_see_conversation(tx, who, conversation.id)? {
            return Err(Error::conflict(format!("{name} cannot see that conversation.")));
        }
    }
    let (from, to) = (&owner.actor.name, &agent.name);
    let body = format!("For {to}, from {from}'s schedule `{}`:\n\n{}", schedule.name, message.body);
    let posted = messages::append(tx, Initiator::System, conversation.id, MessageKind::Text, body, Parsed::default())?;
    delivery::wake(tx, owner.initiator(), &owner.actor, &conversation, &posted, &vec![(agent, WakeEffect::Queues)])
}

/// Finds where a schedule's action takes effect, and refuses one that would fail if it were done now.
pub fn rehearse(tx: &Tx, owner: &Caller, schedule: &mut Schedule) -> Result<()> {
    (schedule.project, schedule.conversation) = (None, None);
    match &schedule.action.0 {
        Action::Task(task) => automation::must_be_a_template(task)?,
        Action::Plan(NewPlan { dry_run: Some(true), .. }) => {
            return Err(Error::invalid_input("A scheduled plan cannot be a `dry_run`."));
        }
        Action::Plan(_) => {}
        Action::Message(message) => {
            validate::filled("body", message.body.clone())?;
            let conversation = match &message.conversation {
                Some(name) => resolve::conversation(tx, owner, name)?,
                None => conversation_handlers::open_dm(tx, owner, &message.agent)?,
            };
            schedule.conversation = Some(conversation.id);
        }
    }
    let first = tx.dry_run(|| act(tx, schedule)?.first().map(|key| resolve::task(tx, owner, key)).transpose())?;
    schedule.project = first.map(|task| task.project);
    Ok(())
}

/// The first tick of a timetable that has just been set. A single time that has only just passed still counts.
pub fn first(schedule: &Schedule, now: Time) -> Result<Time> {
    let from = if schedule.at.is_some() { now - LATE } else { now };
    schedule.timetable()?.after(from).ok_or_else(|| {
        Error::invalid_input(match schedule.at {
            Some(at) => format!("`at` is in the past: {at}."),
            None => "`cron` names a time that never comes.".to_owned(),
        })
    })
}
