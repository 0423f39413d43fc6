//! Skills, their files, and the agents and roles that have them.

use belay_protocol::api::Order;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, RoleId, SkillId};
use belay_protocol::time::Time;
use rusqlite::ToSql;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};

record! {
    Skill in "skills" {
        id: SkillId,
        org: OrgId,
        name: String,
        author: ActorId,
        /// The total size of its files, in bytes.
        size: u32,
        updated_at: Time,
        description: String,
    }
}

record! {
    SkillFileContent in "skill_files" {
        path: String,
        executable: bool,
        content: Vec<u8>,
    }
}

/// An agent or a role that can have skills.
#[derive(Clone, Copy)]
pub enum SkillHolder {
    Agent(ActorId),
    Role(RoleId),
}

impl SkillHolder {
    fn id(&self) -> &dyn ToSql {
        match self {
            Self::Agent(id) => id,
            Self::Role(id) => id,
        }
    }
}

pub fn find_by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Skill>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Skill>> {
    let filter = Filter::with_first(org).and("org = ?1");
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |skill: &Skill| skill.name.clone()),
    )
}

pub fn list_files(db: &Db, skill: SkillId) -> Result<Vec<SkillFileContent>> {
    db.all("WHERE skill = ? ORDER BY path", &[&skill])
}

pub fn list_for_holder(db: &Db, holder: SkillHolder) -> Result<Vec<Skill>> {
    db.all(
        "WHERE id IN (SELECT skill FROM skill_holders WHERE holder = ?) ORDER BY name",
        &[holder.id()],
    )
}

/// The bytes that an agent's skills add to a launch. Each file has 16 bytes of framing at most.
pub fn launch_bytes(db: &Db, agent: ActorId) -> Result<usize> {
    let bytes: u32 = db.value(
        "SELECT coalesce(sum(length(content) + octet_length(path) + 16), 0) FROM skill_files
         WHERE skill IN (SELECT skill FROM skill_holders WHERE holder = ?)",
        &[&agent],
    )?;
    Ok(bytes as usize)
}

pub fn names_for_holder(db: &Db, holder: SkillHolder) -> Result<Vec<String>> {
    Ok(list_for_holder(db, holder)?
        .into_iter()
        .map(|skill| skill.name)
        .collect())
}

/// The agents that have a skill, except those that are archived.
pub fn list_agents(db: &Db, skill: SkillId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE id IN (SELECT holder FROM skill_holders WHERE skill = ?) AND lifecycle != 'archived'
         ORDER BY name",
        &[&skill],
    )
}

/// Replaces all the skills of an agent or a role. A skill that no longer exists is left out.
pub fn set_for_holder(tx: &Tx, holder: SkillHolder, skills: &[SkillId]) -> Result<()> {
    tx.execute("DELETE FROM skill_holders WHERE holder = ?", &[holder.id()])?;
    for skill in skills {
        tx.execute(
            "INSERT OR IGNORE INTO skill_holders (holder, skill) SELECT ?, id FROM skills WHERE id = ?",
            &[holder.id(), skill],
        )?;
    }
    Ok(())
}

/// Creates or updates a skill, and replaces all its files.
pub fn save(
    tx: &Tx,
    initiator: Initiator,
    skill: &Skill,
    files: &[SkillFileContent],
) -> Result<()> {
    let update = "UPDATE skills SET size = ?, updated_at = ?, description = ? WHERE id = ?";
    if tx.execute(
        update,
        &[
            &skill.size,
            &skill.updated_at,
            &skill.description,
            &skill.id,
        ],
    )? == 0
    {
        tx.insert(skill)?;
    }
    tx.execute("DELETE FROM skill_files WHERE skill = ?", &[&skill.id])?;
    for file in files {
        tx.execute(
            "INSERT INTO skill_files (skill, path, executable, content) VALUES (?, ?, ?, ?)",
            &[&skill.id, &file.path, &file.executable, &file.content],
        )?;
    }
    tx.publish(
        initiator,
        skill.org,
        Scope::Org,
        Event::SkillSaved {
            name: skill.name.clone(),
        },
    );
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, skill: Skill) -> Result<()> {
    tx.execute("DELETE FROM skills WHERE id = ?", &[&skill.id])?;
    tx.publish(
        initiator,
        skill.org,
        Scope::Org,
        Event::SkillDeleted { name: skill.name },
    );
    Ok(())
}
