//! Receives webhook requests. It authenticates the sender, and creates at most one task for each
//! delivery id.

use std::time::Duration;

use belay_protocol::api::{TriggerKind, WebhookName, WebhookReply};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::TriggerId;
use belay_protocol::limits::{MAX_JSON_REQUEST_BYTES, MAX_SMALL_REQUEST_BYTES};
use futures_util::StreamExt;
use ring::hmac;
use serde_json::Value;

use crate::api::core::request::{Body, Reply, Request, reply};
use crate::api::tasks::handlers as task_handlers;
use crate::app::App;
use crate::app::body_limiter::BodyPermit;
use crate::db::schedules::executions::{self, Execution, ExecutionOutcome};
use crate::db::triggers::{self, Trigger};
use crate::domain_events::Initiator;
use crate::services::automation::{Automation, payload_templates};
use crate::services::{resolve, validate};
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const MAX_HEADER_CHARS: usize = 255;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The values of the headers that GitHub sends with a webhook.
pub struct GithubHeaders {
    pub signature: Option<String>,
    pub delivery: Option<String>,
    pub event: Option<String>,
}

fn get_trigger(db: &Db, id: TriggerId) -> Result<Trigger> {
    triggers::find(db, id)?.ok_or_else(|| resolve::not_found("trigger", &id.to_string()))
}

/// Authenticates the request before it uses the database writer.
pub async fn fire_trigger(
    app: &App,
    request: Request,
    github: GithubHeaders,
    body: Body,
) -> Result<Reply> {
    let id = request.parse::<WebhookName>()?.hook;
    let trigger = app.store.read(move |db| get_trigger(db, id)).await?;
    let body = tokio::time::timeout(BODY_TIMEOUT, read_body(app, id, body)).await;
    let timed_out = |_| {
        Error::invalid_input(format!(
            "The body did not arrive within {} seconds.",
            BODY_TIMEOUT.as_secs()
        ))
    };
    let (body, _permit) = body.map_err(timed_out)??;
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &app.keys
            .decrypt(id.0.as_bytes(), &trigger.encrypted_secret)?,
    );
    authenticate(
        trigger.kind,
        &key,
        request.token.as_deref(),
        github.signature.as_deref(),
        &body,
    )?;

    let validate_header = |field, text: Option<String>| {
        text.map(|text| validate::line(field, &text, MAX_HEADER_CHARS))
            .transpose()
    };
    let delivery = validate_header("delivery id", github.delivery.or(request.idempotency_key))?
        .filter(|id| !id.is_empty());
    if delivery.is_none() && trigger.kind == TriggerKind::Github {
        return Err(Error::invalid_input(
            "The request has no `X-GitHub-Delivery` header.",
        ));
    }
    let event = validate_header("X-GitHub-Event", github.event)?;
    let payload = payload_templates::parse(&body);
    let process = move |tx: &Tx| {
        process_delivery(
            tx,
            &get_trigger(tx, id)?,
            delivery.as_deref(),
            event.as_deref(),
            &payload,
        )
    };
    reply(&app.store.write(WritePriority::Command, process).await??)
}

async fn read_body(
    app: &App,
    trigger: TriggerId,
    mut body: Body,
) -> Result<(Vec<u8>, Option<BodyPermit>)> {
    let mut bytes = Vec::new();
    let mut permit = None;
    while let Some(chunk) = body.bytes.next().await {
        bytes.extend_from_slice(&chunk?);
        if bytes.len() > MAX_JSON_REQUEST_BYTES {
            return Err(Error::new(
                Code::LimitExceeded,
                "The payload is over the limit of 1 MiB.",
            ));
        }
        if bytes.len() > MAX_SMALL_REQUEST_BYTES && permit.is_none() {
            permit = Some(app.body_limiter.acquire(trigger.0).await);
        }
    }
    Ok((bytes, permit))
}

