//! The reminders that agents have set and that are not due yet.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, ReminderId, WorkItemId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    Reminder in "reminders" {
        id: ReminderId,
        org: OrgId,
        agent: ActorId,
        /// The work in which it was set.
        item: WorkItemId,
        conversation: ConversationId,
        at: Time,
        text: String,
    }
}

impl Reminder {
    fn changed(&self, tx: &Tx, initiator: Initiator, agent: &str, gone: bool) {
        let (reminder, agent, conversation) = (self.id, agent.to_owned(), self.conversation);
        let event = Event::ReminderChanged { reminder, agent, conversation, gone };
        tx.publish(initiator, self.org, Scope::Conversation(conversation), event);
    }
}

pub fn set(tx: &Tx, initiator: Initiator, reminder: &Reminder, agent: &str) -> Result<()> {
    tx.insert(reminder)?;
    reminder.changed(tx, initiator, agent, false);
    timers::set(tx, Timer::Reminder(reminder.id), reminder.at)
}

pub fn remove(tx: &Tx, initiator: Initiator, reminder: &Reminder, agent: &str) -> Result<()> {
    tx.execute("DELETE FROM reminders WHERE id = ?", &[&reminder.id])?;
    reminder.changed(tx, initiator, agent, true);
    timers::clear(tx, Timer::Reminder(reminder.id))
}

/// The soonest first.
pub fn of_item(db: &Db, item: WorkItemId) -> Result<Vec<Reminder>> {
    db.all("WHERE item = ? ORDER BY at", &[&item])
}

pub fn of_agent(db: &Db, agent: ActorId) -> Result<Vec<Reminder>> {
    db.all("WHERE agent = ? ORDER BY at", &[&agent])
}

pub fn of_conversation(db: &Db, conversation: ConversationId) -> Result<Vec<Reminder>> {
    db.all("WHERE conversation = ?", &[&conversation])
}
