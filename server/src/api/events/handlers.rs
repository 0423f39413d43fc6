//! Reading events: the newest, the audit trail, and how far their consumers are.

use belay_protocol::api::{self, ConsumerStatus, EventFilter, Nothing, Page};
use belay_protocol::events::EventRecord;

use super::event_stream;
use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::events;
use crate::db::events::audit::{self, Among};
use crate::db::events::consumer_cursors::Cursor;
use crate::db::paging::PageRequest;
use crate::db::reads::visibility;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Filter};

pub fn register(registry: &mut Registry) {
    registry.query::<api::PollEvents>(event_stream::poll);
    registry.query::<api::ListEvents>(audit);
    registry.query::<api::ListConsumers>(consumers);
}

fn audit(db: &Db, caller: &Caller, input: EventFilter) -> Result<Page<EventRecord>> {
    let actor = input.actor.map(|name| resolve::actor(db, caller, &name)).transpose()?;
    let worker = input.worker.map(|name| resolve::worker(db, caller, &name)).transpose()?;
    let among = match input.kind.as_deref() {
        Some(beginning) if !beginning.is_empty() => Among::TypesThatBegin(beginning),
        _ if actor.is_some() || worker.is_some() => Among::All,
        _ => Among::Projects(visibility::visible_projects(db, &caller.actor)?),
    };
    let filter = Filter::with_first(caller.id())
        .and_if("actor = ?v", actor.map(|actor| actor.id))
        .and_if("at >= ?v", input.since)
        .and_if("at < ?v", input.until)
        .and_if("data ->> 'worker' = ?v", worker.map(|worker| worker.name))
        .and(&visibility::event_visible());
    let (window, epoch) = (PageRequest::new(input.limit, input.cursor)?, events::epoch(db)?);
    let found = audit::newest(db, caller.org(), filter, among, window.after.as_ref(), window.limit + 1)?;
    window.page_of(found, audit::Place::of).into_page(|event| event_stream::record(db, epoch, event))
}

fn consumers(db: &Db, _: &Caller, _: Nothing) -> Result<Page<ConsumerStatus>> {
    let status = |cursor: Cursor| {
        let (lag, behind_since) = (cursor.lag(db)?, cursor.behind_since(db)?);
        Ok(ConsumerStatus { name: cursor.id, lag, behind_since, error: cursor.error, retry_at: cursor.retry_at })
    };
    Ok(Page { items: db.all("ORDER BY id", &[])?.into_iter().map(status).collect::<Result<_>>()?, next_cursor: None })
}
