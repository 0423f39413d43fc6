//! Handlers for notification destinations, the delivery log and the notification settings.

use belay_protocol::api::{
    self, DailyReportChange, Done, NewDestination, NotificationFilter, NotificationName,
    NotificationSettingsChanges, Page, Paging,
};
use belay_protocol::ids::DestinationId;

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::notifications::daily_reports::{self, DailyReport};
use crate::db::notifications::destinations::{self, Destination};
use crate::db::notifications::queue::{self, Notification};
use crate::db::notifications::settings::{self, NotificationSettings};
use crate::db::paging::PageRequest;
use crate::db::reads::visibility;
use crate::db::timers::{self, Timer};
use crate::integrations::senders::{self, AddressPolicy};
use crate::services::authz::caller::Caller;
use crate::services::{notifications, resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const MAX_MERGE_SECONDS: u32 = 60 * 60;
const MAX_REMIND_SECONDS: u32 = 7 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::CreateDestination>(create_destination);
    registry.query::<api::ListDestinations>(list_destinations);
    registry.command::<api::DeleteDestination>(|tx, caller, input| {
        let destination = resolve_destination(tx, caller, &input.destination)?;
        notifications::delete_destination(tx, caller.initiator(), &destination)?;
        Ok(Done {})
    });
    registry.command::<api::TestDestination>(|tx, caller, input| {
        let destination = resolve_destination(tx, caller, &input.destination)?;
        notification_view(
            tx,
            caller,
            queue::create_test(tx, caller.initiator(), &destination)?,
        )
    });
    registry.command::<api::SetDailyReport>(set_daily_report);
    registry.query::<api::ListNotifications>(list_notifications);
    registry.query::<api::GetNotification>(get_notification);
    registry.query::<api::GetNotificationSettings>(|db, caller, _| {
        Ok(settings_view(settings::get_or_default(db, caller.org())?))
    });
    registry.command::<api::UpdateNotificationSettings>(update_settings);
}

fn resolve_destination(db: &Db, caller: &Caller, name: &str) -> Result<Destination> {
    destinations::find_by_name(db, caller.org(), name)?
        .ok_or_else(|| resolve::not_found("destination", name))
}

fn create_destination(
    app: &App,
    tx: &Tx,
    caller: &Caller,
    input: NewDestination,
) -> Result<api::Destination> {
    let policy = AddressPolicy {
        allow_internal: app.config.allow_internal_destinations,
    };
    let address = senders::parse_address(&input, policy).map_err(Error::invalid_input)?;
    let person = input
        .person
        .as_ref()
        .map(|name| resolve::active_actor(tx, caller, name))
        .transpose()?;
    if let Some(actor) = &person
        && actor.is_agent()
    {
        return Err(Error::invalid_input(format!(
            "{} is an agent, and has no inbox.",
            actor.name
        )));
    }
    let mut kinds = input.kinds.clone();
    kinds.sort();
    kinds.dedup();

    let id = DestinationId::new();
    let plaintext = serde_json::to_vec(&input).map_err(Error::internal)?;
    let destination = Destination {
        id,
        org: caller.org(),
        name: validate::name("destination", &input.name)?,
        kind: input.kind,
        host: address.host().to_owned(),
        address: app.keys.encrypt(id.0.as_bytes(), &plaintext),
        person: person.map(|person| person.id),
        kinds: Json(kinds),
        creator: caller.id(),
        created_at: tx.now,
    };
    destinations::create(tx, caller.initiator(), &destination)?;
    destination_view(tx, destination)
}

fn set_daily_report(
    tx: &Tx,
    caller: &Caller,
    input: DailyReportChange,
) -> Result<api::Destination> {
    let destination = resolve_destination(tx, caller, &input.destination)?;
    let mut report = None;
    if !input.at.is_empty() {
        let time = jiff::civil::Time::strptime("%H:%M", &input.at).map_err(|_| {
            Error::invalid_input("`at` must be a time of day from 00:00 to 23:59, such as 08:00.")
        })?;
        report = Some(DailyReport {
            destination: destination.id,
            hour: time.hour(),
            minute: time.minute(),
            timezone: input.timezone.unwrap_or_else(|| "UTC".to_owned()),
            last_at: daily_reports::find(tx, destination.id)?.and_then(|report| report.last_at),
        });
    }
    daily_reports::set(tx, caller.initiator(), &destination, report.as_ref())?;
    destination_view(tx, destination)
}

