//! The queue of notifications. A notification collects inbox items until its first attempt.
//! [`apply`] is the only writer of its state.
//!
//! A destination's notifications are sent in order. So a destination that is down has at most three
//! pending ones: one that is being retried, one that collects new items, and one daily report.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, InboxItemStage, NotificationState, Order};
use belay_protocol::events::Event;
use belay_protocol::ids::{ConversationId, DestinationId, InboxItemId, NotificationId, OrgId};
use belay_protocol::time::Time;
use uuid::Uuid;

use super::destinations::Destination;
use super::settings;
use crate::Result;
use crate::backoff::doubled;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Topic, Tx, record};

/// Wakes the notification sender.
pub const TOPIC: Topic = Topic("notifications", Uuid::nil());

/// Every notification waits at least this long, so that it includes the rest of a burst.
const MIN_BATCH_DELAY: Duration = Duration::from_secs(1);
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(2);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5 * 60);
/// These attempts take about a day.
const MAX_ATTEMPTS: u32 = 300;

record! {
    Notification in "notifications" {
        id: NotificationId,
        org: OrgId,
        destination: DestinationId,
        /// A test notification gets one attempt, and does not wait for other notifications.
        test: bool,
        /// Set for a daily report, which covers the time from then until `at`, and has no items.
        report_since: Option<Time>,
        state: NotificationState,
        attempts: u32,
        /// The time of the latest attempt.
        tried_at: Option<Time>,
        /// The time of the next attempt.
        due_at: Option<Time>,
        error: Option<String>,
        /// The time of creation.
        at: Time,
    }
}

record! {
    /// A copy of an inbox item in a notification. It outlives the item.
    NotifiedItem in "notified_items" {
        notification: NotificationId,
        item: InboxItemId,
        stage: InboxItemStage,
        kind: InboxItemKind,
        conversation: Option<ConversationId>,
        summary: String,
    }
}

pub enum NotificationChange {
    /// An attempt is about to start. It is counted first, and the next one is scheduled, in case
    /// the server dies during the attempt.
    AttemptStarted,
    Delivered,
    Failed {
        error: String,
        permanent: bool,
    },
    /// All of the notification's items were closed before it could be delivered.
    Obsolete,
    /// The destination is known to work again.
    RetryNow,
}

impl Notification {
    fn new(destination: &Destination, now: Time) -> Self {
        Self {
            id: NotificationId::new(),
            org: destination.org,
            destination: destination.id,
            test: false,
            report_since: None,
            state: NotificationState::Pending,
            attempts: 0,
            tried_at: None,
            due_at: Some(now),
            error: None,
            at: now,
        }
    }

    fn after(mut self, change: NotificationChange, now: Time) -> Self {
        let retry_at =
            |attempts: u32| now + doubled(FIRST_RETRY_DELAY, attempts - 1, MAX_RETRY_DELAY);
        match change {
            NotificationChange::AttemptStarted => {
                self.attempts += 1;
                self.tried_at = Some(now);
                self.due_at = Some(retry_at(self.attempts));
            }
            NotificationChange::Delivered => {
                self.state = NotificationState::Delivered;
                self.due_at = None;
                self.error = None;
            }
            NotificationChange::Failed { error, permanent } => {
                self.error = Some(error);
                if permanent || self.test || self.attempts >= MAX_ATTEMPTS {
                    self.state = NotificationState::Failed;
                    self.due_at = None;
                } else {
                    self.due_at = Some(retry_at(self.attempts));
                }
            }
            NotificationChange::Obsolete => {
                self.state = NotificationState::Obsolete;
                self.due_at = None;
            }
            NotificationChange::RetryNow => {
                if self.due_at.is_some() {
                    self.due_at = Some(now);
                }
            }
        }
        self
    }
}

/// Queues a test notification, which is due at once.
pub fn create_test(
    tx: &Tx,
    initiator: Initiator,
    destination: &Destination,
) -> Result<Notification> {
    let notification = Notification {
        test: true,
        ..Notification::new(destination, tx.now)
    };
    tx.insert(&notification)?;
    publish_change(tx, initiator, &notification);
    Ok(notification)
}

/// Queues the report for the time from `since` until now.
pub fn create_report(tx: &Tx, destination: &Destination, since: Time) -> Result<()> {
    let notification = Notification {
        report_since: Some(since),
        ..Notification::new(destination, tx.now)
    };
    tx.insert(&notification)?;
    publish_change(tx, Initiator::System, &notification);
    Ok(())
}

pub fn has_pending_report(db: &Db, destination: DestinationId) -> Result<bool> {
    db.value(
        "SELECT EXISTS (SELECT 1 FROM notifications
         WHERE destination = ? AND state = 'pending' AND report_since IS NOT NULL)",
        &[&destination],
    )
}

