//! Destinations: the webhooks, chat services and mail servers that notifications are sent to.

use belay_protocol::api::{DestinationKind, InboxItemKind, Order};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, DestinationId, OrgId};
use belay_protocol::time::Time;

use super::daily_reports;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

const MAX_DESTINATIONS_PER_ORG: usize = 100;

record! {
    Destination in "destinations" {
        id: DestinationId,
        org: OrgId,
        name: String,
        kind: DestinationKind,
        host: String,
        /// The `NewDestination` request as JSON, encrypted with the id as its context.
        address: Vec<u8>,
        /// If set, the destination gets only the items in this person's inbox.
        person: Option<ActorId>,
        /// The kinds of inbox item to send. Empty means all kinds.
        kinds: Json<Vec<InboxItemKind>>,
        creator: ActorId,
        created_at: Time,
    }
}

impl Destination {
    /// The person whose private content may be sent here: only one who created the destination for
    /// themselves. An admin can create a destination in any person's name, but has no right to
    /// private content.
    pub fn private_reader(&self) -> Option<ActorId> {
        self.person.filter(|person| *person == self.creator)
    }
}

pub fn list_for_org(db: &Db, org: OrgId) -> Result<Vec<Destination>> {
    db.all("WHERE org = ?", &[&org])
}

pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Destination>> {
    let filter = Filter::with_first(org).and("org = ?1");
    let by_name = Sort::by("name", Order::Asc, |destination: &Destination| {
        destination.name.clone()
    });
    page.list(db, filter, by_name)
}

pub fn find_by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Destination>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn create(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    let Destination { org, name, .. } = destination;
    if find_by_name(tx, *org, name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already a destination named `{name}`."),
        ));
    }
    if list_for_org(tx, *org)?.len() >= MAX_DESTINATIONS_PER_ORG {
        let message =
            format!("An organization can have at most {MAX_DESTINATIONS_PER_ORG} destinations.");
        return Err(Error::new(Code::LimitExceeded, message));
    }
    tx.publish(
        initiator,
        *org,
        Scope::Org,
        Event::DestinationCreated {
            destination: name.clone(),
        },
    );
    tx.insert(destination)
}

pub fn delete(tx: &Tx, initiator: Initiator, destination: &Destination) -> Result<()> {
    let event = Event::DestinationDeleted {
        destination: destination.name.clone(),
    };
    tx.publish(initiator, destination.org, Scope::Org, event);
    daily_reports::delete(tx, destination.id)?;
    tx.execute("DELETE FROM destinations WHERE id = ?", &[&destination.id])?;
    Ok(())
}
