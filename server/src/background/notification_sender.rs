//! The loop that sends queued notifications to their destinations. Delivery is at least once.

use std::collections::HashSet;
use std::sync::Arc;

use belay_protocol::api::{ConversationKind, InboxItemKind, NotificationState};
use belay_protocol::ids::NotificationId;
use belay_protocol::limits::DEFAULT_PAGE_SIZE;
use belay_protocol::time::Time;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::intervals::{MAX_SLEEP, RETRY_DELAY};
use crate::Result;
use crate::app::App;
use crate::db::conversations::Conversation;
use crate::db::inbox::{self, InboxItem};
use crate::db::notifications::destinations::Destination;
use crate::db::notifications::queue::{self, Notification, NotificationChange, NotifiedItem};
use crate::db::projects::Project;
use crate::db::reads::report::{self, Reader, ReportScope};
use crate::db::reads::visibility;
use crate::domain_events::Initiator;
use crate::integrations::senders::{
    self, Address, AddressPolicy, Content, OutgoingItem, OutgoingMessage, SendError,
};
use crate::store::{Db, Tx, WritePriority};

/// After this many failed attempts, which take about ten minutes, the destination's creator gets an
/// inbox item.
const ATTEMPTS_BEFORE_ALERT: u32 = 9;
const REDACTED_SUMMARY: &str = "Something in a private project or conversation needs attention.";

pub async fn run(app: Arc<App>, console_url: String) {
    let mut changes = app.store.subscribe(queue::TOPIC);
    let mut attempts = FuturesUnordered::new();
    let mut in_flight = HashSet::new();
    loop {
        changes.mark_unchanged();
        let pending = app
            .store
            .read(queue::list_next_to_send)
            .await
            .unwrap_or_else(|error| {
                tracing::error!("cannot read the notification queue: {error:#}");
                Vec::new()
            });
        let mut sleep = MAX_SLEEP;
        for notification in pending {
            let until_due = notification
                .due_at
                .map_or(MAX_SLEEP, |due_at| due_at.since(Time::now()));
            if !until_due.is_zero() {
                sleep = sleep.min(until_due);
            } else if in_flight.insert(notification.id) {
                attempts.push(run_attempt(&app, notification.id, &console_url));
            }
        }
        tokio::select! {
            Some(finished) = attempts.next() => {
                in_flight.remove(&finished);
            }
            _ = tokio::time::timeout(sleep, changes.changed()) => {}
        }
    }
}

/// Makes one attempt, and returns `id` so that the loop knows which attempt has finished.
async fn run_attempt(app: &App, id: NotificationId, console_url: &str) -> NotificationId {
    if let Err(error) = send_and_record(app, id, console_url.to_owned()).await {
        tracing::error!("cannot send a notification: {error:#}");
        tokio::time::sleep(RETRY_DELAY).await;
    }
    id
}

async fn send_and_record(app: &App, id: NotificationId, console_url: String) -> Result<()> {
    let base_url = console_url.clone();
    let started = app
        .store
        .write(WritePriority::Bulk, move |tx| {
            start_attempt(tx, id, &base_url)
        })
        .await?;
    let Some(attempt) = started else {
        return Ok(());
    };
    let outcome = send(app, attempt, &console_url).await;
    app.store
        .write(WritePriority::Bulk, move |tx| {
            finish_attempt(tx, id, outcome)
        })
        .await
}

struct Attempt {
    destination: Destination,
    notification: Notification,
    items: Vec<OutgoingItem>,
}

async fn send(app: &App, attempt: Attempt, console_url: &str) -> Result<(), SendError> {
    let Attempt {
        destination,
        notification,
        items,
    } = attempt;
    let address = decrypt_address(app, &destination)?;
    let inbox_url = format!("{console_url}/inbox");
    let (content, url) = match notification.report_since {
        Some(since) => (
            read_report(app, &destination, since, notification.at).await?,
            format!("{console_url}/report?since={since}"),
        ),
        None if notification.test => (Content::Test, inbox_url),
        None => (Content::Items(items), inbox_url),
    };
    let message = OutgoingMessage {
        id: notification.id,
        created_at: notification.at,
        content,
        url,
    };
    let policy = AddressPolicy {
        allow_internal: app.config.allow_internal_destinations,
    };
    senders::send(&address, &message, policy).await
}

/// A report can take too long to build for the writer, so a reader builds it at each attempt.
async fn read_report(
    app: &App,
    destination: &Destination,
    since: Time,
    until: Time,
) -> Result<Content, SendError> {
    let reader = match destination.private_reader() {
        Some(person) => Reader::Person(person),
        None => Reader::Public {
            inbox_of: destination.person,
        },
    };
    let scope = ReportScope {
        org: destination.org,
        reader,
        project: None,
        since,
        until,
        limit: DEFAULT_PAGE_SIZE,
    };
    match app.store.read(move |db| report::build(db, &scope)).await {
        Ok(report) => Ok(Content::Report(Box::new(report))),
        Err(error) => {
            tracing::error!("cannot build a daily report: {error:#}");
            Err(SendError::temporary(
                "The report could not be built. The server's log has the cause.",
            ))
        }
    }
}