/// Both kinds of trigger are checked by comparing two MACs, which takes constant time.
fn authenticate(
    kind: TriggerKind,
    key: &hmac::Key,
    bearer: Option<&str>,
    signature: Option<&str>,
    body: &[u8],
) -> Result<()> {
    let (tag, hint) = match kind {
        TriggerKind::Secret => (
            bearer.map(|secret| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body)
                    .as_ref()
                    .to_vec()
            }),
            "Send the trigger's secret as `Authorization: Bearer <secret>`.",
        ),
        TriggerKind::Github => (
            signature.and_then(|signature| hex::decode(signature.strip_prefix("sha256=")?).ok()),
            "`X-Hub-Signature-256` must be the payload's signature under the trigger's secret.",
        ),
    };
    match tag {
        Some(tag) if hmac::verify(key, body, &tag).is_ok() => Ok(()),
        _ => Err(Error::new(Code::Unauthenticated, hint)),
    }
}

/// The inner error is the reply to the sender. It does not roll back the transaction, so the failed
/// execution is still recorded.
fn process_delivery(
    tx: &Tx,
    trigger: &Trigger,
    delivery: Option<&str>,
    event: Option<&str>,
    payload: &Value,
) -> Result<Result<WebhookReply, Error>> {
    if let Some(delivery) = delivery
        && let Some(earlier) = executions::find_done_by_delivery(tx, trigger.id.0, delivery)?
    {
        return Ok(Ok(WebhookReply {
            repeated: true,
            ..to_ack(earlier)
        }));
    }
    let automation = Automation::from(trigger);
    let outcome = match skip_reason(trigger, event, payload) {
        Some(reason) => ExecutionOutcome::Skipped(reason),
        None => match create_task(tx, trigger, event, payload) {
            Ok(key) => ExecutionOutcome::Done {
                tasks: vec![key],
                note: None,
            },
            Err(error) => automation.outcome_for_error(error)?,
        },
    };
    let failed = matches!(outcome, ExecutionOutcome::Failed(_));
    let execution = automation.record(tx, Initiator::System, delivery, outcome)?;
    trigger.publish(
        tx,
        Initiator::System,
        Event::TriggerFired {
            trigger: trigger.name.clone(),
            outcome: execution.outcome,
        },
    );
    if failed {
        // The cause may name people and projects, which the sender must not learn.
        return Ok(Err(Error::conflict(
            "The trigger could not create its task. Its owner has been notified of the reason.",
        )));
    }
    Ok(Ok(to_ack(execution)))
}

/// Returns the key of the new task.
fn create_task(tx: &Tx, trigger: &Trigger, event: Option<&str>, payload: &Value) -> Result<String> {
    Automation::from(trigger).run_as_owner(tx, |owner| {
        let new_task =
            payload_templates::render_task(&trigger.task.0, &trigger.name, event, payload);
        let task = task_handlers::insert(tx, owner, new_task)?;
        if !trigger.trusted {
            triggers::mark_untrusted(tx, task.id.0, &trigger.name)?;
        }
        Ok(task.key())
    })
}

fn skip_reason(trigger: &Trigger, event: Option<&str>, payload: &Value) -> Option<String> {
    if trigger.paused {
        return Some("The trigger is paused.".to_owned());
    }
    let event = event.unwrap_or_default();
    if trigger.kind == TriggerKind::Github && event == "ping" {
        return Some("GitHub tested the webhook.".to_owned());
    }
    let event_with_action = match payload["action"].as_str() {
        Some(action) => format!("{event}.{action:.64}"),
        None => event.to_owned(),
    };
    let is_subscribed = trigger.events.0.is_empty()
        || trigger
            .events
            .0
            .iter()
            .any(|name| name == event || *name == event_with_action);
    (!is_subscribed)
        .then(|| format!("The trigger does not accept the event `{event_with_action}`."))
}

fn to_ack(execution: Execution) -> WebhookReply {
    WebhookReply {
        outcome: execution.outcome,
        task: execution.tasks.0.into_iter().next(),
        repeated: false,
        detail: execution.detail,
    }
}
