//! Actors: people and agents, which share one namespace within an organization.

use belay_protocol::api::{ActorKind, ActorStatus, Order, Role};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter, Tx, record};
use crate::{Error, Result};

record! {
    Actor in "actors" {
        id: ActorId,
        org: OrgId,
        name: String,
        kind: ActorKind,
        role: Option<Role>,
        status: ActorStatus,
        created_at: Time,
    }
}

impl Actor {
    pub fn is_agent(&self) -> bool {
        self.kind == ActorKind::Agent
    }

    pub fn is_admin(&self) -> bool {
        self.role >= Some(Role::Admin)
    }
}

/// Creates a person with `role`, or an agent if `role` is `None`.
pub fn create(tx: &Tx, org: OrgId, name: String, role: Option<Role>) -> Result<Actor> {
    if let Some(other) = by_name(tx, org, &name)? {
        return Err(Error::new(
            Code::NameTaken,
            format!("The name is taken by the {} `{}`.", other.kind, other.name),
        ));
    }
    let kind = if role.is_some() {
        ActorKind::Person
    } else {
        ActorKind::Agent
    };
    let actor = Actor {
        id: ActorId::new(),
        org,
        name,
        kind,
        role,
        status: ActorStatus::Active,
        created_at: tx.now,
    };
    tx.insert(&actor)?;
    Ok(actor)
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Actor>> {
    db.find(
        "WHERE org = ? AND name = ? AND status != 'removed'",
        &[&org, &name],
    )
}

/// Lists the actors that have not been removed, by name. `name_part` ignores case.
pub fn list(
    db: &Db,
    org: OrgId,
    name_part: Option<String>,
    kind: Option<ActorKind>,
    page: &PageRequest<String>,
) -> Result<RecordPage<Actor>> {
    let filter = Filter::with_first(org)
        .and("org = ?1 AND status != 'removed'")
        .and_if("instr(lower(name), lower(?v))", name_part)
        .and_if("kind = ?v", kind);
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |actor: &Actor| actor.name.clone()),
    )
}

pub fn active_names(db: &Db, org: OrgId) -> Result<Vec<String>> {
    db.values(
        "SELECT name FROM actors WHERE org = ? AND status != 'removed' AND status = 'active'",
        &[&org],
    )
}

pub fn name(db: &Db, actor: ActorId) -> Result<String> {
    db.value("SELECT name FROM actors WHERE id = ?", &[&actor])
}

pub fn maybe_name(db: &Db, actor: Option<ActorId>) -> Result<Option<String>> {
    actor.map(|actor| name(db, actor)).transpose()
}

/// Returns the names in sorted order.
pub fn names(db: &Db, actors: &[ActorId]) -> Result<Vec<String>> {
    let mut names = actors
        .iter()
        .map(|actor| name(db, *actor))
        .collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

pub fn set_status(tx: &Tx, actor: ActorId, status: ActorStatus) -> Result<()> {
    tx.execute(
        "UPDATE actors SET status = ? WHERE id = ?",
        &[&status, &actor],
    )?;
    Ok(())
}
