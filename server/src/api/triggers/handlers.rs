//! Creating, reading, updating and deleting triggers. `webhook` receives their requests.

use belay_protocol::api::{
    self, AutomationAction, Done, NewTask, NewTrigger, Page, Paging, TriggerChanges, TriggerKind,
    TriggerName,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ProjectId, TriggerId};
use belay_protocol::limits::MAX_NAME_CHARS;

use crate::api::core::registry::Registry;
use crate::api::tasks::handlers as task_handlers;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::schedules::executions;
use crate::db::triggers::{self, Trigger};
use crate::keys::random_token;
use crate::services::authz::caller::Caller;
use crate::services::automation::{self, Automation, payload_templates};
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const SECRET_PREFIX: &str = "belay_hook_";
const SECRET_CHARS: std::ops::RangeInclusive<usize> = 16..=256;
const MAX_EVENTS: usize = 50;

pub fn register(registry: &mut Registry) {
    registry.command_with_app::<api::CreateTrigger>(create);
    registry.query::<api::ListTriggers>(list);
    registry.query::<api::GetTrigger>(|db, caller, input| {
        view(db, caller, get_visible(db, caller, &input.trigger)?, None)
    });
    registry.command_with_app::<api::UpdateTrigger>(update);
    registry.command::<api::DeleteTrigger>(delete);
    registry.query::<api::ListTriggerExecutions>(|db, caller, input| {
        let trigger = get_visible(db, caller, &input.trigger)?;
        let page = PageRequest::new(input.limit, input.cursor)?;
        executions::list(db, trigger.id.0, &page)?.into_page(|execution| Ok(execution.into()))
    });
}

fn get_visible(db: &Db, caller: &Caller, name: &str) -> Result<Trigger> {
    triggers::find_visible(db, caller.org(), caller.id(), name)?
        .ok_or_else(|| resolve::not_found("trigger", name))
}

fn validate_or_generate_secret(requested: Option<String>) -> Result<String> {
    match requested.filter(|secret| !secret.is_empty()) {
        None => Ok(random_token(SECRET_PREFIX)),
        Some(secret)
            if SECRET_CHARS.contains(&secret.len())
                && secret.bytes().all(|byte| byte.is_ascii_graphic()) =>
        {
            Ok(secret)
        }
        Some(_) => Err(Error::invalid_input(format!(
            "`secret` must be {} to {} ASCII characters, with no spaces.",
            SECRET_CHARS.start(),
            SECRET_CHARS.end()
        ))),
    }
}

fn validate_events(kind: TriggerKind, events: &[String]) -> Result<Vec<String>> {
    if kind != TriggerKind::Github && !events.is_empty() {
        return Err(Error::invalid_input(
            "`events` is only for a trigger of the kind `github`.",
        ));
    }
    validate::count("events", events, MAX_EVENTS)?;
    events
        .iter()
        .map(|event| {
            validate::required_text("event", validate::line("event", event, MAX_NAME_CHARS)?)
        })
        .collect()
}

/// Refuses a template that would fail if a request came now. Returns the project of its tasks.
fn validate_template(tx: &Tx, caller: &Caller, template: &NewTask) -> Result<ProjectId> {
    automation::validate_task_template(template)?;
    if template
        .description
        .as_ref()
        .is_some_and(|text| text.len() > payload_templates::MAX_TEMPLATE_BYTES)
    {
        let limit = payload_templates::MAX_TEMPLATE_BYTES / 1024;
        return Err(Error::new(
            Code::LimitExceeded,
            format!("A trigger's `description` is over the limit of {limit} KiB."),
        ));
    }
    Ok(tx
        .dry_run(|| task_handlers::insert(tx, caller, template.clone()))?
        .project)
}

fn create(app: &App, tx: &Tx, caller: &Caller, input: NewTrigger) -> Result<api::Trigger> {
    let id = TriggerId::new();
    let kind = input.kind.unwrap_or(TriggerKind::Secret);
    let secret = validate_or_generate_secret(input.secret)?;
    let trigger = Trigger {
        id,
        org: caller.org(),
        name: validate::name("trigger", &input.name)?,
        owner: caller.id(),
        project: validate_template(tx, caller, &input.task)?,
        kind,
        encrypted_secret: app.keys.encrypt(id.0.as_bytes(), secret.as_bytes()),
        events: Json(validate_events(kind, &input.events)?),
        trusted: input.trusted.unwrap_or(false),
        paused: false,
        created_at: tx.now,
        task: Json(input.task),
    };
    if trigger.trusted {
        Automation::from(&trigger).authorize(tx, caller, AutomationAction::Trust)?;
    }
    triggers::save(tx, caller.initiator(), &trigger)?;
    view(tx, caller, trigger, Some(secret))
}

fn update(app: &App, tx: &Tx, caller: &Caller, input: TriggerChanges) -> Result<api::Trigger> {
    let mut trigger = get_visible(tx, caller, &input.trigger)?;
    let automation = Automation::from(&trigger);
    let is_edit = input.task.is_some() || input.events.is_some() || input.secret.is_some();
    automation.authorize(
        tx,
        caller,
        if is_edit {
            AutomationAction::Edit
        } else {
            AutomationAction::Pause
        },
    )?;
    if input.trusted == Some(true) {
        automation.authorize(tx, caller, AutomationAction::Trust)?;
    }
    // An admin trusted the trigger as it was then, so an edit by a non-admin revokes the trust.
    trigger.trusted = input
        .trusted
        .unwrap_or(trigger.trusted && (!is_edit || caller.actor.is_admin()));
    trigger.paused = input.paused.unwrap_or(trigger.paused);
    if let Some(task) = input.task {
        trigger.project = validate_template(tx, caller, &task)?;
        trigger.task.0 = task;
    }
    if let Some(requested) = input.events {
        trigger.events.0 = validate_events(trigger.kind, &requested)?;
    }
    let secret = input
        .secret
        .map(|requested| validate_or_generate_secret(Some(requested)))
        .transpose()?;
    if let Some(secret) = &secret {
        trigger.encrypted_secret = app.keys.encrypt(trigger.id.0.as_bytes(), secret.as_bytes());
    }
    automation.clear_failure(tx, caller.initiator())?;
    triggers::save(tx, caller.initiator(), &trigger)?;
    view(tx, caller, trigger, secret)
}

fn delete(tx: &Tx, caller: &Caller, input: TriggerName) -> Result<Done> {
    let trigger = get_visible(tx, caller, &input.trigger)?;
    let automation = Automation::from(&trigger);
    automation.authorize(tx, caller, AutomationAction::Delete)?;
    automation.clear_failure(tx, caller.initiator())?;
    triggers::delete(tx, caller.initiator(), &trigger)?;
    Ok(Done {})
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Trigger>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    triggers::list_visible(db, caller.org(), caller.id(), &page)?
        .into_page(|trigger| view(db, caller, trigger, None))
}

fn view(
    db: &Db,
    caller: &Caller,
    trigger: Trigger,
    secret: Option<String>,
) -> Result<api::Trigger> {
    Ok(api::Trigger {
        actions: Automation::from(&trigger).allowed_actions(db, caller, AutomationAction::Run)?,
        name: trigger.name,
        owner: actors::name(db, trigger.owner)?,
        kind: trigger.kind,
        path: format!("{}/hooks/{}", api::PREFIX, trigger.id),
        secret,
        task: trigger.task.0,
        events: trigger.events.0,
        trusted: trigger.trusted,
        paused: trigger.paused,
        last: executions::find_latest(db, trigger.id.0)?.map(Into::into),
        created_at: trigger.created_at,
    })
}
