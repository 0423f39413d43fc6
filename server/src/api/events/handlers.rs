//! Handlers that poll for events, list the audit trail, and report consumer lag.

use belay_protocol::api::{self, ConsumerStatus, EventFilter, NoInput, Page};
use belay_protocol::events::EventRecord;

use super::event_stream;
use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::events::{self, consumer_cursors};
use crate::db::paging::PageRequest;
use crate::db::reads::audit_trail::{self, AuditFilter};
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::PollEvents>(event_stream::poll);
    registry.query::<api::ListEvents>(list_audit_trail);
    registry.query::<api::ListConsumers>(list_consumers);
}

fn list_audit_trail(db: &Db, caller: &Caller, input: EventFilter) -> Result<Page<EventRecord>> {
    let actor = input
        .actor
        .map(|name| resolve::actor(db, caller, &name))
        .transpose()?;
    let worker = input
        .worker
        .map(|name| resolve::worker(db, caller, &name))
        .transpose()?;
    let filter = AuditFilter {
        type_prefix: input.kind,
        actor: actor.map(|actor| actor.id),
        worker_name: worker.map(|worker| worker.name),
        since: input.since,
        until: input.until,
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    let epoch = events::current_epoch(db)?;
    audit_trail::list(db, &caller.actor, filter, &page)?
        .into_page(|event| event_stream::stored_record(db, epoch, event))
}

fn list_consumers(db: &Db, _: &Caller, _: NoInput) -> Result<Page<ConsumerStatus>> {
    let mut items = Vec::new();
    for cursor in consumer_cursors::list(db)? {
        items.push(ConsumerStatus {
            lag: cursor.lag(db)?,
            behind_since: cursor.behind_since(db)?,
            name: cursor.id,
            error: cursor.error,
            retry_at: cursor.retry_at,
        });
    }
    Ok(Page {
        items,
        next_cursor: None,
    })
}
