//! Finding people and agents.

use belay_protocol::api::{self, ActorFilter, Me, Nothing, Order, Page};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::identity::actors::Actor;
use crate::db::identity::orgs::Org;
use crate::db::paging::{PageRequest, Sort};
use crate::services::authz::caller::Caller;
use crate::store::{Db, Filter};

pub fn register(registry: &mut Registry) {
    registry.query::<api::GetMe>(me);
    registry.query::<api::FindPeople>(find);
}

pub fn view(actor: Actor) -> api::Actor {
    api::Actor { id: actor.id, name: actor.name, kind: actor.kind, role: actor.role, status: actor.status }
}

fn me(db: &Db, caller: &Caller, _: Nothing) -> Result<Me> {
    let organization = db.get::<Org>(caller.org())?.name;
    Ok(Me { actor: view(caller.actor.clone()), organization, version: belay_protocol::VERSION.to_owned() })
}

fn find(db: &Db, caller: &Caller, input: ActorFilter) -> Result<Page<api::Actor>> {
    let filter = Filter::with_first(caller.org())
        .and("org = ?1 AND status != 'removed'")
        .and_if("instr(lower(name), lower(?v))", input.q)
        .and_if("kind = ?v", input.kind);
    let by_name = Sort::by("name", Order::Asc, |actor: &Actor| actor.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|actor| Ok(view(actor)))
}
