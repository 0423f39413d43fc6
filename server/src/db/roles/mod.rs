//! Templates for agents. Three are built in, and a stored role of the same name stands in for one of those.

use belay_protocol::api::{McpServers, Permission};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, RoleId, SkillId};
use belay_protocol::limits::PAGE_BYTES;

use crate::Result;
use crate::db::skills;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Record, Scope, Tx, record};

/// Name, description and instructions.
const BUILT_IN: [(&str, &str, &str); 3] = [
    ("coder", "Does a task in code, with tests", include_str!("coder.md")),
    ("planner", "Splits an issue into tasks for others, and reports back", include_str!("planner.md")),
    ("reviewer", "Verifies or rejects the work of others", include_str!("reviewer.md")),
];

record! {
    Role in "roles" {
        id: RoleId,
        org: OrgId,
        name: String,
        /// A built-in role has none until it is edited.
        author: Option<ActorId>,
        description: String,
        runtime: Option<String>,
        model: Option<String>,
        permission: Permission,
        mcp_servers: Json<McpServers>,
        instructions: String,
    }
}

impl Role {
    pub fn blank(org: OrgId, name: String) -> Self {
        Self {
            id: RoleId::random(),
            org,
            name,
            author: None,
            description: String::new(),
            runtime: None,
            model: None,
            permission: Permission::Edits,
            mcp_servers: Json::default(),
            instructions: String::new(),
        }
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|(name, ..)| *name == self.name)
    }
}

fn built_in(org: OrgId) -> [Role; 3] {
    BUILT_IN.map(|(name, description, instructions)| Role {
        description: description.to_owned(),
        instructions: instructions.to_owned(),
        ..Role::blank(org, name.to_owned())
    })
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Role>> {
    let stored = db.find("WHERE org = ? AND name = ?", &[&org, &name])?;
    Ok(stored.or_else(|| built_in(org).into_iter().find(|role| role.name.eq_ignore_ascii_case(name))))
}

/// The first `limit` roles whose names come after `after`, and whether their size cut that short.
pub fn listed(db: &Db, org: OrgId, after: &str, limit: usize) -> Result<(Vec<Role>, bool)> {
    let sql = format!("SELECT {} FROM roles WHERE org = ? AND name > ? ORDER BY name LIMIT ?", Role::COLUMNS);
    let (mut roles, cut): (Vec<Role>, _) = db.some(&sql, &[&org, &after, &(limit as u32)], PAGE_BYTES)?;
    let (after, end) =
        (after.to_ascii_lowercase(), roles.last().filter(|_| cut).map(|it| it.name.to_ascii_lowercase()));
    let within = |role: &Role| role.name > after && end.as_ref().is_none_or(|end| role.name < *end);
    roles.extend(built_in(org).into_iter().filter(within));
    // The sort is stable, so of two with one name the stored one stays.
    roles.sort_by_key(|role| role.name.to_ascii_lowercase());
    roles.dedup_by(|one, other| one.name == other.name);
    roles.truncate(limit);
    Ok((roles, cut))
}

pub fn with_skill(db: &Db, skill: SkillId) -> Result<Vec<Role>> {
    db.all("WHERE id IN (SELECT holder FROM skill_holders WHERE skill = ?) ORDER BY name", &[&skill])
}

pub fn save(tx: &Tx, initiator: Initiator, role: &Role) -> Result<()> {
    tx.execute("DELETE FROM roles WHERE id = ?", &[&role.id])?;
    tx.insert(role)?;
    tx.publish(initiator, role.org, Scope::Org, Event::RoleSaved { name: role.name.clone() });
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, role: Role) -> Result<()> {
    skills::give(tx, &role.id, &[])?;
    tx.execute("DELETE FROM roles WHERE id = ?", &[&role.id])?;
    tx.publish(initiator, role.org, Scope::Org, Event::RoleDeleted { name: role.name });
    Ok(())
}