fn list_destinations(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Destination>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    destinations::list(db, caller.org(), &page)?
        .into_page(|destination| destination_view(db, destination))
}

fn list_notifications(
    db: &Db,
    caller: &Caller,
    input: NotificationFilter,
) -> Result<Page<api::Notification>> {
    let destination = match &input.destination {
        Some(name) => Some(resolve_destination(db, caller, name)?.id),
        None => None,
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    let notifications = queue::list(db, caller.org(), destination, input.state, &page)?;
    notifications.into_page(|notification| notification_view(db, caller, notification))
}

fn get_notification(
    db: &Db,
    caller: &Caller,
    input: NotificationName,
) -> Result<api::Notification> {
    match queue::find(db, input.notification)? {
        Some(notification) if notification.org == caller.org() => {
            notification_view(db, caller, notification)
        }
        _ => Err(resolve::not_found(
            "notification",
            &input.notification.to_string(),
        )),
    }
}

fn update_settings(
    tx: &Tx,
    caller: &Caller,
    input: NotificationSettingsChanges,
) -> Result<api::NotificationSettings> {
    let mut settings = settings::get_or_default(tx, caller.org())?;
    let merge_seconds = input.merge_seconds.unwrap_or(settings.merge_seconds);
    let remind_seconds = input.remind_seconds.unwrap_or(settings.remind_seconds);
    settings.merge_seconds = validate_seconds("merge_seconds", merge_seconds, MAX_MERGE_SECONDS)?;
    settings.remind_seconds =
        validate_seconds("remind_seconds", remind_seconds, MAX_REMIND_SECONDS)?;
    settings::save(tx, caller.initiator(), &settings)?;
    Ok(settings_view(settings))
}

/// Zero is valid, and turns the setting off.
fn validate_seconds(field: &str, seconds: u32, max: u32) -> Result<u32> {
    if seconds == 0 {
        return Ok(0);
    }
    validate::in_range(field, seconds, max)
}

fn destination_view(db: &Db, destination: Destination) -> Result<api::Destination> {
    let next_at = timers::due_at(db, Timer::DailyReport(destination.id))?;
    let daily_report = daily_reports::find(db, destination.id)?.map(|report| api::DailyReport {
        at: format!("{:02}:{:02}", report.hour, report.minute),
        timezone: report.timezone,
        next_at,
    });
    let Destination {
        name,
        kind,
        host,
        person,
        kinds,
        created_at,
        ..
    } = destination;
    Ok(api::Destination {
        name,
        kind,
        host,
        person: actors::maybe_name(db, person)?,
        kinds: kinds.0,
        daily_report,
        created_at,
    })
}

/// The summary is that of the first item, and is left out if the caller cannot see that item's
/// conversation.
fn notification_view(
    db: &Db,
    caller: &Caller,
    notification: Notification,
) -> Result<api::Notification> {
    let items = queue::list_items(db, notification.id)?;
    let mut summary = None;
    if let Some(first) = items.first() {
        let is_visible = match first.conversation {
            Some(conversation) => visibility::can_see_conversation(db, caller.id(), conversation)?,
            None => true,
        };
        if is_visible {
            summary = Some(first.summary.clone());
        }
    }
    Ok(api::Notification {
        id: notification.id,
        destination: db.get::<Destination>(notification.destination)?.name,
        state: notification.state,
        test: notification.test,
        report_since: notification.report_since,
        items: items.len() as u32,
        summary,
        attempts: notification.attempts,
        error: notification.error,
        next_attempt_at: notification.due_at,
        created_at: notification.at,
    })
}

fn settings_view(settings: NotificationSettings) -> api::NotificationSettings {
    api::NotificationSettings {
        merge_seconds: settings.merge_seconds,
        remind_seconds: settings.remind_seconds,
    }
}
