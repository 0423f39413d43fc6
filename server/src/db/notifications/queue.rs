//! Messages, from the first item that one takes in to its last attempt. [`apply`] is the only writer of their state.
//!
//! A destination's messages go in order. So one that is down has two: the one being tried, and one that gathers.

use std::time::Duration;

use belay_protocol::api::{AttentionKind, AttentionStage, NotificationState as State};
use belay_protocol::events::Event;
use belay_protocol::ids::{AttentionId, ConversationId, DestinationId, NotificationId, OrgId};
use belay_protocol::time::Time;
use uuid::Uuid;

use super::destinations::Destination;
use super::settings;
use crate::Result;
use crate::backoff::doubled;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Topic, Tx, record};

/// Wakes the sender.
pub const TOPIC: Topic = Topic("notifications", Uuid::nil());

/// Even a destination that has been quiet waits this long for the rest of a burst.
const GATHER: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(5 * 60);
/// About a day.
const MOST_ATTEMPTS: u32 = 300;

record! {
    Notification in "notifications" {
        id: NotificationId,
        org: OrgId,
        destination: DestinationId,
        /// A test is tried once, and waits behind nothing.
        test: bool,
        state: State,
        attempts: u32,
        tried_at: Option<Time>,
        due_at: Option<Time>,
        error: Option<String>,
        at: Time,
    }
}

record! {
    Entry in "notified_items" {
        notification: NotificationId,
        item: AttentionId,
        stage: AttentionStage,
        kind: AttentionKind,
        conversation: Option<ConversationId>,
        summary: String,
    }
}

pub enum Change {
    /// Counted before it is made, with the time of the next, in case the server dies meanwhile.
    Attempt,
    Delivered,
    Failed {
        error: String,
        for_good: bool,
    },
    Obsolete,
    /// Its destination is known to work again.
    Hurry,
}

pub fn open(
    tx: &Tx,
    initiator: Initiator,
    destination: &Destination,
    test: bool,
    due_at: Time,
) -> Result<Notification> {
    let notification = Notification {
        id: NotificationId::random(),
        org: destination.org,
        destination: destination.id,
        test,
        state: State::Pending,
        attempts: 0,
        tried_at: None,
        due_at: Some(due_at),
        error: None,
        at: tx.now,
    };
    tx.insert(&notification)?;
    announce(tx, initiator, &notification);
    Ok(notification)
}

/// The message that takes in new items for a destination.
pub fn gathering(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<NotificationId> {
    let last: Option<Notification> = tx.find(
        "WHERE destination = ? AND NOT test AND (state = 'pending' OR attempts > 0) ORDER BY id DESC",
        &[&destination.id],
    )?;
    let quiet = Duration::from_secs(settings::of(tx, destination.org)?.merge_seconds.into());
    let earliest = match last.map(|last| (last.id, last.tried_at)) {
        Some((untried, None)) => return Ok(untried),
        Some((_, Some(tried_at))) => tried_at + quiet,
        None => tx.now,
    };
    Ok(open(tx, initiator, destination, false, earliest.max(tx.now + GATHER))?.id)
}

/// An item that is there already takes its later stage.
pub fn add(tx: &Tx, entry: &Entry) -> Result<()> {
    remove(tx, entry)?;
    tx.insert(entry)
}

pub fn remove(tx: &Tx, entry: &Entry) -> Result<()> {
    let sql = "DELETE FROM notified_items WHERE notification = ? AND item = ?";
    tx.execute(sql, &[&entry.notification, &entry.item]).map(drop)
}

/// Oldest first.
pub fn entries(db: &Db, notification: NotificationId) -> Result<Vec<Entry>> {
    db.all("WHERE notification = ? ORDER BY item", &[&notification])
}

/// The messages that wait behind no other.
pub fn heads(db: &Db) -> Result<Vec<Notification>> {
    db.all(
        "WHERE state = 'pending' AND (test OR id IN
            (SELECT min(id) FROM notifications WHERE state = 'pending' AND NOT test GROUP BY destination))",
        &[],
    )
}

pub fn find(db: &Db, id: NotificationId) -> Result<Option<Notification>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn apply(tx: &Tx, initiator: Initiator, before: &Notification, change: Change) -> Result<Notification> {
    let mut it = before.clone();
    let retry_at = |attempts: u32| tx.now + doubled(FIRST_RETRY, attempts - 1, LONGEST_RETRY);
    match change {
        Change::Attempt => {
            it.attempts += 1;
            (it.tried_at, it.due_at) = (Some(tx.now), Some(retry_at(it.attempts)));
        }
        Change::Delivered => (it.state, it.due_at, it.error) = (State::Delivered, None, None),
        Change::Failed { error, for_good } if for_good || it.test || it.attempts >= MOST_ATTEMPTS => {
            (it.state, it.due_at, it.error) = (State::Failed, None, Some(error));
        }
        Change::Failed { error, .. } => (it.due_at, it.error) = (Some(retry_at(it.attempts)), Some(error)),
        Change::Obsolete => (it.state, it.due_at) = (State::Obsolete, None),
        Change::Hurry => it.due_at = it.due_at.map(|_| tx.now),
    }
    tx.execute(
        "UPDATE notifications SET state = ?, attempts = ?, tried_at = ?, due_at = ?, error = ? WHERE id = ?",
        &[&it.state, &it.attempts, &it.tried_at, &it.due_at, &it.error, &it.id],
    )?;
    if (it.state, &it.error) != (before.state, &before.error) {
        announce(tx, initiator, &it);
    }
    Ok(it)
}

fn announce(tx: &Tx, initiator: Initiator, notification: &Notification) {
    let (id, state) = (notification.id, notification.state);
    tx.publish(initiator, notification.org, Scope::Org, Event::NotificationChanged { notification: id, state });
    tx.wake(TOPIC);
}

pub fn prune(tx: &Tx, before: Time, step: u32) -> Result<usize> {
    tx.prune_oldest("notifications", before, step)
}
