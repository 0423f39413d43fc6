//! The schedules themselves. Each has one timer, which stands at its `next_at`.

pub mod cron;
pub mod executions;
pub mod reminders;

use belay_protocol::api::{Missed, NewPlan, NewTask, Overlap, ScheduledMessage};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ProjectId, ScheduleId};
use belay_protocol::time::Time;
use serde::{Deserialize, Serialize};

use self::cron::Timetable;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Json, Scope, Tx, record};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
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
        overlap: Overlap,
        missed: Missed,
        paused: bool,
        next_at: Option<Time>,
        created_at: Time,
        action: Json<Action>,
    }
}

impl Schedule {
    pub fn timetable(&self) -> Result<Timetable> {
        Timetable::new(self.cron.as_deref(), self.at, &self.timezone)
    }

    pub fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        let place = self.project.map(Scope::Project).or(self.conversation.map(Scope::Conversation));
        tx.publish(initiator, self.org, place.unwrap_or(Scope::Actor(self.owner)), event);
    }
}

/// Stores a new schedule, or an edited one.
pub fn save(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<()> {
    tx.execute("DELETE FROM schedules WHERE id = ?", &[&schedule.id])?;
    if tx.find::<Schedule>("WHERE org = ? AND name = ?", &[&schedule.org, &schedule.name])?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is already a schedule named `{}`.", schedule.name)));
    }
    tx.insert(schedule)?;
    schedule.publish(tx, initiator, Event::ScheduleChanged { schedule: schedule.name.clone(), deleted: false });
    set_next(tx, schedule.id, schedule.next_at)
}

pub fn set_next(tx: &Tx, id: ScheduleId, next_at: Option<Time>) -> Result<()> {
    tx.execute("UPDATE schedules SET next_at = ? WHERE id = ?", &[&next_at, &id])?;
    match next_at {
        Some(at) => timers::set(tx, Timer::Schedule(id), at),
        None => timers::clear(tx, Timer::Schedule(id)),
    }
}

pub fn delete(tx: &Tx, initiator: Initiator, schedule: &Schedule) -> Result<()> {
    tx.execute("DELETE FROM schedules WHERE id = ?", &[&schedule.id])?;
    schedule.publish(tx, initiator, Event::ScheduleChanged { schedule: schedule.name.clone(), deleted: true });
    timers::clear(tx, Timer::Schedule(schedule.id))?;
    executions::forget(tx, schedule.id.0)
}
