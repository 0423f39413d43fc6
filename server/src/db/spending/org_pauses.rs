//! Pauses that stop all agents of an organization.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;

use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};

record! {
    OrgPause in "org_pauses" {
        org: OrgId,
        /// Who paused the organization.
        person: ActorId,
        reason: Option<String>,
        since: Time,
    }
}

pub fn find(db: &Db, org: OrgId) -> Result<Option<OrgPause>> {
    db.find("WHERE org = ?", &[&org])
}

/// Pausing twice leaves the first pause as it is.
pub fn begin(tx: &Tx, initiator: Initiator, pause: &OrgPause) -> Result<()> {
    if find(tx, pause.org)?.is_none() {
        tx.insert(pause)?;
        tx.publish(
            initiator,
            pause.org,
            Scope::Org,
            Event::OrganizationPaused {},
        );
        tx.emit(initiator, DomainEvent::OrgPauseChanged(pause.org));
    }
    Ok(())
}

pub fn end(tx: &Tx, initiator: Initiator, org: OrgId) -> Result<()> {
    if tx.execute("DELETE FROM org_pauses WHERE org = ?", &[&org])? > 0 {
        tx.publish(initiator, org, Scope::Org, Event::OrganizationResumed {});
        tx.emit(initiator, DomainEvent::OrgPauseChanged(org));
    }
    Ok(())
}
