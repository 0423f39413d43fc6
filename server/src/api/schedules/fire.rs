//! Executes a schedule's action, when the schedule is due or on request.

use std::time::Duration;

use belay_protocol::api::{
    MessageKind, MissedPolicy, NewPlan, OverlapPolicy, ScheduledMessage, TaskState, WakeEffect,
};
use belay_protocol::events::Event;
use belay_protocol::ids::ScheduleId;
use belay_protocol::time::Time;

use crate::api::conversations::handlers as conversation_handlers;
use crate::api::tasks::{handlers as task_handlers, plans};
use crate::db::agents;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::reads::visibility;
use crate::db::runs::work_items;
use crate::db::schedules::executions::{self, Execution, ExecutionOutcome};
use crate::db::schedules::{self, Schedule, ScheduledAction};
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::automation::{self, Automation};
use crate::services::messaging::delivery;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// An execution that is later than this counts as missed.
const MISSED_AFTER: Duration = Duration::from_secs(60);

/// Executes a due schedule. The next time is computed from now, so any number of missed times
/// results in at most one execution.
pub fn fire_due(tx: &Tx, id: ScheduleId) -> Result<()> {
    let schedule: Schedule = tx.get(id)?;
    let Some(due) = schedule.next_at else {
        return Ok(());
    };
    let timetable = schedule.timetable();
    schedules::set_next_at(
        tx,
        id,
        timetable
            .as_ref()
            .ok()
            .and_then(|timetable| timetable.next_after(tx.now)),
    )?;
    let outcome = match timetable {
        Ok(timetable) => {
            // After an outage, a scheduled time that has only just passed is still on time.
            let is_on_time = timetable
                .next_after(tx.now - MISSED_AFTER)
                .is_some_and(|tick| tick <= tx.now);
            let missed = if !is_on_time && tx.now.since(due) > MISSED_AFTER {
                Some(timetable.format_local(due))
            } else {
                None
            };
            execute_or_skip(tx, &schedule, missed)?
        }
        Err(error) => ExecutionOutcome::Failed(error.to_string()),
    };
    record(tx, Initiator::System, &schedule, outcome)?;
    Ok(())
}

/// `missed_since` is the local time of the first missed execution, if any was missed.
fn execute_or_skip(
    tx: &Tx,
    schedule: &Schedule,
    missed_since: Option<String>,
) -> Result<ExecutionOutcome> {
    if schedule.missed == MissedPolicy::Skip
        && let Some(due) = &missed_since
    {
        return Ok(ExecutionOutcome::Skipped(format!(
            "It was missed, from {due} on."
        )));
    }
    if schedule.overlap == OverlapPolicy::Skip
        && let Some(reason) = describe_unfinished_work(tx, schedule)?
    {
        return Ok(ExecutionOutcome::Skipped(reason));
    }
    match perform_action(tx, schedule) {
        Ok(tasks) => {
            let note =
                missed_since.map(|due| format!("Catches up on the executions missed since {due}."));
            Ok(ExecutionOutcome::Done { tasks, note })
        }
        Err(error) => Automation::from(schedule).outcome_for_error(error),
    }
}

