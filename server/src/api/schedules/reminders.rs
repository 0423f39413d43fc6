//! The reminders that agents set for themselves.

use std::time::Duration;

use belay_protocol::api::{self, Done, NewReminder, Page, ReminderFilter, ReminderName};
use belay_protocol::ids::ReminderId;

use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::conversations::wake_budgets;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::runs::work_items::WorkItem;
use crate::db::schedules::reminders::{self, Reminder};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{automation, resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_REMINDERS: usize = 20;
const MAX_REMINDER_BYTES: usize = 4 * 1024;
const MAX_REMINDER_DELAY: Duration = Duration::from_hours(366 * 24);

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
    if at <= tx.now || at > tx.now + MAX_REMINDER_DELAY {
        return Err(Error::invalid_input(format!(
            "A reminder must be in the future, by at most a year. It is now {}.",
            tx.now
        )));
    }
    validate::bytes("text", &input.text, MAX_REMINDER_BYTES)?;
    if reminders::list_for_agent(tx, run.agent)?.len() >= MAX_REMINDERS {
        return Err(Error::conflict(format!(
            "You have {MAX_REMINDERS} reminders, which is the limit."
        )));
    }
    // The wake budget is charged now, so that an accepted reminder is never blocked later.
    if !wake_budgets::spend(
        tx,
        caller.initiator(),
        tx.get::<WorkItem>(run.item)?.wake_budget,
        run.conversation,
    )? {
        let detail =
            "Your wake budget is exhausted. To continue, ask a person with `request_input`.";
        return Err(Error::conflict(detail));
    }
    let reminder = Reminder {
        id: ReminderId::new(),
        org: run.org,
        agent: run.agent,
        item: run.item,
        conversation: run.conversation,
        at,
        text: validate::required_text("text", input.text)?,
    };
    reminders::set(tx, caller.initiator(), &reminder, &caller.actor.name)?;
    view(tx, caller, reminder)
}

fn list(db: &Db, caller: &Caller, input: ReminderFilter) -> Result<Page<api::Reminder>> {
    let agent = input
        .agent
        .map(|name| resolve::agent(db, caller, &name))
        .transpose()?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    reminders::list_visible(
        db,
        caller.org(),
        caller.id(),
        agent.map(|agent| agent.id),
        &page,
    )?
    .into_page(|reminder| view(db, caller, reminder))
}

fn require_can_cancel(db: &Db, caller: &Caller, reminder: &Reminder) -> Result<()> {
    if reminder.agent == caller.id() {
        return Ok(());
    }
    access::authorize_agent_action(
        db,
        caller,
        &db.get::<Agent>(reminder.agent)?,
        api::AgentAction::Interrupt,
    )
}

fn cancel(tx: &Tx, caller: &Caller, input: ReminderName) -> Result<Done> {
    let reminder = reminders::find_visible(tx, caller.org(), caller.id(), input.reminder)?;
    let reminder =
        reminder.ok_or_else(|| resolve::not_found("reminder", &input.reminder.to_string()))?;
    require_can_cancel(tx, caller, &reminder)?;
    automation::reminders::cancel(tx, caller.initiator(), &reminder)?;
    Ok(Done {})
}

fn view(db: &Db, caller: &Caller, reminder: Reminder) -> Result<api::Reminder> {
    Ok(api::Reminder {
        id: reminder.id,
        agent: actors::name(db, reminder.agent)?,
        at: reminder.at,
        conversation: reminder.conversation,
        task: db.get::<WorkItem>(reminder.item)?.task_key,
        can_cancel: access::is_allowed(require_can_cancel(db, caller, &reminder))?,
        text: reminder.text,
    })
}
