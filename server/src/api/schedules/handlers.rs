//! Creating, reading, updating and deleting schedules. `fire` executes them.

use belay_protocol::api::{
    self, AutomationAction, Done, MissedPolicy, NewPlan, NewSchedule, NewTask, OverlapPolicy, Page,
    Paging, ScheduleChanges, ScheduleName, SchedulePreviewQuery, ScheduleTimes, ScheduledMessage,
};
use belay_protocol::ids::ScheduleId;
use belay_protocol::time::Time;

use super::fire;
use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::schedules::cron::Timetable;
use crate::db::schedules::executions;
use crate::db::schedules::{self, Schedule, ScheduledAction};
use crate::services::authz::caller::Caller;
use crate::services::automation::Automation;
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const DEFAULT_TIMEZONE: &str = "UTC";

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateSchedule>(create);
    registry.query::<api::PreviewSchedule>(preview);
    registry.query::<api::ListSchedules>(list);
    registry.query::<api::GetSchedule>(|db, caller, input| {
        view(db, caller, get_visible(db, caller, &input.schedule)?)
    });
    registry.command::<api::UpdateSchedule>(update);
    registry.command::<api::DeleteSchedule>(delete);
    registry.command::<api::RunSchedule>(run);
    registry.query::<api::ListScheduleExecutions>(|db, caller, input| {
        let schedule = get_visible(db, caller, &input.schedule)?;
        let page = PageRequest::new(input.limit, input.cursor)?;
        executions::list(db, schedule.id.0, &page)?.into_page(|execution| Ok(execution.into()))
    });
}

fn get_visible(db: &Db, caller: &Caller, name: &str) -> Result<Schedule> {
    schedules::find_visible(db, caller.org(), caller.id(), name)?
        .ok_or_else(|| resolve::not_found("schedule", name))
}

fn parse_action(
    task: Option<NewTask>,
    plan: Option<NewPlan>,
    message: Option<ScheduledMessage>,
) -> Result<Option<ScheduledAction>> {
    let mut given = [
        task.map(Box::new).map(ScheduledAction::Task),
        plan.map(ScheduledAction::Plan),
        message.map(ScheduledAction::Message),
    ]
    .into_iter()
    .flatten();
    match (given.next(), given.next()) {
        (only, None) => Ok(only),
        _ => Err(Error::invalid_input(
            "Give only one of `task`, `plan` and `message`.",
        )),
    }
}

fn create(tx: &Tx, caller: &Caller, input: NewSchedule) -> Result<api::Schedule> {
    let action = parse_action(input.task, input.plan, input.message)?;
    let mut schedule = Schedule {
        id: ScheduleId::new(),
        org: caller.org(),
        name: validate::name("schedule", &input.name)?,
        owner: caller.id(),
        project: None,
        conversation: None,
        cron: input.cron,
        timezone: input
            .timezone
            .unwrap_or_else(|| DEFAULT_TIMEZONE.to_owned()),
        at: input.at,
        overlap: input.overlap.unwrap_or(OverlapPolicy::Skip),
        missed: input.missed.unwrap_or(MissedPolicy::RunOnce),
        paused: false,
        next_at: None,
        created_at: tx.now,
        action: Json(action.ok_or_else(|| {
            Error::invalid_input("A schedule needs one of `task`, `plan` and `message`.")
        })?),
    };
    schedule.next_at = Some(fire::first_execution_time(&schedule, tx.now)?);
    fire::validate_action(tx, caller, &mut schedule)?;
    schedules::save(tx, caller.initiator(), &schedule)?;
    view(tx, caller, schedule)
}

