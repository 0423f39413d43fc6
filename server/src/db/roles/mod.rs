//! Roles: templates for agents. Three are built in, and a stored role with the same name overrides
//! a built-in one.

use belay_protocol::api::{Effort, McpServers, Permission};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, RoleId, SkillId};
use belay_protocol::limits::MAX_PAGE_BYTES;

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage};
use crate::db::skills::{self, SkillHolder};
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Record, Scope, Tx, record};

struct BuiltInRole {
    name: &'static str,
    description: &'static str,
    instructions: &'static str,
}

const BUILT_IN_ROLES: [BuiltInRole; 3] = [
    BuiltInRole {
        name: "coder",
        description: "Does a task in code, with tests",
        instructions: include_str!("coder.md"),
    },
    BuiltInRole {
        name: "planner",
        description: "Splits an issue into tasks for others, and reports back",
        instructions: include_str!("planner.md"),
    },
    BuiltInRole {
        name: "reviewer",
        description: "Verifies or rejects the work of others",
        instructions: include_str!("reviewer.md"),
    },
];

record! {
    Role in "roles" {
        id: RoleId,
        org: OrgId,
        name: String,
        /// `None` for a built-in role that has not been edited.
        author: Option<ActorId>,
        description: String,
        runtime: Option<String>,
        model: Option<String>,
        effort: Option<Effort>,
        permission: Permission,
        mcp_servers: Json<McpServers>,
        instructions: String,
    }
}

impl Role {
    pub fn blank(org: OrgId, name: String) -> Self {
        Self {
            id: RoleId::new(),
            org,
            name,
            author: None,
            description: String::new(),
            runtime: None,
            model: None,
            effort: None,
            permission: Permission::Edits,
            mcp_servers: Json::default(),
            instructions: String::new(),
        }
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN_ROLES.iter().any(|role| role.name == self.name)
    }
}

fn built_in_roles(org: OrgId) -> [Role; 3] {
    BUILT_IN_ROLES.map(|role| Role {
        description: role.description.to_owned(),
        instructions: role.instructions.to_owned(),
        ..Role::blank(org, role.name.to_owned())
    })
}

pub fn find_by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Role>> {
    let stored = db.find("WHERE org = ? AND name = ?", &[&org, &name])?;
    Ok(stored.or_else(|| {
        built_in_roles(org)
            .into_iter()
            .find(|role| role.name.eq_ignore_ascii_case(name))
    }))
}

/// Lists the stored and built-in roles together, by name.
pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Role>> {
    let after = page.after.as_deref().unwrap_or_default();
    let limit = page.limit + 1;
    let sql = format!(
        "SELECT {} FROM roles WHERE org = ? AND name > ? ORDER BY name LIMIT ?",
        Role::COLUMNS
    );
    let (mut roles, truncated) =
        db.all_within::<Role>(&sql, &[&org, &after, &(limit as u32)], MAX_PAGE_BYTES)?;

    // If the size limit ended the page early, built-in roles after that point go on a later page.
    let after = after.to_ascii_lowercase();
    let end = match roles.last() {
        Some(last) if truncated => Some(last.name.to_ascii_lowercase()),
        _ => None,
    };
    let is_on_page =
        |role: &Role| role.name > after && end.as_ref().is_none_or(|end| role.name < *end);
    roles.extend(built_in_roles(org).into_iter().filter(is_on_page));
    // The sort is stable, so a stored role comes before the built-in role that it overrides.
    roles.sort_by_key(|role| role.name.to_ascii_lowercase());
    roles.dedup_by(|later, earlier| later.name == earlier.name);
    roles.truncate(limit);
    Ok(page.page_of((roles, truncated), |role| role.name.clone()))
}

pub fn list_with_skill(db: &Db, skill: SkillId) -> Result<Vec<Role>> {
    db.all(
        "WHERE id IN (SELECT holder FROM skill_holders WHERE skill = ?) ORDER BY name",
        &[&skill],
    )
}

pub fn save(tx: &Tx, initiator: Initiator, role: &Role) -> Result<()> {
    tx.execute("DELETE FROM roles WHERE id = ?", &[&role.id])?;
    tx.insert(role)?;
    tx.publish(
        initiator,
        role.org,
        Scope::Org,
        Event::RoleSaved {
            name: role.name.clone(),
        },
    );
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, role: Role) -> Result<()> {
    skills::set_for_holder(tx, SkillHolder::Role(role.id), &[])?;
    tx.execute("DELETE FROM roles WHERE id = ?", &[&role.id])?;
    tx.publish(
        initiator,
        role.org,
        Scope::Org,
        Event::RoleDeleted { name: role.name },
    );
    Ok(())
}
