//! Decides which destinations are notified of an inbox item, escalates items that stay
//! unanswered, and queues daily reports. `background::notification_sender` does the sending.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, InboxItemStage};
use belay_protocol::events::Event;
use belay_protocol::ids::{DestinationId, InboxItemId};

use crate::Result;
use crate::db::events::StoredEvent;
use crate::db::identity::actors::Actor;
use crate::db::inbox::{self, InboxItem};
use crate::db::notifications::destinations::{self, Destination};
use crate::db::notifications::queue::{self, NotifiedItem};
use crate::db::notifications::{daily_reports, settings};
use crate::db::reads;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

const FIRST_REPORT_PERIOD: Duration = Duration::from_hours(24);

/// The outbox consumer that turns inbox events into queued notifications.
pub fn handle(tx: &Tx, event: &StoredEvent) -> Result<()> {
    match event.data.0 {
        Event::InboxItemOpened { item, .. } | Event::InboxItemEscalated { item, .. } => {
            let Some(item) = inbox::find(tx, item)? else {
                return Ok(());
            };
            queue_notifications(tx, &item)?;
            schedule_escalation(tx, &item)
        }
        Event::InboxItemClosed { item, .. } => timers::clear(tx, Timer::Escalate(item)),
        _ => Ok(()),
    }
}

fn queue_notifications(tx: &Tx, item: &InboxItem) -> Result<()> {
    for destination in destinations::list_for_org(tx, item.org)? {
        if !should_notify(tx, &destination, item)? {
            continue;
        }
        let notified = NotifiedItem {
            notification: queue::find_or_create_batch(tx, Initiator::System, &destination)?,
            item: item.id,
            stage: item.stage,
            kind: item.kind,
            conversation: item.conversation,
            summary: item.summary.clone(),
        };
        queue::upsert_item(tx, &notified)?;
    }
    Ok(())
}

fn should_notify(db: &Db, destination: &Destination, item: &InboxItem) -> Result<bool> {
    let kinds = &destination.kinds.0;
    let is_wanted_kind = kinds.is_empty() || kinds.contains(&item.kind);
    let is_about_destination = item.subject == destination.id.0.into_bytes();
    if is_about_destination || !is_wanted_kind {
        return Ok(false);
    }
    match destination.person {
        Some(person) => reads::inbox::is_visible(db, person, item.id),
        None => Ok(item.kind != InboxItemKind::Mention),
    }
}

fn schedule_escalation(tx: &Tx, item: &InboxItem) -> Result<()> {
    let is_informational = matches!(
        item.kind,
        InboxItemKind::Mention | InboxItemKind::BudgetWarning | InboxItemKind::Paused
    );
    let delay = Duration::from_secs(
        settings::get_or_default(tx, item.org)?
            .remind_seconds
            .into(),
    );
    if is_informational || delay.is_zero() || item.stage == InboxItemStage::Escalated {
        return Ok(());
    }
    timers::set(tx, Timer::Escalate(item.id), tx.now + delay)
}

/// Moves an item that is still open to its next stage, unless reminders were turned off meanwhile.
pub fn remind(tx: &Tx, item: InboxItemId) -> Result<()> {
    if let Some(item) = inbox::find(tx, item)?
        && settings::get_or_default(tx, item.org)?.remind_seconds > 0
    {
        inbox::advance_stage(tx, Initiator::System, &item)?;
    }
    Ok(())
}

/// Queues a destination's report, which starts where its last one ended. While that one is still
/// undelivered, no other is queued, and a later report covers the days in between.
pub fn queue_daily_report(tx: &Tx, destination: DestinationId) -> Result<()> {
    let Some(report) = daily_reports::find(tx, destination)? else {
        return Ok(());
    };
    if !queue::has_pending_report(tx, destination)? {
        let since = match report.last_at {
            // It lies ahead if the clock was set back.
            Some(last_at) if last_at < tx.now => last_at,
            _ => tx.now - FIRST_REPORT_PERIOD,
        };
        queue::create_report(tx, &tx.get(destination)?, since)?;
        daily_reports::record_queued(tx, destination)?;
    }
    daily_reports::schedule_next(tx, &report)
}

pub fn delete_destination(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    inbox::upsert_or_close(
        tx,
        initiator,
        InboxItemKind::FailedDestination,
        destination.id.0,
        None,
    )?;
    destinations::delete(tx, initiator, destination)
}

/// Deletes the personal destinations of a person who leaves the organization.
pub fn delete_personal_destinations(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    for destination in destinations::list_for_org(tx, person.org)? {
        if destination.person == Some(person.id) {
            delete_destination(tx, initiator, &destination)?;
        }
    }
    Ok(())
}
