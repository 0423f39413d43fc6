//! What the organization's pause does.

use belay_protocol::api::{AttentionKind, Waiting, WaitingReason};
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::db::identity::actors;
use crate::db::inbox::{self, Item};
use crate::db::spending::org_pauses::{self, OrgPause};
use crate::domain_events::Initiator;
use crate::services::spending;
use crate::store::{Db, Tx};

pub fn begin(tx: &Tx, initiator: Initiator, pause: &OrgPause, let_finish: bool) -> Result<()> {
    org_pauses::begin(tx, initiator, pause)?;
    spending::stop_runs(tx, initiator, pause.org, |_| !let_finish)
}

pub fn gate(db: &Db, org: OrgId) -> Result<Option<Waiting>> {
    let Some(pause) = org_pauses::of(db, org)? else { return Ok(None) };
    let by = actors::name(db, pause.person)?;
    let why = pause.reason.map_or(".".to_owned(), |reason| format!(": {reason}"));
    let detail = format!("{by} has paused all agents{why}");
    Ok(Some(Waiting { reason: WaitingReason::Paused, detail, on: Some(by), until: None }))
}

pub fn follow(tx: &Tx, org: OrgId) -> Result<()> {
    let item = gate(tx, org)?.map(|waiting| Item::new(tx, org, AttentionKind::Paused, org.0, &waiting.detail));
    inbox::keep(tx, Initiator::System, AttentionKind::Paused, org.0, item)?;
    spending::look_for_work(tx, org)
}
