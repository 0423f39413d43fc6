//! One client's event stream: the stored events after its cursor that it may see, and transient
//! events, which are never stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use belay_protocol::api::{EventCursor, Page};
use belay_protocol::events::{Event, EventRecord};
use belay_protocol::ids::{ConversationId, EpochId, OrgId};
use belay_protocol::time::Time;
use tokio::sync::{broadcast, watch};

use crate::Result;
use crate::api::core::request::Request;
use crate::app::{App, Transient};
use crate::db::events::{self, StoredEvent};
use crate::db::identity::actors;
use crate::db::reads::{visibility, visible_events};
use crate::services::authz::caller::Caller;
use crate::store::Db;

const MAX_EVENTS_PER_READ: i64 = 1000;
/// Each open stream beyond [`UNTHROTTLED_STREAMS`] adds this much to every stream's delay between
/// reads. That bounds the total reads per second, however many streams there are.
const DELAY_PER_STREAM: Duration = Duration::from_micros(500);
const UNTHROTTLED_STREAMS: usize = 8;

/// The result of one read of the outbox.
struct Batch {
    records: Vec<EventRecord>,
    /// The last position that was read, whether or not the caller may see that event.
    position: i64,
    caught_up: bool,
}

pub struct EventStream {
    app: Arc<App>,
    request: Request,
    org: OrgId,
    position: i64,
    caught_up: bool,
    commits: watch::Receiver<()>,
    transients: broadcast::Receiver<Arc<Transient>>,
    last_read: Instant,
}

impl App {
    /// Sends a transient event to the streams that are open now.
    pub fn publish_transient(&self, org: OrgId, conversation: ConversationId, event: Event) {
        let _ = self.transients.send(Arc::new(Transient {
            org,
            conversation,
            record: transient_record(None, event),
        }));
    }

    /// Opens a stream, and returns it with its first event.
    pub async fn open_event_stream(
        self: &Arc<Self>,
        request: Request,
    ) -> Result<(EventStream, EventRecord)> {
        let open = |db: &Db, caller: &Caller, request: &Request| {
            let (position, opening) = starting_point(db, request.parse::<EventCursor>()?.cursor)?;
            Ok((caller.org(), position, opening))
        };
        let (org, position, opening) = self.query(request.clone(), open).await?;
        let stream = EventStream {
            app: self.clone(),
            request,
            org,
            position,
            caught_up: false,
            commits: self.store.subscribe(events::org_topic(org)),
            transients: self.transients.subscribe(),
            last_read: Instant::now(),
        };
        Ok((stream, opening))
    }
}

impl EventStream {
    /// Waits for the next events. Every read authenticates the caller again, so this fails as soon as
    /// their token is no longer valid. Dropping the future loses no stored event.
    pub async fn next(&mut self) -> Result<Vec<EventRecord>> {
        loop {
            let mut transients = Vec::new();
            if self.caught_up {
                tokio::select! {
                    _ = self.commits.changed() => {}
                    transient = self.transients.recv() => match transient {
                        Ok(transient) if transient.org == self.org => transients.push(transient),
                        _ => continue,
                    },
                }
                self.caught_up = false;
                self.throttle().await;
            }
            let records = self.read(transients).await?;
            if !records.is_empty() {
                return Ok(records);
            }
        }
    }

    async fn throttle(&mut self) {
        let extra_streams = self
            .app
            .transients
            .receiver_count()
            .saturating_sub(UNTHROTTLED_STREAMS);
        let delay = DELAY_PER_STREAM * extra_streams as u32;
        if let Some(remaining) = delay.checked_sub(self.last_read.elapsed()) {
            tokio::time::sleep(remaining).await;
        }
    }

    /// Waits for the lock that all streams share, then reads everything that has happened by then.
    async fn read(&mut self, mut transients: Vec<Arc<Transient>>) -> Result<Vec<EventRecord>> {
        let _lock = self.app.feed_turn.lock().await;
        self.commits.mark_unchanged();
        for _ in 0..self.transients.len() {
            if let Ok(transient) = self.transients.try_recv()
                && transient.org == self.org
            {
                transients.push(transient);
            }
        }

        let position = self.position;
        let read = move |db: &Db, caller: &Caller, _: &Request| {
            let mut batch = read_batch(db, caller, position)?;
            if batch.caught_up {
                for transient in &transients {
                    if visibility::can_see_conversation(db, caller.id(), transient.conversation)? {
                        batch.records.push(transient.record.clone());
                    }
                }
            }
            Ok(batch)
        };
        let batch = self.app.query(self.request.clone(), read).await?;
        self.position = batch.position;
        self.caught_up = batch.caught_up;
        self.last_read = Instant::now();
        Ok(batch.records)
    }
}

pub fn transient_record(id: Option<String>, event: Event) -> EventRecord {
    EventRecord {
        id,
        at: Time::now(),
        actor: None,
        event,
    }
}

/// Returns the position to continue from, and the event that tells the client whether its cursor
/// could be used.
fn starting_point(db: &Db, cursor: Option<String>) -> Result<(i64, EventRecord)> {
    let (position, event) = match cursor.as_deref() {
        None | Some("") => (events::latest_position(db)?, Event::StreamReady {}),
        Some(cursor) => match events::resolve_cursor(db, cursor)? {
            Some(position) => (position, Event::StreamReady {}),
            None => (events::latest_position(db)?, Event::StreamReset {}),
        },
    };
    let cursor = events::format_cursor(events::current_epoch(db)?, position);
    Ok((position, transient_record(Some(cursor), event)))
}

fn read_batch(db: &Db, caller: &Caller, after: i64) -> Result<Batch> {
    let latest = events::latest_position(db)?;
    let through = latest.min(after + MAX_EVENTS_PER_READ);
    let stored = visible_events::list_between(db, &caller.actor, after, through)?;
    let epoch = events::current_epoch(db)?;
    let records = stored
        .into_iter()
        .map(|event| stored_record(db, epoch, event))
        .collect::<Result<_>>()?;
    Ok(Batch {
        records,
        position: through,
        caught_up: through == latest,
    })
}

pub fn stored_record(db: &Db, epoch: EpochId, stored: StoredEvent) -> Result<EventRecord> {
    let id = Some(events::format_cursor(epoch, stored.id));
    Ok(EventRecord {
        id,
        at: stored.at,
        actor: actors::maybe_name(db, stored.actor)?,
        event: stored.data.0,
    })
}

/// Reads one batch, for a client that cannot keep a stream open.
pub fn poll(db: &Db, caller: &Caller, input: EventCursor) -> Result<Page<EventRecord>> {
    let (position, opening) = starting_point(db, input.cursor)?;
    let mut batch = read_batch(db, caller, position)?;
    if matches!(opening.event, Event::StreamReset {}) {
        batch.records.insert(0, opening);
    }
    let next_cursor = events::format_cursor(events::current_epoch(db)?, batch.position);
    Ok(Page {
        items: batch.records,
        next_cursor: Some(next_cursor),
    })
}
