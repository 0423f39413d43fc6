//! The reminders that agents have set and that are not due yet.

use belay_protocol::api::Order;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ReminderId, WorkItemId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};

record! {
    Reminder in "reminders" {
        id: ReminderId,
        org: OrgId,
        agent: ActorId,
        /// The work item in which the reminder was set.
        item: WorkItemId,
        conversation: ConversationId,
        at: Time,
        text: String,
    }
}

impl Reminder {
    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(
            initiator,
            self.org,
            Scope::Conversation(self.conversation),
            event,
        );
    }
}

pub fn set(tx: &Tx, initiator: Initiator, reminder: &Reminder, agent_name: &str) -> Result<()> {
    tx.insert(reminder)?;
    let event = Event::ReminderChanged {
        reminder: reminder.id,
        agent: agent_name.to_owned(),
        conversation: reminder.conversation,
        gone: false,
    };
    reminder.publish(tx, initiator, event);
    timers::set(tx, Timer::AgentReminder(reminder.id), reminder.at)
}

pub fn remove(tx: &Tx, initiator: Initiator, reminder: &Reminder, agent_name: &str) -> Result<()> {
    tx.execute("DELETE FROM reminders WHERE id = ?", &[&reminder.id])?;
    let event = Event::ReminderChanged {
        reminder: reminder.id,
        agent: agent_name.to_owned(),
        conversation: reminder.conversation,
        gone: true,
    };
    reminder.publish(tx, initiator, event);
    timers::clear(tx, Timer::AgentReminder(reminder.id))
}

/// The soonest first.
pub fn list_for_item(db: &Db, item: WorkItemId) -> Result<Vec<Reminder>> {
    db.all("WHERE item = ? ORDER BY at", &[&item])
}

pub fn list_for_agent(db: &Db, agent: ActorId) -> Result<Vec<Reminder>> {
    db.all("WHERE agent = ? ORDER BY at", &[&agent])
}

pub fn list_for_conversation(db: &Db, conversation: ConversationId) -> Result<Vec<Reminder>> {
    db.all("WHERE conversation = ?", &[&conversation])
}

fn visible_to(org: OrgId, viewer: ActorId) -> Filter {
    Filter::with_first(viewer)
        .and_with("org = ?v", org)
        .and(&visibility::conversation_visible("reminders.conversation"))
}

pub fn find_visible(
    db: &Db,
    org: OrgId,
    viewer: ActorId,
    id: ReminderId,
) -> Result<Option<Reminder>> {
    let filter = visible_to(org, viewer).and_with("id = ?v", id);
    db.find(filter.clause(), &filter.params())
}

/// Oldest first.
pub fn list_visible(
    db: &Db,
    org: OrgId,
    viewer: ActorId,
    agent: Option<ActorId>,
    page: &PageRequest<ReminderId>,
) -> Result<RecordPage<Reminder>> {
    let filter = visible_to(org, viewer).and_if("agent = ?v", agent);
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |reminder: &Reminder| reminder.id),
    )
}
