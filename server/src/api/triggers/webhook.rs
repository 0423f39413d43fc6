//! A request to a trigger: who may send one, and the one task that each delivery makes.

use std::time::Duration;

use belay_protocol::api::{HookName, HookReceipt, TriggerKind};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::TriggerId;
use belay_protocol::limits::{JSON_REQUEST_BYTES, SMALL_REQUEST_BYTES};
use futures_util::StreamExt;
use ring::hmac;
use serde_json::Value;

use crate::api::core::request::{Body, Reply, Request, reply};
use crate::api::tasks::handlers as task_handlers;
use crate::app::App;
use crate::app::body_limiter::Room;
use crate::db::schedules::executions::{self, Firing, Outcome};
use crate::db::triggers::{self, Trigger};
use crate::domain_events::Initiator;
use crate::services::automation::{Automation, payload_templates};
use crate::services::{resolve, validate};
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const DELIVERY_CHARS: usize = 255;
const PATIENCE: Duration = Duration::from_secs(60);

/// What GitHub's headers say of a request.
pub struct GithubHeaders {
    pub signature: Option<String>,
    pub delivery: Option<String>,
    pub event: Option<String>,
}

fn find(db: &Db, id: TriggerId) -> Result<Trigger> {
    db.find("WHERE id = ?", &[&id])?.ok_or_else(|| resolve::missing("trigger", &id.to_string()))
}

/// A request that proves nothing never reaches the writer.
pub async fn fire_trigger(app: &App, request: Request, github: GithubHeaders, body: Body) -> Result<Reply> {
    let id = request.parse::<HookName>()?.hook;
    let trigger = app.store.read(move |db| find(db, id)).await?;
    let body = tokio::time::timeout(PATIENCE, read(app, id, body)).await;
    let late = |_| Error::invalid_input(format!("The body did not arrive within {} seconds.", PATIENCE.as_secs()));
    let (body, _room) = body.map_err(late)??;
    let key = hmac::Key::new(hmac::HMAC_SHA256, &app.keys.open(id.0.as_bytes(), &trigger.sealed)?);
    authenticate(trigger.kind, &key, request.token.as_deref(), github.signature.as_deref(), &body)?;

    let line = |field, text: Option<String>| text.map(|text| validate::line(field, &text, DELIVERY_CHARS)).transpose();
    let delivery = line("delivery id", github.delivery.or(request.idempotency_key))?.filter(|id| !id.is_empty());
    if delivery.is_none() && trigger.kind == TriggerKind::Github {
        return Err(Error::invalid_input("The request has no `X-GitHub-Delivery` header."));
    }
    let (event, payload) = (line("X-GitHub-Event", github.event)?, payload_templates::parse(&body));
    let take = move |tx: &Tx| take(tx, &find(tx, id)?, delivery.as_deref(), event.as_deref(), &payload);
    reply(&app.store.write(WritePriority::Command, take).await??)
}

async fn read(app: &App, trigger: TriggerId, mut body: Body) -> Result<(Vec<u8>, Option<Room>)> {
    let (mut bytes, mut room) = (Vec::new(), None);
    while let Some(piece) = body.bytes.next().await {
        bytes.extend_from_slice(&piece?);
        if bytes.len() > JSON_REQUEST_BYTES {
            return Err(Error::new(Code::LimitExceeded, "The payload is over the limit of 1 MiB."));
        }
        if bytes.len() > SMALL_REQUEST_BYTES && room.is_none() {
            room = Some(app.rooms.enter(trigger.0).await);
        }
    }
    Ok((bytes, room))
}

/// Both ways end in a comparison of two MACs, which takes the same time wherever they differ.
fn authenticate(
    kind: TriggerKind,
    key: &hmac::Key,
    bearer: Option<&str>,
    signature: Option<&str>,
    body: &[u8],
) -> Result<()> {
    let (tag, how) = match kind {
        TriggerKind::Secret => (
            bearer.map(|secret| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body).as_ref().to_vec()
            }),
            "Send the trigger's secret as `Authorization: Bearer <secret>`.",
        ),
        TriggerKind::Github => (
            signature.and_then(|signature| hex::decode(signature.strip_prefix("sha256=")?).ok()),
            "`X-Hub-Signature-256` must be the payload's signature under the trigger's secret.",
        ),
    };
    tag.and_then(|tag| hmac::verify(key, body, &tag).ok()).ok_or_else(|| Error::new(Code::Unauthenticated, how))
}

/// The inner error is for the sender, and is returned once its record has been stored.
fn take(
    tx: &Tx,
    trigger: &Trigger,
    delivery: Option<&str>,
    event: Option<&str>,
    payload: &Value,
) -> Result<Result<HookReceipt, Error>> {
    if let Some(earlier) = delivery.map(|id| executions::of_delivery(tx, trigger.id.0, id)).transpose()?.flatten() {
        return Ok(Ok(receipt(earlier, true)));
    }
    let automation = Automation::from(trigger);
    let make = || {
        automation.act(tx, |owner| {
            let task = task_handlers::insert(
                tx,
                owner,
                payload_templates::task(&trigger.task.0, &trigger.name, event, payload),
            )?;
            if !trigger.trusted {
                triggers::mark(tx, task.id.0, &trigger.name)?;
            }
            Ok(Outcome::Done { tasks: vec![task.key()], remark: None })
        })
    };
    let (outcome, failed) =
        match passed_over(trigger, event, payload).map_or_else(make, |why| Ok(Outcome::Skipped(why))) {
            Ok(outcome) => (outcome, false),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => (Outcome::Failed(error.to_string()), true),
        };
    let firing = automation.record(tx, Initiator::System, delivery, outcome)?;
    trigger.publish(
        tx,
        Initiator::System,
        Event::TriggerFired { trigger: trigger.name.clone(), outcome: firing.outcome },
    );
    // The cause may name people and projects, which are not the sender's business.
    let refusal = || Error::conflict("The trigger could not make its task, and its owner has been told why.");
    Ok(if failed { Err(refusal()) } else { Ok(receipt(firing, false)) })
}

fn passed_over(trigger: &Trigger, event: Option<&str>, payload: &Value) -> Option<String> {
    if trigger.paused {
        return Some("The trigger is paused.".to_owned());
    }
    let event = event.unwrap_or_default();
    if trigger.kind == TriggerKind::Github && event == "ping" {
        return Some("GitHub tested the webhook.".to_owned());
    }
    let whole = payload["action"].as_str().map_or_else(|| event.to_owned(), |action| format!("{event}.{action:.64}"));
    let wanted = trigger.events.0.is_empty() || trigger.events.0.iter().any(|it| it == event || *it == whole);
    (!wanted).then(|| format!("The trigger does not take the event `{whole}`."))
}

fn receipt(firing: Firing, repeated: bool) -> HookReceipt {
    HookReceipt { outcome: firing.outcome, task: firing.tasks.0.into_iter().next(), repeated, detail: firing.detail }
}
