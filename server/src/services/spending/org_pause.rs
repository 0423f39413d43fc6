//! The effects of an organization pause: runs stop, no work starts, and an inbox item says so.

use belay_protocol::api::{InboxItemKind, Waiting, WaitingReason};
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::spending::org_pauses::{self, OrgPause};
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::services::spending;
use crate::store::{Db, Tx};

/// What happens to the runs that are active when a pause begins.
#[derive(Clone, Copy, PartialEq)]
pub enum ActiveRuns {
    Stop,
    LetFinish,
}

pub fn begin(
    tx: &Tx,
    initiator: Initiator,
    pause: &OrgPause,
    active_runs: ActiveRuns,
) -> Result<()> {
    org_pauses::begin(tx, initiator, pause)?;
    if active_runs == ActiveRuns::Stop {
        tx.emit(
            initiator,
            DomainEvent::CascadeRequested(Cascade::StopRuns(pause.org)),
        );
    }
    Ok(())
}

pub fn blocked_reason(db: &Db, org: OrgId) -> Result<Option<Waiting>> {
    let Some(pause) = org_pauses::find(db, org)? else {
        return Ok(None);
    };
    let paused_by = actors::name(db, pause.person)?;
    let detail = match pause.reason {
        Some(reason) => format!("{paused_by} has paused all agents: {reason}"),
        None => format!("{paused_by} has paused all agents."),
    };
    Ok(Some(Waiting {
        reason: WaitingReason::Paused,
        detail,
        on: Some(paused_by),
        until: None,
    }))
}

/// Updates the inbox item, and requests a dispatch in case the pause has ended.
pub fn reconcile(tx: &Tx, org: OrgId) -> Result<()> {
    let item = blocked_reason(tx, org)?
        .map(|waiting| InboxItem::new(tx, org, InboxItemKind::Paused, org.0, &waiting.detail));
    inbox::upsert_or_close(tx, Initiator::System, InboxItemKind::Paused, org.0, item)?;
    spending::request_dispatch_for_org(tx, org)
}
