//! The switch that pauses a whole organization.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Scope, Tx, record};

record! {
    OrgPause in "org_pauses" {
        org: OrgId,
        person: ActorId,
        reason: Option<String>,
        since: Time,
    }
}

pub fn of(db: &Db, org: OrgId) -> Result<Option<OrgPause>> {
    db.find("WHERE org = ?", &[&org])
}

/// Pausing twice leaves the first pause as it is.
pub fn begin(tx: &Tx, pause: &OrgPause) -> Result<()> {
    if of(tx, pause.org)?.is_none() {
        tx.insert(pause)?;
        tx.raise(pause.org, Scope::Org, Event::OrganizationPaused {});
    }
    Ok(())
}

pub fn end(tx: &Tx, org: OrgId) -> Result<()> {
    if tx.execute("DELETE FROM org_pauses WHERE org = ?", &[&org])? > 0 {
        tx.raise(org, Scope::Org, Event::OrganizationResumed {});
    }
    Ok(())
}
