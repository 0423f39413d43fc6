//! Reflections, their settings, and lessons. A lesson is a short record of something that happened
//! to an agent's task. It is deleted once a reflection has covered it.

use belay_protocol::ids::{ActorId, ProjectId, WorkItemId};

use crate::Result;
use crate::store::{Db, Tx, record};

/// The limit for one agent in one project. The oldest lessons are deleted first.
const MAX_LESSONS: u32 = 50;

record! {
    ReflectionSettings in "reflection_settings" {
        agent: ActorId,
        enabled: bool,
        /// How long lessons are collected before an automatic reflection is queued.
        after_seconds: u32,
        token_budget: u32,
    }
}

record! {
    Reflection in "reflections" {
        item: WorkItemId,
        agent: ActorId,
        project: ProjectId,
        /// The id of the last lesson that the reflection covers.
        through: i64,
        /// The tokens used so far.
        tokens: i64,
    }
}

pub fn get_settings(db: &Db, agent: ActorId) -> Result<ReflectionSettings> {
    let defaults = ReflectionSettings {
        agent,
        enabled: false,
        after_seconds: 6 * 60 * 60,
        token_budget: 500_000,
    };
    Ok(db.find("WHERE agent = ?", &[&agent])?.unwrap_or(defaults))
}

pub fn save_settings(tx: &Tx, settings: &ReflectionSettings) -> Result<()> {
    tx.execute(
        "DELETE FROM reflection_settings WHERE agent = ?",
        &[&settings.agent],
    )?;
    tx.insert(settings)
}

pub fn add_lesson(tx: &Tx, agent: ActorId, project: ProjectId, text: &str) -> Result<()> {
    tx.execute(
        "INSERT INTO lessons (agent, project, text) VALUES (?, ?, ?)",
        &[&agent, &project, &text],
    )?;
    tx.execute(
        "DELETE FROM lessons WHERE id IN
         (SELECT id FROM lessons WHERE agent = ? AND project = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        &[&agent, &project, &MAX_LESSONS],
    )?;
    Ok(())
}

/// A summary of the lessons in one project that an agent has not reflected on.
pub struct PendingLessons {
    pub project: ProjectId,
    pub count: u32,
    pub last_id: i64,
}

pub fn pending_lessons_by_project(db: &Db, agent: ActorId) -> Result<Vec<PendingLessons>> {
    db.rows(
        "SELECT project, count(*), max(id) FROM lessons WHERE agent = ? GROUP BY project",
        &[&agent],
        |row| {
            Ok(PendingLessons {
                project: row.get(0)?,
                count: row.get(1)?,
                last_id: row.get(2)?,
            })
        },
    )
}

pub fn create(tx: &Tx, reflection: &Reflection) -> Result<()> {
    tx.insert(reflection)
}

pub fn find_for_item(db: &Db, item: WorkItemId) -> Result<Option<Reflection>> {
    db.find("WHERE item = ?", &[&item])
}

/// Makes a reflection that is about to start also cover the lessons added while it was queued.
pub fn cover_new_lessons(tx: &Tx, item: WorkItemId) -> Result<()> {
    let sql = "UPDATE reflections SET through = (SELECT coalesce(max(id), 0) FROM lessons) WHERE item = ?";
    tx.execute(sql, &[&item])?;
    Ok(())
}

/// The texts of the lessons that a reflection covers, oldest first.
pub fn list_covered_lessons(db: &Db, reflection: &Reflection) -> Result<Vec<String>> {
    let sql = "SELECT text FROM lessons WHERE agent = ? AND project = ? AND id <= ? ORDER BY id";
    db.values(
        sql,
        &[&reflection.agent, &reflection.project, &reflection.through],
    )
}

pub fn delete_covered_lessons(tx: &Tx, reflection: &Reflection) -> Result<()> {
    let sql = "DELETE FROM lessons WHERE agent = ? AND project = ? AND id <= ?";
    tx.execute(
        sql,
        &[&reflection.agent, &reflection.project, &reflection.through],
    )?;
    Ok(())
}

pub fn add_tokens(tx: &Tx, item: WorkItemId, tokens: i64) -> Result<()> {
    tx.execute(
        "UPDATE reflections SET tokens = tokens + ? WHERE item = ?",
        &[&tokens, &item],
    )?;
    Ok(())
}