fn decrypt_address(app: &App, destination: &Destination) -> Result<Address, SendError> {
    let plaintext = app
        .keys
        .decrypt(destination.id.0.as_bytes(), &destination.address)
        .map_err(|error| {
            tracing::error!(
                "cannot decrypt the address of destination {}: {error:#}",
                destination.name
            );
            SendError::permanent(error.to_string())
        })?;
    // The server's own policy is applied when the message is sent.
    let any_address = AddressPolicy {
        allow_internal: true,
    };
    if let Ok(request) = serde_json::from_slice(&plaintext)
        && let Ok(address) = senders::parse_address(&request, any_address)
    {
        return Ok(address);
    }
    Err(SendError::permanent(
        "The stored address cannot be read. Add the destination again.",
    ))
}

/// Counts an attempt and collects its items. Returns `None` if there is nothing left to send.
fn start_attempt(tx: &Tx, id: NotificationId, console_url: &str) -> Result<Option<Attempt>> {
    let notification = match queue::find(tx, id)? {
        Some(notification) if notification.state == NotificationState::Pending => notification,
        _ => return Ok(None),
    };
    let destination: Destination = tx.get(notification.destination)?;
    let mut items = Vec::new();
    let mut has_open_item = false;
    for notified in queue::list_items(tx, id)? {
        let is_open = inbox::find(tx, notified.item)?.is_some();
        has_open_item |= is_open;
        // A retry has the same items as the first attempt, which the receiver may have received.
        if is_open || notification.attempts > 0 {
            items.push(outgoing_item(tx, &destination, notified, console_url)?);
        } else {
            queue::remove_item(tx, &notified)?;
        }
    }
    if !has_open_item && !notification.test && notification.report_since.is_none() {
        queue::apply(
            tx,
            Initiator::System,
            &notification,
            NotificationChange::Obsolete,
        )?;
        return Ok(None);
    }
    queue::apply(
        tx,
        Initiator::System,
        &notification,
        NotificationChange::AttemptStarted,
    )?;
    Ok(Some(Attempt {
        destination,
        notification,
        items,
    }))
}

fn outgoing_item(
    db: &Db,
    destination: &Destination,
    notified: NotifiedItem,
    console_url: &str,
) -> Result<OutgoingItem> {
    let redacted = OutgoingItem {
        id: notified.item,
        stage: notified.stage,
        kind: None,
        summary: REDACTED_SUMMARY.to_owned(),
        task: None,
        url: format!("{console_url}/inbox?item={}", notified.item),
    };
    let mut task = None;
    if let Some(id) = notified.conversation {
        let conversation: Conversation = db.get(id)?;
        if !may_disclose(db, destination, &conversation)? {
            return Ok(redacted);
        }
        if conversation.kind == ConversationKind::Task {
            task = Some(conversation.name);
        }
    }
    Ok(OutgoingItem {
        kind: Some(notified.kind),
        summary: notified.summary,
        task,
        ..redacted
    })
}

fn may_disclose(db: &Db, destination: &Destination, conversation: &Conversation) -> Result<bool> {
    let is_private = match conversation.project {
        Some(project) => db.get::<Project>(project)?.private,
        None => conversation.private,
    };
    if !is_private {
        return Ok(true);
    }
    match destination.private_reader() {
        Some(person) => visibility::can_see_conversation(db, person, conversation.id),
        None => Ok(false),
    }
}

fn finish_attempt(tx: &Tx, id: NotificationId, outcome: Result<(), SendError>) -> Result<()> {
    // The destination may have been deleted during the attempt, and its notifications with it.
    let Some(notification) = queue::find(tx, id)? else {
        return Ok(());
    };
    let destination: Destination = tx.get(notification.destination)?;
    match outcome {
        Ok(()) => record_delivery(tx, &destination, &notification),
        Err(error) => record_failure(tx, &destination, &notification, error),
    }
}

fn record_delivery(tx: &Tx, destination: &Destination, notification: &Notification) -> Result<()> {
    queue::apply(
        tx,
        Initiator::System,
        notification,
        NotificationChange::Delivered,
    )?;
    for waiting in queue::list_next_to_send(tx)? {
        if waiting.destination == destination.id && waiting.attempts > 0 {
            queue::apply(
                tx,
                Initiator::System,
                &waiting,
                NotificationChange::RetryNow,
            )?;
        }
    }
    inbox::upsert_or_close(
        tx,
        Initiator::System,
        InboxItemKind::FailedDestination,
        destination.id.0,
        None,
    )
}

fn record_failure(
    tx: &Tx,
    destination: &Destination,
    notification: &Notification,
    error: SendError,
) -> Result<()> {
    let change = NotificationChange::Failed {
        error: error.message,
        permanent: error.permanent,
    };
    let updated = queue::apply(tx, Initiator::System, notification, change)?;
    let may_recover_soon =
        updated.state == NotificationState::Pending && updated.attempts < ATTEMPTS_BEFORE_ALERT;
    if updated.test || may_recover_soon {
        return Ok(());
    }
    let kind = InboxItemKind::FailedDestination;
    let subject = destination.id.0;
    let summary = format!(
        "Notifications do not reach the destination {}. See the delivery log for the reason.",
        destination.name
    );
    let item = InboxItem {
        person: Some(destination.creator),
        ..InboxItem::new(tx, destination.org, kind, subject, &summary)
    };
    inbox::upsert_or_close(tx, Initiator::System, kind, subject, Some(item))
}
