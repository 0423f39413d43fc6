//! People and agents, which share one set of names within an organization.

use belay_protocol::api::{ActorKind, ActorStatus, Role};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;

use crate::store::{Db, Tx, record};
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

/// Creates a person with this role, or without one an agent.
pub fn create(tx: &Tx, org: OrgId, name: String, role: Option<Role>) -> Result<Actor> {
    if let Some(other) = by_name(tx, org, &name)? {
        return Err(Error::new(Code::NameTaken, format!("The {} `{}` already has that name.", other.kind, other.name)));
    }
    let kind = if role.is_some() { ActorKind::Person } else { ActorKind::Agent };
    let actor = Actor { id: ActorId::random(), org, name, kind, role, status: ActorStatus::Active, created_at: tx.now };
    tx.insert(&actor)?;
    Ok(actor)
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Actor>> {
    db.find("WHERE org = ? AND name = ? AND status != 'removed'", &[&org, &name])
}

pub fn active_names(db: &Db, org: OrgId) -> Result<Vec<String>> {
    db.values("SELECT name FROM actors WHERE org = ? AND status != 'removed' AND status = 'active'", &[&org])
}

pub fn name(db: &Db, actor: ActorId) -> Result<String> {
    db.value("SELECT name FROM actors WHERE id = ?", &[&actor])
}

pub fn maybe_name(db: &Db, actor: Option<ActorId>) -> Result<Option<String>> {
    actor.map(|actor| name(db, actor)).transpose()
}

pub fn names(db: &Db, actors: &[ActorId]) -> Result<Vec<String>> {
    let mut names = actors.iter().map(|actor| name(db, *actor)).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

pub fn set_status(tx: &Tx, actor: ActorId, status: ActorStatus) -> Result<()> {
    tx.execute("UPDATE actors SET status = ? WHERE id = ?", &[&status, &actor]).map(drop)
}
