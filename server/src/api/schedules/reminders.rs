//! The reminders that agents set for themselves.

use std::time::Duration;

use belay_protocol::api::{self, Done, NewReminder, Order, Page, ReminderFilter, ReminderName};
use belay_protocol::ids::ReminderId;

use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::conversations::wake_budgets;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::runs::work_items::Item;
use crate::db::schedules::reminders::{self, Reminder};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{automation, resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

const MOST_REMINDERS: usize = 20;
const REMINDER_BYTES: usize = 4 * 1024;
const FURTHEST_REMINDER: Duration = Duration::from_hours(366 * 24);

pub fn register(registry: &mut Registry) {
    registry.command::<api::SetReminder>(set);
    registry.query::<api::ListReminders>(list);
    registry.command::<api::CancelReminder>(cancel);
}

fn set(tx: &Tx, caller: &Caller, input: NewReminder) -> Result<api::Reminder> {
    let run = caller.own_run()?;
    let at = match (input.in_seconds, input.at) {
        (Some(seconds), None) => tx.now + Duration::from_secs(seconds.into()),
        (None, Some(at)) => at,
        _ => return Err(Error::invalid_input("Give either `in_seconds` or `at`.")),
    };
    if at <= tx.now || at > tx.now + FURTHEST_REMINDER {
        return Err(Error::invalid_input(format!(
            "A reminder lies in the future, by at most a year. It is now {}.",
            tx.now
        )));
    }
    validate::bytes("text", &input.text, REMINDER_BYTES)?;
    if reminders::of_agent(tx, run.agent)?.len() >= MOST_REMINDERS {
        return Err(Error::conflict(format!("You have {MOST_REMINDERS} reminders, which is the limit.")));
    }
    // Paying now means that a reminder which was accepted is never held back.
    if !wake_budgets::spend(tx, caller.initiator(), tx.get::<Item>(run.item)?.chain, run.conversation)? {
        let detail = "You have used all the wakes that a person's word allows. To go on, ask with `request_input`.";
        return Err(Error::conflict(detail));
    }
    let reminder = Reminder {
        id: ReminderId::random(),
        org: run.org,
        agent: run.agent,
        item: run.item,
        conversation: run.conversation,
        at,
        text: validate::filled("text", input.text)?,
    };
    reminders::set(tx, caller.initiator(), &reminder, &caller.actor.name)?;
    view(tx, caller, reminder)
}

fn visible(caller: &Caller) -> Filter {
    let filter = Filter::with_first(caller.id()).and_with("org = ?v", caller.org());
    filter.and(&visibility::conversation_visible("reminders.conversation"))
}

fn list(db: &Db, caller: &Caller, input: ReminderFilter) -> Result<Page<api::Reminder>> {
    let agent = input.agent.map(|name| resolve::agent(db, caller, &name)).transpose()?;
    let filter = visible(caller).and_if("agent = ?v", agent.map(|agent| agent.id));
    let in_order = Sort::by("id", Order::Asc, |reminder: &Reminder| reminder.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, in_order)?
        .into_page(|reminder| view(db, caller, reminder))
}

fn may_cancel(db: &Db, caller: &Caller, reminder: &Reminder) -> Result<()> {
    if reminder.agent == caller.id() {
        return Ok(());
    }
    access::may_on_agent(db, caller, &db.get::<Agent>(reminder.agent)?, api::AgentAction::Interrupt)
}

fn cancel(tx: &Tx, caller: &Caller, input: ReminderName) -> Result<Done> {
    let filter = visible(caller).and_with("id = ?v", input.reminder);
    let reminder: Option<Reminder> = tx.find(filter.clause(), &filter.params())?;
    let reminder = reminder.ok_or_else(|| resolve::missing("reminder", &input.reminder.to_string()))?;
    may_cancel(tx, caller, &reminder)?;
    automation::reminders::cancel(tx, caller.initiator(), &reminder).map(|()| Done {})
}

fn view(db: &Db, caller: &Caller, reminder: Reminder) -> Result<api::Reminder> {
    Ok(api::Reminder {
        id: reminder.id,
        agent: actors::name(db, reminder.agent)?,
        at: reminder.at,
        conversation: reminder.conversation,
        task: db.get::<Item>(reminder.item)?.task_key,
        can_cancel: access::allowed(may_cancel(db, caller, &reminder))?,
        text: reminder.text,
    })
}
