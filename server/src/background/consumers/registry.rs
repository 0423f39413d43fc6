//! The consumers of the outbox. Each follows the events at its own pace, in a loop of its own.
//!
//! A consumer's writes and its cursor share a transaction, so it deals with each event exactly once. What must
//! leave the process is written as a row here, and sent from there.

use std::time::{Duration, Instant};

use belay_protocol::time::Time;

use crate::Result;
use crate::app::App;
use crate::db::events::consumer_cursors::{self, Cursor};
use crate::db::events::{self, Stored};
use crate::services::{notifications, search_index};
use crate::store::{Db, Tx, WritePriority};

pub const CONSUMERS: &[&Consumer] = &[&SEARCH, &NOTIFICATIONS];

/// It can afford to wait, because a search first brings it up to date.
pub const SEARCH: Consumer = Consumer { name: "search", gather: Duration::from_secs(1), handle: search_index::index };
const NOTIFICATIONS: Consumer =
    Consumer { name: "notifications", gather: Duration::from_millis(500), handle: notifications::handle };

/// One step holds the writer for about this long, and takes at most this many events.
const STEP_TIME: Duration = Duration::from_millis(4);
const STEP_EVENTS: u32 = 256;

pub struct Consumer {
    pub name: &'static str,
    /// How long it lets events gather after a commit. Each of its steps costs a flush that commands may wait for.
    pub gather: Duration,
    /// On an error the step is undone, and tried again after a pause that grows.
    pub handle: fn(&Tx, &Stored) -> Result<()>,
}

pub fn open_cursors(tx: &Tx) -> Result<()> {
    CONSUMERS.iter().try_for_each(|consumer| consumer_cursors::open(tx, consumer.name))
}

impl App {
    /// Takes a consumer through the events that exist now. If it is backing off, says until when instead.
    pub async fn catch_up(&self, consumer: &'static Consumer, priority: WritePriority) -> Result<Option<Time>> {
        let look = |db: &Db| Ok((db.get::<Cursor>(consumer.name)?, events::newest(db)?));
        let (mut cursor, goal) = self.store.read(look).await?;
        while cursor.position < goal {
            if let Some(retry_at) = cursor.retry_at.filter(|at| *at > Time::now()) {
                return Ok(Some(retry_at));
            }
            cursor = self.store.write(priority, |tx| step(tx, consumer)).await?;
        }
        Ok(None)
    }
}

fn step(tx: &Tx, consumer: &Consumer) -> Result<Cursor> {
    let started = Instant::now();
    let taken = tx.savepoint(|| {
        let mut position = tx.get::<Cursor>(consumer.name)?.position;
        for event in tx.all::<Stored>("WHERE id > ? ORDER BY id LIMIT ?", &[&position, &STEP_EVENTS])? {
            (consumer.handle)(tx, &event)?;
            position = event.id;
            if started.elapsed() > STEP_TIME {
                break;
            }
        }
        consumer_cursors::advance(tx, consumer.name, position)
    });
    match taken {
        Err(error) if !error.is_transient() => {
            tracing::error!(consumer = consumer.name, "cannot deal with an event: {error:#}");
            consumer_cursors::back_off(tx, consumer.name, &error.to_string())?;
        }
        taken => taken?,
    }
    tx.get(consumer.name)
}
