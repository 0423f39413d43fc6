//! Skills, their files, and which agents and roles hold them.

use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, SkillId};
use belay_protocol::time::Time;
use rusqlite::ToSql;

use crate::Result;
use crate::db::agents::Agent;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    Skill in "skills" {
        id: SkillId,
        org: OrgId,
        name: String,
        author: ActorId,
        size: u32,
        updated_at: Time,
        description: String,
    }
}

record! {
    File in "skill_files" {
        skill: SkillId,
        path: String,
        executable: bool,
        content: Vec<u8>,
    }
}

pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Skill>> {
    db.find("WHERE org = ? AND name = ?", &[&org, &name])
}

pub fn files(db: &Db, skill: SkillId) -> Result<Vec<File>> {
    db.all("WHERE skill = ? ORDER BY path", &[&skill])
}

/// `holder` is the id of an agent or of a role.
pub fn held_by(db: &Db, holder: &dyn ToSql) -> Result<Vec<Skill>> {
    db.all("WHERE id IN (SELECT skill FROM skill_holders WHERE holder = ?) ORDER BY name", &[holder])
}

pub fn names_held_by(db: &Db, holder: &dyn ToSql) -> Result<Vec<String>> {
    Ok(held_by(db, holder)?.into_iter().map(|skill| skill.name).collect())
}

/// Those that can still run.
pub fn agents_with(db: &Db, skill: SkillId) -> Result<Vec<Agent>> {
    let clause = "WHERE id IN (SELECT holder FROM skill_holders WHERE skill = ?) AND lifecycle != 'archived'";
    db.all(&format!("{clause} ORDER BY name"), &[&skill])
}

/// Replaces all that an agent or a role holds.
pub fn give(tx: &Tx, holder: &dyn ToSql, skills: &[SkillId]) -> Result<()> {
    tx.execute("DELETE FROM skill_holders WHERE holder = ?", &[holder])?;
    let hold = "INSERT OR IGNORE INTO skill_holders (holder, skill) VALUES (?, ?)";
    skills.iter().try_for_each(|skill| tx.execute(hold, &[holder, skill]).map(drop))
}

pub fn save(tx: &Tx, initiator: Initiator, skill: &Skill, files: &[File]) -> Result<()> {
    let update = "UPDATE skills SET size = ?, updated_at = ?, description = ? WHERE id = ?";
    if tx.execute(update, &[&skill.size, &skill.updated_at, &skill.description, &skill.id])? == 0 {
        tx.insert(skill)?;
    }
    tx.execute("DELETE FROM skill_files WHERE skill = ?", &[&skill.id])?;
    files.iter().try_for_each(|file| tx.insert(file))?;
    tx.publish(initiator, skill.org, Scope::Org, Event::SkillSaved { name: skill.name.clone() });
    Ok(())
}

pub fn delete(tx: &Tx, initiator: Initiator, skill: Skill) -> Result<()> {
    tx.execute("DELETE FROM skills WHERE id = ?", &[&skill.id])?;
    tx.publish(initiator, skill.org, Scope::Org, Event::SkillDeleted { name: skill.name });
    Ok(())
}