pub fn run_now(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<Execution> {
    let tasks = perform_action(tx, schedule)?;
    record(
        tx,
        initiator,
        schedule,
        ExecutionOutcome::Done {
            tasks,
            note: Some("Started manually.".to_owned()),
        },
    )
}

fn record(
    tx: &Tx,
    initiator: Initiator,
    schedule: &Schedule,
    outcome: ExecutionOutcome,
) -> Result<Execution> {
    let execution = Automation::from(schedule).record(tx, initiator, None, outcome)?;
    schedule.publish(
        tx,
        initiator,
        Event::ScheduleFired {
            schedule: schedule.name.clone(),
            outcome: execution.outcome,
        },
    );
    Ok(execution)
}

/// Describes the unfinished work of the previous execution, if there is any. A task that only
/// waits for its review counts as finished.
fn describe_unfinished_work(db: &Db, schedule: &Schedule) -> Result<Option<String>> {
    if let (ScheduledAction::Message(message), Some(conversation)) =
        (&schedule.action.0, schedule.conversation)
    {
        let agent = agents::by_name(db, schedule.org, &message.agent)?.map(|agent| agent.id);
        let busy = work_items::list_unfinished_in_conversation(db, conversation)?
            .iter()
            .any(|item| Some(item.agent) == agent);
        return Ok(busy.then(|| {
            format!(
                "{} has unfinished work in that conversation.",
                message.agent
            )
        }));
    }
    for key in executions::latest_task_keys(db, schedule.id.0)? {
        let Some(Task { state, .. }) = tasks::by_key(db, schedule.org, &key)? else {
            continue;
        };
        if !matches!(
            state,
            TaskState::Completed | TaskState::Verified | TaskState::Canceled
        ) {
            return Ok(Some(format!("{key} is still {state}.")));
        }
    }
    Ok(None)
}

/// Returns the keys of the tasks that the action created.
fn perform_action(tx: &Tx, schedule: &Schedule) -> Result<Vec<String>> {
    Automation::from(schedule).run_as_owner(tx, |owner| match schedule.action.0.clone() {
        ScheduledAction::Task(task) => Ok(vec![task_handlers::insert(tx, owner, *task)?.key()]),
        ScheduledAction::Plan(plan) => Ok(plans::create(tx, owner, plan)?
            .tasks
            .into_iter()
            .map(|task| task.key)
            .collect()),
        ScheduledAction::Message(message) => {
            send_message(tx, owner, schedule, &message)?;
            Ok(Vec::new())
        }
    })
}

/// The server is the message's author, so that the message answers no question and marks nothing
/// as read for the owner.
fn send_message(
    tx: &Tx,
    owner: &Caller,
    schedule: &Schedule,
    message: &ScheduledMessage,
) -> Result<()> {
    let conversation: Conversation = tx.get(schedule.conversation)?;
    let agent = resolve::agent(tx, owner, &message.agent)?;
    access::require_can_direct(tx, &owner.actor, &agent)?;
    for (actor, name) in [(owner.id(), &owner.actor.name), (agent.id, &agent.name)] {
        if !visibility::has_conversation_access(tx, actor, conversation.id)? {
            return Err(Error::conflict(format!(
                "{name} cannot see that conversation."
            )));
        }
    }
    let from = &owner.actor.name;
    let to = &agent.name;
    let body = format!(
        "For {to}, from {from}'s schedule `{}`:\n\n{}",
        schedule.name, message.body
    );
    let posted = messages::append(
        tx,
        Initiator::System,
        conversation.id,
        MessageKind::Text,
        body,
        ParsedBody::default(),
    )?;
    delivery::wake(
        tx,
        owner.initiator(),
        &owner.actor,
        &conversation,
        &posted,
        &vec![(agent, WakeEffect::Queues)],
    )
}

/// Refuses an action that would fail if it ran now, and sets the schedule's project or
/// conversation to the one that the action affects.
pub fn validate_action(tx: &Tx, owner: &Caller, schedule: &mut Schedule) -> Result<()> {
    schedule.project = None;
    schedule.conversation = None;
    match &schedule.action.0 {
        ScheduledAction::Task(task) => automation::validate_task_template(task)?,
        ScheduledAction::Plan(NewPlan {
            dry_run: Some(true),
            ..
        }) => {
            return Err(Error::invalid_input(
                "A scheduled plan cannot be a `dry_run`.",
            ));
        }
        ScheduledAction::Plan(_) => {}
        ScheduledAction::Message(message) => {
            validate::required_text("body", message.body.clone())?;
            let conversation = match &message.conversation {
                Some(name) => resolve::conversation(tx, owner, name)?,
                None => conversation_handlers::open_dm(tx, owner, &message.agent)?,
            };
            schedule.conversation = Some(conversation.id);
        }
    }
    let first_task = tx.dry_run(|| {
        perform_action(tx, schedule)?
            .first()
            .map(|key| resolve::task(tx, owner, key))
            .transpose()
    })?;
    schedule.project = first_task.map(|task| task.project);
    Ok(())
}

/// The first execution time of a new or changed timetable. A one-time schedule whose time has only
/// just passed is still accepted.
pub fn first_execution_time(schedule: &Schedule, now: Time) -> Result<Time> {
    let from = if schedule.at.is_some() {
        now - MISSED_AFTER
    } else {
        now
    };
    schedule.timetable()?.next_after(from).ok_or_else(|| {
        Error::invalid_input(match schedule.at {
            Some(at) => format!("`at` is in the past: {at}."),
            None => "`cron` matches no future time.".to_owned(),
        })
    })
}
