//! One client's view of the outbox: the stored events that it may see, from its cursor on, and the transient ones.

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
use crate::db::events::{self, Stored};
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::services::authz::caller::Caller;
use crate::store::Db;

/// How many stored events are looked at in one read.
const SPAN: i64 = 1000;
/// Each feed beyond the first few makes every feed rest this much longer between reads. So all of them together
/// make a bounded number of reads a second, however many there are.
const REST_PER_FEED: Duration = Duration::from_micros(500);
const UNHURRIED_FEEDS: usize = 8;

pub struct Feed {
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
    /// Shows an event to those who are listening now, and stores nothing.
    pub fn announce(&self, org: OrgId, conversation: ConversationId, event: Event) {
        let _ = self.transients.send(Arc::new(Transient { org, conversation, record: unstored(None, event) }));
    }

    /// Returns the feed, and the event that opens it.
    pub async fn feed(self: &Arc<Self>, request: Request) -> Result<(Feed, EventRecord)> {
        let open = |db: &Db, caller: &Caller, request: &Request| {
            let (position, opening) = start(db, request.parse::<EventCursor>()?.cursor)?;
            Ok((caller.org(), position, opening))
        };
        let (org, position, opening) = self.query(request.clone(), open).await?;
        let (commits, transients) = (self.store.subscribe(events::topic(org)), self.transients.subscribe());
        let (app, last_read) = (self.clone(), Instant::now());
        Ok((Feed { app, request, org, position, caught_up: false, commits, transients, last_read }, opening))
    }
}

impl Feed {
    /// Waits for the next events. The caller is admitted afresh for every read, so this fails as soon as their token
    /// is dead. Dropping the future loses no stored event.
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
                let rest = REST_PER_FEED * self.app.transients.receiver_count().saturating_sub(UNHURRIED_FEEDS) as u32;
                if let Some(left) = rest.checked_sub(self.last_read.elapsed()) {
                    tokio::time::sleep(left).await;
                }
            }
            let records = self.read(transients).await?;
            if !records.is_empty() {
                return Ok(records);
            }
        }
    }

    /// One read, for all that has happened by the time that it has its turn.
    async fn read(&mut self, mut transients: Vec<Arc<Transient>>) -> Result<Vec<EventRecord>> {
        let _turn = self.app.feed_turn.lock().await;
        self.commits.mark_unchanged();
        let waiting = self.transients.len();
        let waiting = (0..waiting).filter_map(|_| self.transients.try_recv().ok());
        transients.extend(waiting.filter(|transient| transient.org == self.org));

        let position = self.position;
        let read = move |db: &Db, caller: &Caller, _: &Request| {
            let (mut records, position, caught_up) = after(db, caller, position)?;
            for transient in transients.iter().filter(|_| caught_up) {
                if visibility::can_see_conversation(db, caller.id(), transient.conversation)? {
                    records.push(transient.record.clone());
                }
            }
            Ok((records, position, caught_up))
        };
        let records;
        (records, self.position, self.caught_up) = self.app.query(self.request.clone(), read).await?;
        self.last_read = Instant::now();
        Ok(records)
    }
}

pub fn unstored(id: Option<String>, event: Event) -> EventRecord {
    EventRecord { id, at: Time::now(), actor: None, event }
}

/// Where a client with this cursor goes on from, and what it is told of that.
fn start(db: &Db, cursor: Option<String>) -> Result<(i64, EventRecord)> {
    let resumed = cursor.filter(|cursor| !cursor.is_empty()).map(|it| events::resume_from(db, &it)).transpose()?;
    let (position, event) = match resumed {
        Some(Some(position)) => (position, Event::StreamReady {}),
        Some(None) => (events::newest(db)?, Event::StreamReset {}),
        None => (events::newest(db)?, Event::StreamReady {}),
    };
    Ok((position, unstored(Some(events::cursor(events::epoch(db)?, position)), event)))
}

/// The caller's events after a position, the position reached, and whether that is the end.
fn after(db: &Db, caller: &Caller, position: i64) -> Result<(Vec<EventRecord>, i64, bool)> {
    let newest = events::newest(db)?;
    let through = newest.min(position + SPAN);
    let clause = format!("WHERE id > ?2 AND id <= ?3 AND org = ?4 AND {} ORDER BY id", visibility::event_visible());
    let stored = db.all(&clause, &[&caller.id(), &position, &through, &caller.org()])?;
    let epoch = events::epoch(db)?;
    let records = stored.into_iter().map(|stored| record(db, epoch, stored)).collect::<Result<_>>()?;
    Ok((records, through, through == newest))
}

pub fn record(db: &Db, epoch: EpochId, stored: Stored) -> Result<EventRecord> {
    let id = Some(events::cursor(epoch, stored.id));
    Ok(EventRecord { id, at: stored.at, actor: actors::maybe_name(db, stored.actor)?, event: stored.data.0 })
}

pub fn poll(db: &Db, caller: &Caller, input: EventCursor) -> Result<Page<EventRecord>> {
    let (position, opening) = start(db, input.cursor)?;
    let (mut items, position, _) = after(db, caller, position)?;
    if matches!(opening.event, Event::StreamReset {}) {
        items.insert(0, opening);
    }
    Ok(Page { items, next_cursor: Some(events::cursor(events::epoch(db)?, position)) })
}
