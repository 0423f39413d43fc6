//! Schedules. Each schedule has one timer, which is set to its `next_at`.

pub mod cron;
pub mod executions;
pub mod reminders;

use belay_protocol::api::{MissedPolicy, NewPlan, NewTask, Order, OverlapPolicy, ScheduledMessage};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId, ScheduleId};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use self::cron::Timetable;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

/// What a schedule does. It is stored as JSON, so the serialized form must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScheduledAction {
    Task(Box<NewTask>),
    Plan(NewPlan),
    Message(ScheduledMessage),
}

record! {
    Schedule in "schedules" {
        id: ScheduleId,
        org: OrgId,
        name: String,
        owner: ActorId,
        project: Option<ProjectId>,
        conversation: Option<ConversationId>,
        cron: Option<String>,
        timezone: String,
        at: Option<Time>,
        overlap: OverlapPolicy,
        missed: MissedPolicy,
        paused: bool,
        next_at: Option<Time>,
        created_at: Time,
        action: Json<ScheduledAction>,
    }
}

impl Schedule {
    pub fn timetable(&self) -> Result<Timetable> {
        Timetable::new(self.cron.as_deref(), self.at, &self.timezone)
    }

    pub fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        let scope = self
            .project
            .map(Scope::Project)
            .or(self.conversation.map(Scope::Conversation));
        tx.publish(
            initiator,
            self.org,
            scope.unwrap_or(Scope::Actor(self.owner)),
            event,
        );
    }
}

/// Stores a new schedule, or an edited one.
pub fn save(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<()> {
    tx.execute("DELETE FROM schedules WHERE id = ?", &[&schedule.id])?;
    if tx
        .find::<Schedule>(
            "WHERE org = ? AND name = ?",
            &[&schedule.org, &schedule.name],
        )?
        .is_some()
    {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a schedule named `{}`.", schedule.name),
        ));
    }
    tx.insert(schedule)?;
    schedule.publish(
        tx,
        initiator,
        Event::ScheduleChanged {
            schedule: schedule.name.clone(),
            deleted: false,
        },
    );
    set_next_at(tx, schedule.id, schedule.next_at)
}

pub fn set_next_at(tx: &Tx, id: ScheduleId, next_at: Option<Time>) -> Result<()> {
    tx.execute(
        "UPDATE schedules SET next_at = ? WHERE id = ?",
        &[&next_at, &id],
    )?;
    match next_at {
        Some(at) => timers::set(tx, Timer::Schedule(id), at),
        None => timers::clear(tx, Timer::Schedule(id)),
    }
}

pub fn delete(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<()> {
    tx.execute("DELETE FROM schedules WHERE id = ?", &[&schedule.id])?;
    schedule.publish(
        tx,
        initiator,
        Event::ScheduleChanged {
            schedule: schedule.name.clone(),
            deleted: true,
        },
    );
    timers::clear(tx, Timer::Schedule(schedule.id))?;
    executions::delete_for_source(tx, schedule.id.0)
}

/// The schedules of all organizations that are not paused.
pub fn list_unpaused(db: &Db) -> Result<Vec<Schedule>> {
    db.all("WHERE NOT paused", &[])
}

fn visible_to(org: OrgId, viewer: ActorId) -> Filter {
    let project = visibility::project_visible("schedules.project");
    let conversation = visibility::conversation_visible("schedules.conversation");
    Filter::with_first(viewer)
        .and_with("org = ?v", org)
        .and(&format!("owner = ?1 OR {project} OR {conversation}"))
}

pub fn find_visible(db: &Db, org: OrgId, viewer: ActorId, name: &str) -> Result<Option<Schedule>> {
    let filter = visible_to(org, viewer).and_with("name = ?v", name.to_owned());
    db.find(filter.clause(), &filter.params())
}

/// Sorted by name.
pub fn list_visible(
    db: &Db,
    org: OrgId,
    viewer: ActorId,
    page: &PageRequest<String>,
) -> Result<RecordPage<Schedule>> {
    let by_name = Sort::by("name", Order::Asc, |schedule: &Schedule| {
        schedule.name.clone()
    });
    page.list(db, visible_to(org, viewer), by_name)
}
