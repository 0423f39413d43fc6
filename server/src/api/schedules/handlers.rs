//! Keeping schedules. `ticks` runs them.

use belay_protocol::api::{
    self, AutomationAction, Done, Missed, NewPlan, NewSchedule, NewTask, Order, Overlap, Page, Paging, ScheduleChanges,
    ScheduleName, ScheduleTimes, ScheduledMessage, TimetableQuery,
};
use belay_protocol::ids::ScheduleId;
use belay_protocol::time::Time;
use uuid::Uuid;

use super::fire;
use crate::api::core::registry::Registry;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::schedules::cron::Timetable;
use crate::db::schedules::executions::{self, Firing};
use crate::db::schedules::{self, Action, Schedule};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::automation::Automation;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Json, Tx};
use crate::{Error, Result};

const DEFAULT_ZONE: &str = "UTC";

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateSchedule>(create);
    registry.query::<api::PreviewSchedule>(preview);
    registry.query::<api::ListSchedules>(list);
    registry.query::<api::GetSchedule>(|db, caller, input| view(db, caller, find(db, caller, &input.schedule)?));
    registry.command::<api::UpdateSchedule>(update);
    registry.command::<api::DeleteSchedule>(delete);
    registry.command::<api::RunSchedule>(run);
    registry.query::<api::ListScheduleFirings>(|db, caller, input| {
        list_firings(db, find(db, caller, &input.schedule)?.id.0, PageRequest::new(input.limit, input.cursor)?)
    });
}

fn invalid(detail: &str) -> Error {
    Error::invalid_input(detail)
}

fn visible(caller: &Caller) -> Filter {
    let (project, conversation) =
        (visibility::project_visible("schedules.project"), visibility::conversation_visible("schedules.conversation"));
    let filter = Filter::with_first(caller.id()).and_with("org = ?v", caller.org());
    filter.and(&format!("owner = ?1 OR {project} OR {conversation}"))
}

fn find(db: &Db, caller: &Caller, name: &str) -> Result<Schedule> {
    let filter = visible(caller).and_with("name = ?v", name.to_owned());
    db.find(filter.clause(), &filter.params())?.ok_or_else(|| resolve::missing("schedule", name))
}

fn action(task: Option<NewTask>, plan: Option<NewPlan>, message: Option<ScheduledMessage>) -> Result<Option<Action>> {
    let mut given = [task.map(Box::new).map(Action::Task), plan.map(Action::Plan), message.map(Action::Message)]
        .into_iter()
        .flatten();
    match (given.next(), given.next()) {
        (only, None) => Ok(only),
        _ => Err(invalid("Give only one of `task`, `plan` and `message`.")),
    }
}

fn create(tx: &Tx, caller: &Caller, input: NewSchedule) -> Result<api::Schedule> {
    let action = action(input.task, input.plan, input.message)?;
    let mut schedule = Schedule {
        id: ScheduleId::random(),
        org: caller.org(),
        name: validate::name("schedule", &input.name)?,
        owner: caller.id(),
        project: None,
        conversation: None,
        cron: input.cron,
        timezone: input.timezone.unwrap_or_else(|| DEFAULT_ZONE.to_owned()),
        at: input.at,
        overlap: input.overlap.unwrap_or(Overlap::Skip),
        missed: input.missed.unwrap_or(Missed::RunOnce),
        paused: false,
        next_at: None,
        created_at: tx.now,
        action: Json(action.ok_or_else(|| invalid("Say what it does, in `task`, `plan` or `message`."))?),
    };
    schedule.next_at = Some(fire::first(&schedule, tx.now)?);
    fire::rehearse(tx, caller, &mut schedule)?;
    schedules::save(tx, caller.initiator(), &schedule)?;
    view(tx, caller, schedule)
}

