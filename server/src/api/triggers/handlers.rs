//! Managing triggers. `hooks` takes their requests.

use belay_protocol::api::{
    self, AutomationAction, Done, NewTask, NewTrigger, Order, Page, Paging, TriggerChanges, TriggerKind, TriggerName,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ProjectId, TriggerId};
use belay_protocol::limits::NAME_CHARS;

use crate::api::core::registry::Registry;
use crate::api::schedules::handlers::{actions, list_firings};
use crate::api::tasks::handlers as task_handlers;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::schedules::executions;
use crate::db::triggers::{self, Trigger};
use crate::keys::random_token;
use crate::services::authz::caller::Caller;
use crate::services::automation::{self, Automation, payload_templates};
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Json, Tx};
use crate::{Error, Result};

const SECRET_PREFIX: &str = "belay_hook_";
const SECRET_CHARS: std::ops::RangeInclusive<usize> = 16..=256;
const MOST_EVENTS: usize = 50;

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::CreateTrigger>(create);
    registry.query::<api::ListTriggers>(list);
    registry.query::<api::GetTrigger>(|db, caller, input| view(db, caller, find(db, caller, &input.trigger)?, None));
    registry.command_with_app::<api::UpdateTrigger>(update);
    registry.command::<api::DeleteTrigger>(delete);
    registry.query::<api::ListTriggerFirings>(|db, caller, input| {
        list_firings(db, find(db, caller, &input.trigger)?.id.0, PageRequest::new(input.limit, input.cursor)?)
    });
}

fn visible(caller: &Caller) -> Filter {
    let filter = Filter::with_first(caller.id()).and_with("org = ?v", caller.org());
    filter.and(&format!("owner = ?1 OR {}", visibility::project_visible("triggers.project")))
}

fn find(db: &Db, caller: &Caller, name: &str) -> Result<Trigger> {
    let filter = visible(caller).and_with("name = ?v", name.to_owned());
    db.find(filter.clause(), &filter.params())?.ok_or_else(|| resolve::missing("trigger", name))
}

fn secret(wanted: Option<String>) -> Result<String> {
    match wanted.filter(|secret| !secret.is_empty()) {
        None => Ok(random_token(SECRET_PREFIX)),
        Some(secret) if SECRET_CHARS.contains(&secret.len()) && secret.bytes().all(|it| it.is_ascii_graphic()) => {
            Ok(secret)
        }
        Some(_) => Err(Error::invalid_input(format!(
            "`secret` must be {} to {} ASCII characters, with no spaces.",
            SECRET_CHARS.start(),
            SECRET_CHARS.end()
        ))),
    }
}

fn events(kind: TriggerKind, events: &[String]) -> Result<Vec<String>> {
    if kind != TriggerKind::Github && !events.is_empty() {
        return Err(Error::invalid_input("`events` is only for a trigger of the kind `github`."));
    }
    validate::count("events", events, MOST_EVENTS)?;
    events.iter().map(|event| validate::filled("event", validate::line("event", event, NAME_CHARS)?)).collect()
}

/// Refuses a template that would fail if a request came now. Returns the project of its tasks.
fn rehearse(tx: &Tx, caller: &Caller, template: &NewTask) -> Result<ProjectId> {
    automation::must_be_a_template(template)?;
    if template.description.as_ref().is_some_and(|text| text.len() > payload_templates::TEMPLATE_BYTES) {
        let limit = payload_templates::TEMPLATE_BYTES / 1024;
        return Err(Error::new(
            Code::LimitExceeded,
            format!("A trigger's `description` is over the limit of {limit} KiB."),
        ));
    }
    Ok(tx.dry_run(|| task_handlers::insert(tx, caller, template.clone()))?.project)
}

fn create(app: &App, tx: &Tx, caller: &Caller, input: NewTrigger) -> Result<api::Trigger> {
    let (id, kind, secret) = (TriggerId::random(), input.kind.unwrap_or(TriggerKind::Secret), secret(input.secret)?);
    let trigger = Trigger {
        id,
        org: caller.org(),
        name: validate::name("trigger", &input.name)?,
        owner: caller.id(),
        project: rehearse(tx, caller, &input.task)?,
        kind,
        sealed: app.keys.seal(id.0.as_bytes(), secret.as_bytes()),
        events: Json(events(kind, &input.events)?),
        trusted: input.trusted.unwrap_or(false),
        paused: false,
        created_at: tx.now,
        task: Json(input.task),
    };
    if trigger.trusted {
        Automation::from(&trigger).may(tx, caller, AutomationAction::Trust)?;
    }
    triggers::save(tx, caller.initiator(), &trigger)?;
    view(tx, caller, trigger, Some(secret))
}

fn update(app: &App, tx: &Tx, caller: &Caller, input: TriggerChanges) -> Result<api::Trigger> {
    let mut trigger = find(tx, caller, &input.trigger)?;
    let automation = Automation::from(&trigger);
    let edits = input.task.is_some() || input.events.is_some() || input.secret.is_some();
    automation.may(tx, caller, if edits { AutomationAction::Edit } else { AutomationAction::Pause })?;
    if input.trusted == Some(true) {
        automation.may(tx, caller, AutomationAction::Trust)?;
    }
    // An admin trusted it as it was.
    trigger.trusted = input.trusted.unwrap_or(trigger.trusted && (!edits || caller.actor.is_admin()));
    trigger.paused = input.paused.unwrap_or(trigger.paused);
    if let Some(task) = input.task {
        (trigger.project, trigger.task.0) = (rehearse(tx, caller, &task)?, task);
    }
    if let Some(wanted) = input.events {
        trigger.events.0 = events(trigger.kind, &wanted)?;
    }
    let secret = input.secret.map(|wanted| secret(Some(wanted))).transpose()?;
    if let Some(secret) = &secret {
        trigger.sealed = app.keys.seal(trigger.id.0.as_bytes(), secret.as_bytes());
    }
    automation.clear_failure(tx, caller.initiator())?;
    triggers::save(tx, caller.initiator(), &trigger)?;
    view(tx, caller, trigger, secret)
}

fn delete(tx: &Tx, caller: &Caller, input: TriggerName) -> Result<Done> {
    let trigger = find(tx, caller, &input.trigger)?;
    let automation = Automation::from(&trigger);
    automation.may(tx, caller, AutomationAction::Delete)?;
    automation.clear_failure(tx, caller.initiator())?;
    triggers::delete(tx, caller.initiator(), &trigger).map(|()| Done {})
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Trigger>> {
    let by_name = Sort::by("name", Order::Asc, |trigger: &Trigger| trigger.name.clone());
    PageRequest::new(input.limit, input.cursor)?
        .list(db, visible(caller), by_name)?
        .into_page(|it| view(db, caller, it, None))
}

fn view(db: &Db, caller: &Caller, trigger: Trigger, secret: Option<String>) -> Result<api::Trigger> {
    Ok(api::Trigger {
        actions: actions(db, caller, &Automation::from(&trigger), AutomationAction::Run)?,
        name: trigger.name,
        owner: actors::name(db, trigger.owner)?,
        kind: trigger.kind,
        path: format!("{}/hooks/{}", api::PREFIX, trigger.id),
        secret,
        task: trigger.task.0,
        events: trigger.events.0,
        trusted: trigger.trusted,
        paused: trigger.paused,
        last: executions::last(db, trigger.id.0)?.map(Into::into),
        created_at: trigger.created_at,
    })
}
