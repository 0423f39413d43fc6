//! Looking up people and agents, including the caller.

use belay_protocol::api::{self, ActorFilter, Me, NoInput, Page};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::orgs::Org;
use crate::db::paging::PageRequest;
use crate::services::authz::caller::Caller;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetMe>(get_me);
    registry.query::<api::FindPeople>(find);
}

pub fn view(actor: Actor) -> api::Actor {
    api::Actor {
        id: actor.id,
        name: actor.name,
        kind: actor.kind,
        role: actor.role,
        status: actor.status,
    }
}

fn get_me(db: &Db, caller: &Caller, _: NoInput) -> Result<Me> {
    let organization = db.get::<Org>(caller.org())?.name;
    Ok(Me {
        actor: view(caller.actor.clone()),
        organization,
        version: belay_protocol::VERSION.to_owned(),
    })
}

fn find(db: &Db, caller: &Caller, input: ActorFilter) -> Result<Page<api::Actor>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    actors::list(db, caller.org(), input.q, input.kind, &page)?.into_page(|actor| Ok(view(actor)))
}
