//! Decides who is told of an attention item, and raises one again while it goes unanswered.

use std::time::Duration;

use belay_protocol::api::{AttentionKind, AttentionStage};
use belay_protocol::events::Event;
use belay_protocol::ids::AttentionId;

use crate::Result;
use crate::db::events::Stored;
use crate::db::identity::actors::Actor;
use crate::db::inbox::{self, Item};
use crate::db::notifications::destinations::{self, Destination};
use crate::db::notifications::queue::{self, Entry};
use crate::db::notifications::settings;
use crate::db::reads::visibility;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

pub fn handle(tx: &Tx, event: &Stored) -> Result<()> {
    match event.data.0 {
        Event::AttentionOpened { item, .. } | Event::AttentionRaised { item, .. } => {
            inbox::find(tx, item)?.map_or(Ok(()), |item| tell_of(tx, &item))
        }
        Event::AttentionClosed { item, .. } => timers::clear(tx, Timer::Remind(item)),
        _ => Ok(()),
    }
}

fn tell_of(tx: &Tx, item: &Item) -> Result<()> {
    for destination in destinations::of_org(tx, item.org)? {
        if wants(tx, &destination, item)? {
            let Item { id, stage, kind, conversation, summary, .. } = item.clone();
            let notification = queue::gathering(tx, Initiator::System, &destination)?;
            queue::add(tx, &Entry { notification, item: id, stage, kind, conversation, summary })?;
        }
    }
    let only_informs =
        matches!(item.kind, AttentionKind::Mention | AttentionKind::BudgetWarning | AttentionKind::Paused);
    let patience = Duration::from_secs(settings::of(tx, item.org)?.remind_seconds.into());
    if only_informs || patience.is_zero() || item.stage == AttentionStage::Escalated {
        return Ok(());
    }
    timers::set(tx, Timer::Remind(item.id), tx.now + patience)
}

fn wants(db: &Db, destination: &Destination, item: &Item) -> Result<bool> {
    let kinds = &destination.kinds.0;
    if item.subject == destination.id.0.into_bytes() || !(kinds.is_empty() || kinds.contains(&item.kind)) {
        return Ok(false);
    }
    let Some(person) = destination.person else { return Ok(item.kind != AttentionKind::Mention) };
    let in_inbox =
        format!("SELECT EXISTS (SELECT 1 FROM attention WHERE id = ?2 AND {})", visibility::inbox_item_visible());
    db.value(&in_inbox, &[&person, &item.id])
}

pub fn remind(tx: &Tx, item: AttentionId) -> Result<()> {
    match inbox::find(tx, item)? {
        Some(item) if settings::of(tx, item.org)?.remind_seconds > 0 => {
            inbox::raise_again(tx, Initiator::System, &item)
        }
        _ => Ok(()),
    }
}

pub fn remove(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    inbox::keep(tx, initiator, AttentionKind::FailedDestination, destination.id.0, None)?;
    destinations::delete(tx, initiator, destination)
}

/// A person's own destinations go when they do.
pub fn forget(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    let all = destinations::of_org(tx, person.org)?;
    all.iter().filter(|it| it.person == Some(person.id)).try_for_each(|destination| remove(tx, initiator, destination))
}