fn update(tx: &Tx, caller: &Caller, input: ScheduleChanges) -> Result<api::Schedule> {
    let mut schedule = find(tx, caller, &input.schedule)?;
    let (automation, action) = (Automation::from(&schedule), action(input.task, input.plan, input.message)?);
    let new_ticks = input.cron.is_some() || input.at.is_some();
    let edits =
        new_ticks || action.is_some() || input.timezone.is_some() || input.overlap.is_some() || input.missed.is_some();
    automation.may(tx, caller, if edits { AutomationAction::Edit } else { AutomationAction::Pause })?;

    let before = (schedule.cron.clone(), schedule.at, schedule.timezone.clone());
    if new_ticks {
        (schedule.cron, schedule.at) = (input.cron, input.at);
    }
    schedule.timezone = input.timezone.unwrap_or(schedule.timezone);
    schedule.overlap = input.overlap.unwrap_or(schedule.overlap);
    schedule.missed = input.missed.unwrap_or(schedule.missed);
    schedule.paused = input.paused.unwrap_or(schedule.paused);
    let next_at = match schedule.next_at {
        _ if before != (schedule.cron.clone(), schedule.at, schedule.timezone.clone()) => {
            Some(fire::first(&schedule, tx.now)?)
        }
        None => schedule.timetable()?.after(tx.now),
        set => set,
    };
    schedule.next_at = next_at.filter(|_| !schedule.paused);
    if let Some(action) = action {
        schedule.action.0 = action;
        fire::rehearse(tx, caller, &mut schedule)?;
    }
    automation.clear_failure(tx, caller.initiator())?;
    schedules::save(tx, caller.initiator(), &schedule)?;
    view(tx, caller, schedule)
}

fn delete(tx: &Tx, caller: &Caller, input: ScheduleName) -> Result<Done> {
    let schedule = find(tx, caller, &input.schedule)?;
    let automation = Automation::from(&schedule);
    automation.may(tx, caller, AutomationAction::Delete)?;
    automation.clear_failure(tx, caller.initiator())?;
    schedules::delete(tx, caller.initiator(), &schedule).map(|()| Done {})
}

fn run(tx: &Tx, caller: &Caller, input: ScheduleName) -> Result<api::Firing> {
    let schedule = find(tx, caller, &input.schedule)?;
    Automation::from(&schedule).may(tx, caller, AutomationAction::Run)?;
    fire::run_now(tx, caller.initiator(), &schedule).map(Into::into)
}

fn preview(_: &Db, _: &Caller, input: TimetableQuery) -> Result<ScheduleTimes> {
    let zone = input.timezone.as_deref().unwrap_or(DEFAULT_ZONE);
    let timetable = Timetable::new(input.cron.as_deref(), input.at, zone)?;
    let times = timetable.upcoming(timetable.after(input.after.unwrap_or_else(Time::now)));
    Ok(ScheduleTimes { local: times.iter().map(|time| timetable.on_the_clock(*time)).collect(), times })
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Schedule>> {
    let by_name = Sort::by("name", Order::Asc, |schedule: &Schedule| schedule.name.clone());
    PageRequest::new(input.limit, input.cursor)?
        .list(db, visible(caller), by_name)?
        .into_page(|schedule| view(db, caller, schedule))
}

pub fn list_firings(db: &Db, source: Uuid, window: PageRequest<i64>) -> Result<Page<api::Firing>> {
    let filter = Filter::with_first(source.into_bytes()).and("source = ?1");
    window
        .list(db, filter, Sort::by("id", Order::Desc, |firing: &Firing| firing.id))?
        .into_page(|firing| Ok(firing.into()))
}

/// What the caller may do, of the actions that are not `absent` from this kind of automation.
pub fn actions(
    db: &Db,
    caller: &Caller,
    automation: &Automation,
    absent: AutomationAction,
) -> Result<Vec<AutomationAction>> {
    let mut actions = Vec::new();
    for action in AutomationAction::ALL.iter().filter(|action| **action != absent) {
        actions.extend(access::allowed(automation.may(db, caller, *action))?.then_some(*action));
    }
    Ok(actions)
}

fn view(db: &Db, caller: &Caller, schedule: Schedule) -> Result<api::Schedule> {
    let actions = actions(db, caller, &Automation::from(&schedule), AutomationAction::Trust)?;
    let upcoming = schedule.timetable().map(|timetable| timetable.upcoming(schedule.next_at)).unwrap_or_default();
    let Schedule { id, name, owner, cron, timezone, at, overlap, missed, paused, next_at, created_at, .. } = schedule;
    let (task, plan, message) = match schedule.action.0 {
        Action::Task(task) => (Some(*task), None, None),
        Action::Plan(plan) => (None, Some(plan), None),
        Action::Message(message) => (None, None, Some(message)),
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
        last: executions::last(db, id.0)?.map(Into::into),
        created_at,
        actions,
    })
}