/// Returns the notification that collects new items for a destination, and creates it if needed.
pub fn find_or_create_batch(
    tx: &Tx,
    initiator: Initiator,
    destination: &Destination,
) -> Result<NotificationId> {
    let latest: Option<Notification> = tx.find(
        "WHERE destination = ? AND NOT test AND report_since IS NULL
         AND (state = 'pending' OR attempts > 0) ORDER BY id DESC",
        &[&destination.id],
    )?;
    let mut due_at = tx.now + MIN_BATCH_DELAY;
    if let Some(latest) = latest {
        let Some(tried_at) = latest.tried_at else {
            return Ok(latest.id);
        };
        let merge_seconds = settings::get_or_default(tx, destination.org)?.merge_seconds;
        due_at = due_at.max(tried_at + Duration::from_secs(merge_seconds.into()));
    }
    let notification = Notification {
        due_at: Some(due_at),
        ..Notification::new(destination, tx.now)
    };
    tx.insert(&notification)?;
    publish_change(tx, initiator, &notification);
    Ok(notification.id)
}

/// Adds an item to its notification, replacing any copy from an earlier stage.
pub fn upsert_item(tx: &Tx, item: &NotifiedItem) -> Result<()> {
    remove_item(tx, item)?;
    tx.insert(item)
}

pub fn remove_item(tx: &Tx, item: &NotifiedItem) -> Result<()> {
    let sql = "DELETE FROM notified_items WHERE notification = ? AND item = ?";
    tx.execute(sql, &[&item.notification, &item.item])?;
    Ok(())
}

/// Oldest first.
pub fn list_items(db: &Db, notification: NotificationId) -> Result<Vec<NotifiedItem>> {
    db.all("WHERE notification = ? ORDER BY item", &[&notification])
}

/// The pending notifications that wait for no other: all tests, and each destination's oldest.
pub fn list_next_to_send(db: &Db) -> Result<Vec<Notification>> {
    db.all(
        "WHERE state = 'pending' AND (test OR id IN
            (SELECT min(id) FROM notifications WHERE state = 'pending' AND NOT test
             GROUP BY destination))",
        &[],
    )
}

/// An organization's delivery log, newest first.
pub fn list(
    db: &Db,
    org: OrgId,
    destination: Option<DestinationId>,
    state: Option<NotificationState>,
    page: &PageRequest<NotificationId>,
) -> Result<RecordPage<Notification>> {
    let filter = Filter::with_first(org)
        .and("org = ?1")
        .and_if("destination = ?v", destination)
        .and_if("state = ?v", state);
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |notification: &Notification| {
            notification.id
        }),
    )
}

pub fn find(db: &Db, id: NotificationId) -> Result<Option<Notification>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    before: &Notification,
    change: NotificationChange,
) -> Result<Notification> {
    let after = before.clone().after(change, tx.now);
    tx.execute(
        "UPDATE notifications SET state = ?, attempts = ?, tried_at = ?, due_at = ?, error = ?
         WHERE id = ?",
        &[
            &after.state,
            &after.attempts,
            &after.tried_at,
            &after.due_at,
            &after.error,
            &after.id,
        ],
    )?;
    if after.state != before.state || after.error != before.error {
        publish_change(tx, initiator, &after);
    }
    Ok(after)
}

fn publish_change(tx: &Tx, initiator: Initiator, notification: &Notification) {
    let event = Event::NotificationChanged {
        notification: notification.id,
        state: notification.state,
    };
    tx.publish(initiator, notification.org, Scope::Org, event);
    tx.wake(TOPIC);
}

/// Deletes up to `limit` notifications that were created before `before`.
pub fn prune(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    tx.prune_oldest("notifications", before, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_failure_is_retried_with_a_growing_delay_until_the_limit() {
        let now = Time::now();
        // Is a test, attempts made, is permanent, and the expected delay until the retry.
        let cases = [
            (false, 1, false, Some(FIRST_RETRY_DELAY)),
            (false, 3, false, Some(FIRST_RETRY_DELAY * 4)),
            (false, MAX_ATTEMPTS - 1, false, Some(MAX_RETRY_DELAY)),
            (false, MAX_ATTEMPTS, false, None),
            (false, 1, true, None),
            (true, 1, false, None),
        ];
        for (test, attempts, permanent, delay) in cases {
            let before = Notification {
                id: NotificationId::new(),
                org: OrgId::new(),
                destination: DestinationId::new(),
                test,
                report_since: None,
                state: NotificationState::Pending,
                attempts,
                tried_at: Some(now),
                due_at: Some(now),
                error: None,
                at: now,
            };
            let after = before.after(
                NotificationChange::Failed {
                    error: "refused".to_owned(),
                    permanent,
                },
                now,
            );
            assert_eq!(
                after.due_at,
                delay.map(|delay| now + delay),
                "after {attempts} attempts"
            );
            assert_eq!(
                after.state == NotificationState::Failed,
                delay.is_none(),
                "after {attempts} attempts"
            );
        }
    }
}
