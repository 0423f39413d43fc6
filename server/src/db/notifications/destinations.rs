//! The places that notifications go to.

use belay_protocol::api::{AttentionKind, DestinationKind};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, DestinationId, OrgId};
use belay_protocol::time::Time;

use crate::domain_events::Initiator;
use crate::store::{Db, Json, Scope, Tx, record};
use crate::{Error, Result};

const MOST: usize = 100;

record! {
    Destination in "destinations" {
        id: DestinationId,
        org: OrgId,
        name: String,
        kind: DestinationKind,
        host: String,
        /// The request that made it, sealed with the id as its context.
        address: Vec<u8>,
        person: Option<ActorId>,
        kinds: Json<Vec<AttentionKind>>,
        creator: ActorId,
        created_at: Time,
    }
}

pub fn of_org(db: &Db, org: OrgId) -> Result<Vec<Destination>> {
    db.all("WHERE org = ?", &[&org])
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Destination>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn create(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    let Destination { org, name, .. } = destination;
    if by_name(tx, *org, name)?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is already a destination named `{name}`.")));
    }
    if of_org(tx, *org)?.len() >= MOST {
        return Err(Error::new(Code::LimitExceeded, format!("An organization has at most {MOST} destinations.")));
    }
    tx.publish(initiator, *org, Scope::Org, Event::DestinationCreated { destination: name.clone() });
    tx.insert(destination)
}

pub fn delete(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    tx.publish(
        initiator,
        destination.org,
        Scope::Org,
        Event::DestinationDeleted { destination: destination.name.clone() },
    );
    tx.execute("DELETE FROM destinations WHERE id = ?", &[&destination.id]).map(drop)
}
