//! Destinations, the delivery log, and the settings of notifications.

use belay_protocol::api::{
    self, Done, NewDestination, NotificationFilter, NotificationName, NotificationSettings,
    NotificationSettingsChanges, Order, Page, Paging,
};
use belay_protocol::ids::DestinationId;

use crate::api::core::registry::Registry;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::notifications::destinations::{self, Destination};
use crate::db::notifications::queue::{self, Notification};
use crate::db::notifications::settings::{self, Settings};
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::integrations::senders::address;
use crate::services::authz::caller::Caller;
use crate::services::{notifications, resolve, validate};
use crate::store::{Db, Filter, Json, Tx};
use crate::{Error, Result};

const LONGEST_MERGE_SECONDS: u32 = 60 * 60;
const LONGEST_REMIND_SECONDS: u32 = 7 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::CreateDestination>(create);
    registry.query::<api::ListDestinations>(list);
    registry.command::<api::DeleteDestination>(|tx, caller, input| {
        notifications::remove(tx, caller.initiator(), &named(tx, caller, &input.destination)?).map(|()| Done {})
    });
    registry.command::<api::TestDestination>(|tx, caller, input| {
        entry(tx, caller, queue::open(tx, caller.initiator(), &named(tx, caller, &input.destination)?, true, tx.now)?)
    });
    registry.query::<api::ListNotifications>(log);
    registry.query::<api::GetNotification>(get);
    registry.query::<api::GetNotificationSettings>(|db, caller, _| settings::of(db, caller.org()).map(settings_view));
    registry.command::<api::UpdateNotificationSettings>(update_settings);
}

fn named(db: &Db, caller: &Caller, name: &str) -> Result<Destination> {
    destinations::by_name(db, caller.org(), name)?.ok_or_else(|| resolve::missing("destination", name))
}

fn create(app: &App, tx: &Tx, caller: &Caller, new: NewDestination) -> Result<api::Destination> {
    let address = address(&new, app.config.allow_internal_destinations).map_err(|why| Error::invalid_input(why))?;
    let person = new.person.as_ref().map(|name| resolve::active_actor(tx, caller, name)).transpose()?;
    if let Some(agent) = person.as_ref().filter(|actor| actor.is_agent()) {
        return Err(Error::invalid_input(format!("{} is an agent, and has no inbox.", agent.name)));
    }
    let mut kinds = new.kinds.clone();
    kinds.sort();
    kinds.dedup();
    let id = DestinationId::random();
    let destination = Destination {
        id,
        org: caller.org(),
        name: validate::name("destination", &new.name)?,
        kind: new.kind,
        host: address.host().to_owned(),
        address: app.keys.seal(id.0.as_bytes(), &serde_json::to_vec(&new).expect("an input is plain data")),
        person: person.map(|person| person.id),
        kinds: Json(kinds),
        creator: caller.id(),
        created_at: tx.now,
    };
    destinations::create(tx, caller.initiator(), &destination)?;
    view(tx, destination)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Destination>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1");
    let by_name = Sort::by("name", Order::Asc, |destination: &Destination| destination.name.clone());
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, by_name)?
        .into_page(|destination| view(db, destination))
}

fn view(db: &Db, destination: Destination) -> Result<api::Destination> {
    let Destination { name, kind, host, person, kinds, created_at, .. } = destination;
    Ok(api::Destination { name, kind, host, person: actors::maybe_name(db, person)?, kinds: kinds.0, created_at })
}

fn log(db: &Db, caller: &Caller, input: NotificationFilter) -> Result<Page<api::Notification>> {
    let destination = input.destination.map(|name| named(db, caller, &name)).transpose()?;
    let filter = Filter::with_first(caller.org())
        .and("org = ?1")
        .and_if("destination = ?v", destination.map(|destination| destination.id))
        .and_if("state = ?v", input.state);
    let newest_first = Sort::by("id", Order::Desc, |notification: &Notification| notification.id);
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, newest_first)?.into_page(|it| entry(db, caller, it))
}

fn get(db: &Db, caller: &Caller, input: NotificationName) -> Result<api::Notification> {
    let found = queue::find(db, input.notification)?.filter(|notification| notification.org == caller.org());
    entry(db, caller, found.ok_or_else(|| resolve::missing("notification", &input.notification.to_string()))?)
}

fn entry(db: &Db, caller: &Caller, notification: Notification) -> Result<api::Notification> {
    let entries = queue::entries(db, notification.id)?;
    let first = entries.first();
    let place = first.and_then(|first| first.conversation);
    let seen =
        place.map_or(Ok(true), |conversation| visibility::can_see_conversation(db, caller.id(), conversation))?;
    Ok(api::Notification {
        id: notification.id,
        destination: db.get::<Destination>(notification.destination)?.name,
        state: notification.state,
        test: notification.test,
        items: entries.len() as u32,
        summary: first.filter(|_| seen).map(|first| first.summary.clone()),
        attempts: notification.attempts,
        error: notification.error,
        next_attempt_at: notification.due_at,
        created_at: notification.at,
    })
}

fn update_settings(tx: &Tx, caller: &Caller, input: NotificationSettingsChanges) -> Result<NotificationSettings> {
    let at_most = |field: &str, value: u32, most: u32| match value {
        0 => Ok(0),
        _ => validate::within(field, value, most),
    };
    let before = settings::of(tx, caller.org())?;
    let (merge, remind) = (input.merge_seconds, input.remind_seconds);
    let settings = Settings {
        merge_seconds: at_most("merge_seconds", merge.unwrap_or(before.merge_seconds), LONGEST_MERGE_SECONDS)?,
        remind_seconds: at_most("remind_seconds", remind.unwrap_or(before.remind_seconds), LONGEST_REMIND_SECONDS)?,
        ..before
    };
    settings::save(tx, caller.initiator(), &settings)?;
    Ok(settings_view(settings))
}

fn settings_view(settings: Settings) -> NotificationSettings {
    NotificationSettings { merge_seconds: settings.merge_seconds, remind_seconds: settings.remind_seconds }
}