fn update(tx: &Tx, caller: &Caller, input: ScheduleChanges) -> Result<api::Schedule> {
    let mut schedule = get_visible(tx, caller, &input.schedule)?;
    let automation = Automation::from(&schedule);
    let action = parse_action(input.task, input.plan, input.message)?;
    let has_new_times = input.cron.is_some() || input.at.is_some();
    let is_edit = has_new_times
        || action.is_some()
        || input.timezone.is_some()
        || input.overlap.is_some()
        || input.missed.is_some();
    automation.authorize(
        tx,
        caller,
        if is_edit {
            AutomationAction::Edit
        } else {
            AutomationAction::Pause
        },
    )?;

    let old_timetable = (
        schedule.cron.clone(),
        schedule.at,
        schedule.timezone.clone(),
    );
    if has_new_times {
        schedule.cron = input.cron;
        schedule.at = input.at;
    }
    schedule.timezone = input.timezone.unwrap_or(schedule.timezone);
    schedule.overlap = input.overlap.unwrap_or(schedule.overlap);
    schedule.missed = input.missed.unwrap_or(schedule.missed);
    schedule.paused = input.paused.unwrap_or(schedule.paused);
    let timetable_changed = old_timetable
        != (
            schedule.cron.clone(),
            schedule.at,
            schedule.timezone.clone(),
        );
    let next_at = if timetable_changed {
        Some(fire::first_execution_time(&schedule, tx.now)?)
    } else if schedule.next_at.is_none() {
        schedule.timetable()?.next_after(tx.now)
    } else {
        schedule.next_at
    };
    schedule.next_at = if schedule.paused { None } else { next_at };
    if let Some(action) = action {
        schedule.action.0 = action;
        fire::validate_action(tx, caller, &mut schedule)?;
    }
    automation.clear_failure(tx, caller.initiator())?;
    schedules::save(tx, caller.initiator(), &schedule)?;
    view(tx, caller, schedule)
}

fn delete(tx: &Tx, caller: &Caller, input: ScheduleName) -> Result<Done> {
    let schedule = get_visible(tx, caller, &input.schedule)?;
    let automation = Automation::from(&schedule);
    automation.authorize(tx, caller, AutomationAction::Delete)?;
    automation.clear_failure(tx, caller.initiator())?;
    schedules::delete(tx, caller.initiator(), &schedule)?;
    Ok(Done {})
}

fn run(tx: &Tx, caller: &Caller, input: ScheduleName) -> Result<api::Execution> {
    let schedule = get_visible(tx, caller, &input.schedule)?;
    Automation::from(&schedule).authorize(tx, caller, AutomationAction::Run)?;
    fire::run_now(tx, caller.initiator(), &schedule).map(Into::into)
}

fn preview(_: &Db, _: &Caller, input: SchedulePreviewQuery) -> Result<ScheduleTimes> {
    let zone = input.timezone.as_deref().unwrap_or(DEFAULT_TIMEZONE);
    let timetable = Timetable::new(input.cron.as_deref(), input.at, zone)?;
    let times = timetable.upcoming(timetable.next_after(input.after.unwrap_or_else(Time::now)));
    Ok(ScheduleTimes {
        local: times
            .iter()
            .map(|time| timetable.format_local(*time))
            .collect(),
        times,
    })
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Schedule>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    schedules::list_visible(db, caller.org(), caller.id(), &page)?
        .into_page(|schedule| view(db, caller, schedule))
}

fn view(db: &Db, caller: &Caller, schedule: Schedule) -> Result<api::Schedule> {
    let actions =
        Automation::from(&schedule).allowed_actions(db, caller, AutomationAction::Trust)?;
    let upcoming = schedule
        .timetable()
        .map(|timetable| timetable.upcoming(schedule.next_at))
        .unwrap_or_default();
    let Schedule {
        id,
        name,
        owner,
        cron,
        timezone,
        at,
        overlap,
        missed,
        paused,
        next_at,
        created_at,
        ..
    } = schedule;
    let (task, plan, message) = match schedule.action.0 {
        ScheduledAction::Task(task) => (Some(*task), None, None),
        ScheduledAction::Plan(plan) => (None, Some(plan), None),
        ScheduledAction::Message(message) => (None, None, Some(message)),
    };
    Ok(api::Schedule {
        name,
        owner: actors::name(db, owner)?,
        cron,
        timezone,
        at,
        task,
        plan,
        message,
        overlap,
        missed,
        paused,
        next_at,
        upcoming,
        last: executions::find_latest(db, id.0)?.map(Into::into),
        created_at,
        actions,
    })
}
