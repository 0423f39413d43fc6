//! The loop that takes messages from the queue to their destinations, at least once each.

use std::collections::HashSet;
use std::sync::Arc;

use belay_protocol::api::{AttentionKind, ConversationKind, NotificationState};
use belay_protocol::errors::Code;
use belay_protocol::ids::NotificationId;
use belay_protocol::time::Time;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::intervals::{AFTER_FAILURE, LONGEST_SLEEP};
use crate::app::App;
use crate::db::conversations::Conversation;
use crate::db::inbox::{self, Item};
use crate::db::notifications::destinations::Destination;
use crate::db::notifications::queue::{self, Change, Entry, Notification};
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::domain_events::Initiator;
use crate::integrations::senders::{self, Address, Failure, Line, Message, address};
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

/// After so many attempts, which take about ten minutes, a person is told that the destination is down.
const ATTEMPTS_BEFORE_TELLING: u32 = 9;
const WITHHELD: &str = "Something in a private project or conversation needs attention.";

impl App {
    pub async fn send_notifications(self: Arc<Self>, console: String) {
        let mut changes = self.store.subscribe(queue::TOPIC);
        let (mut sending, mut in_flight) = (FuturesUnordered::new(), HashSet::new());
        loop {
            changes.mark_unchanged();
            let heads = self.store.read(queue::heads).await.unwrap_or_else(|error| {
                tracing::error!("cannot read the notifications: {error:#}");
                Vec::new()
            });
            let mut wait = LONGEST_SLEEP;
            for head in heads {
                let left = head.due_at.map_or(LONGEST_SLEEP, |due| due.since(Time::now()));
                if !left.is_zero() {
                    wait = wait.min(left);
                } else if in_flight.insert(head.id) {
                    sending.push(self.attempt(head.id, &console));
                }
            }
            tokio::select! {
                Some(done) = sending.next() => drop(in_flight.remove(&done)),
                _ = tokio::time::timeout(wait, changes.changed()) => {}
            }
        }
    }

    async fn attempt(&self, id: NotificationId, console: &str) -> NotificationId {
        let console = console.to_owned();
        let attempt = async {
            let Some((destination, message)) =
                self.store.write(WritePriority::Bulk, move |tx| begin(tx, id, &console)).await?
            else {
                return Ok(());
            };
            let outcome = match self.address_of(&destination) {
                Ok(address) => senders::send(&address, &message, self.config.allow_internal_destinations).await,
                Err(error) => Err(Failure::for_good(error.to_string())),
            };
            self.store.write(WritePriority::Bulk, move |tx| finish(tx, id, outcome)).await
        };
        if let Err(error) = attempt.await {
            tracing::error!("cannot send a notification: {error:#}");
            tokio::time::sleep(AFTER_FAILURE).await;
        }
        id
    }

    fn address_of(&self, destination: &Destination) -> Result<Address> {
        let plain = self.keys.open(destination.id.0.as_bytes(), &destination.address)?;
        let address = serde_json::from_slice(&plain).ok().and_then(|given| address(&given, true).ok());
        address
            .ok_or_else(|| Error::new(Code::Internal, "The stored address cannot be read. Add the destination anew."))
    }
}

/// Counts an attempt and writes its message. None if there is nothing left to say.
fn begin(tx: &Tx, id: NotificationId, console: &str) -> Result<Option<(Destination, Message)>> {
    let Some(notification) = queue::find(tx, id)?.filter(|it| it.state == NotificationState::Pending) else {
        return Ok(None);
    };
    let destination: Destination = tx.get(notification.destination)?;
    let (mut lines, mut needed) = (Vec::new(), notification.test);
    for entry in queue::entries(tx, id)? {
        let open = inbox::find(tx, entry.item)?.is_some();
        needed |= open;
        // A retry says what the first attempt said, since the receiver may have got that one.
        if open || notification.attempts > 0 {
            lines.push(line(tx, &destination, entry, console)?);
        } else {
            queue::remove(tx, &entry)?;
        }
    }
    queue::apply(tx, Initiator::System, &notification, if needed { Change::Attempt } else { Change::Obsolete })?;
    let message = Message { id, at: notification.at, lines, inbox: format!("{console}/inbox") };
    Ok(needed.then_some((destination, message)))
}

fn line(db: &Db, destination: &Destination, entry: Entry, console: &str) -> Result<Line> {
    let conversation = entry.conversation.map(|id| db.get::<Conversation>(id)).transpose()?;
    let told = conversation.as_ref().map_or(Ok(true), |conversation| may_carry(db, destination, conversation))?;
    Ok(Line {
        id: entry.item,
        stage: entry.stage,
        kind: told.then_some(entry.kind),
        summary: if told { entry.summary } else { WITHHELD.to_owned() },
        task: conversation.filter(|it| told && it.kind == ConversationKind::Task).map(|thread| thread.name),
        url: format!("{console}/inbox?item={}", entry.item),
    })
}

/// What is private goes only to a destination that a member set up for themselves. Any admin can name any person
/// as a destination's own, and admins have no right to what is private.
fn may_carry(db: &Db, destination: &Destination, conversation: &Conversation) -> Result<bool> {
    let private = match conversation.project {
        Some(project) => db.get::<Project>(project)?.private,
        None => conversation.private,
    };
    let creator = destination.creator;
    Ok(!private
        || (destination.person == Some(creator) && visibility::can_see_conversation(db, creator, conversation.id)?))
}

fn finish(tx: &Tx, id: NotificationId, outcome: Result<(), Failure>) -> Result<()> {
    // Its destination may have been deleted meanwhile.
    let Some(notification) = queue::find(tx, id)? else { return Ok(()) };
    let destination: Destination = tx.get(notification.destination)?;
    let (kind, subject) = (AttentionKind::FailedDestination, destination.id.0);
    let Err(Failure { error, for_good }) = outcome else {
        queue::apply(tx, Initiator::System, &notification, Change::Delivered)?;
        for retried in queue::heads(tx)?.iter().filter(|it| it.destination == destination.id && it.attempts > 0) {
            queue::apply(tx, Initiator::System, retried, Change::Hurry)?;
        }
        return inbox::keep(tx, Initiator::System, kind, subject, None);
    };
    let Notification { test, state, attempts, .. } =
        queue::apply(tx, Initiator::System, &notification, Change::Failed { error, for_good })?;
    if test || (state == NotificationState::Pending && attempts < ATTEMPTS_BEFORE_TELLING) {
        return Ok(());
    }
    let summary =
        format!("Notifications do not reach the destination {}. The delivery log says why.", destination.name);
    let item = Item { person: Some(destination.creator), ..Item::new(tx, destination.org, kind, subject, &summary) };
    inbox::keep(tx, Initiator::System, kind, subject, Some(item))
}
