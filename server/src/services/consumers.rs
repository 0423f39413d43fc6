//! The consumers of the outbox. Each reads the events at its own pace.
//!
//! A consumer's writes share a transaction with its cursor, so it handles each event exactly once.
//! Anything that must leave the process is only queued as a row here, and is sent by another loop.

use std::time::{Duration, Instant};

use belay_protocol::time::Time;

use crate::Result;
use crate::db::events::consumer_cursors::{self, ConsumerCursor};
use crate::db::events::{self, StoredEvent};
use crate::services::{notifications, search_index};
use crate::store::{Db, Store, Tx, WritePriority};

pub const CONSUMERS: &[&Consumer] = &[&SEARCH, &NOTIFICATIONS];

/// The delay can be long, because a search first brings the index up to date.
pub const SEARCH: Consumer = Consumer {
    name: "search",
    batch_delay: Duration::from_secs(1),
    handle: search_index::index_event,
};
const NOTIFICATIONS: Consumer = Consumer {
    name: "notifications",
    batch_delay: Duration::from_millis(500),
    handle: notifications::handle,
};

/// Roughly how long one batch may hold the writer.
const MAX_BATCH_TIME: Duration = Duration::from_millis(4);
const MAX_BATCH_EVENTS: u32 = 256;

pub struct Consumer {
    pub name: &'static str,
    /// How long to let events accumulate after a commit. Each batch costs a disk flush, which
    /// commands may have to wait for.
    pub batch_delay: Duration,
    /// On an error the batch is rolled back, and retried with exponential backoff.
    handle: fn(&Tx, &StoredEvent) -> Result<()>,
}

pub enum CatchUp {
    Done,
    BackingOff { retry_at: Time },
}

/// Creates a cursor for each consumer that has none.
pub fn open_cursors(tx: &Tx) -> Result<()> {
    for consumer in CONSUMERS {
        consumer_cursors::create_if_missing(tx, consumer.name)?;
    }
    Ok(())
}

/// Feeds a consumer all the events that exist now, unless it is backing off after an error.
pub async fn catch_up(
    store: &Store,
    consumer: &'static Consumer,
    priority: WritePriority,
) -> Result<CatchUp> {
    let read = |db: &Db| {
        Ok((
            db.get::<ConsumerCursor>(consumer.name)?,
            events::latest_position(db)?,
        ))
    };
    let (mut cursor, latest) = store.read(read).await?;
    while cursor.position < latest {
        if let Some(retry_at) = cursor.retry_at
            && retry_at > Time::now()
        {
            return Ok(CatchUp::BackingOff { retry_at });
        }
        cursor = store
            .write(priority, |tx| consume_or_back_off(tx, consumer))
            .await?;
    }
    Ok(CatchUp::Done)
}

fn consume_or_back_off(tx: &Tx, consumer: &Consumer) -> Result<ConsumerCursor> {
    if let Err(error) = tx.savepoint(|| consume_batch(tx, consumer)) {
        if error.is_transient() {
            return Err(error);
        }
        tracing::error!(
            consumer = consumer.name,
            "cannot handle an event: {error:#}"
        );
        // Only admins can read this, and they need the cause to fix it.
        consumer_cursors::back_off(tx, consumer.name, &format!("{error:#}"))?;
    }
    tx.get(consumer.name)
}

fn consume_batch(tx: &Tx, consumer: &Consumer) -> Result<()> {
    let started = Instant::now();
    let mut position = tx.get::<ConsumerCursor>(consumer.name)?.position;
    for event in events::list_after(tx, position, MAX_BATCH_EVENTS)? {
        (consumer.handle)(tx, &event)?;
        position = event.id;
        if started.elapsed() > MAX_BATCH_TIME {
            break;
        }
    }
    consumer_cursors::advance(tx, consumer.name, position)
}
