//! The lessons that an agent has not reflected on, its settings for reflection, and what each reflection covers.

use belay_protocol::ids::{ActorId, ProjectId, WorkItemId};

use crate::Result;
use crate::store::{Db, Tx, record};

/// Of one agent in one project. Older ones give way.
const MOST_LESSONS: u32 = 50;

record! {
    Settings in "reflection_settings" {
        agent: ActorId,
        enabled: bool,
        after_seconds: u32,
        token_budget: u32,
    }
}

record! {
    Reflection in "reflections" {
        item: WorkItemId,
        agent: ActorId,
        project: ProjectId,
        /// The last lesson that it covers.
        through: i64,
        tokens: i64,
    }
}

pub fn settings(db: &Db, agent: ActorId) -> Result<Settings> {
    let defaults = Settings { agent, enabled: false, after_seconds: 6 * 60 * 60, token_budget: 500_000 };
    Ok(db.find("WHERE agent = ?", &[&agent])?.unwrap_or(defaults))
}

pub fn configure(tx: &Tx, settings: &Settings) -> Result<()> {
    tx.execute("DELETE FROM reflection_settings WHERE agent = ?", &[&settings.agent])?;
    tx.insert(settings)
}

pub fn learn(tx: &Tx, agent: ActorId, project: ProjectId, text: &str) -> Result<()> {
    tx.execute("INSERT INTO lessons (agent, project, text) VALUES (?, ?, ?)", &[&agent, &project, &text])?;
    tx.execute(
        "DELETE FROM lessons WHERE id IN
         (SELECT id FROM lessons WHERE agent = ? AND project = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        &[&agent, &project, &MOST_LESSONS],
    )
    .map(drop)
}

/// What an agent has not reflected on in one project.
pub struct News {
    pub project: ProjectId,
    pub count: u32,
    pub last: i64,
}

pub fn news(db: &Db, agent: ActorId) -> Result<Vec<News>> {
    db.rows("SELECT project, count(*), max(id) FROM lessons WHERE agent = ? GROUP BY project", &[&agent], |row| {
        Ok(News { project: row.get(0)?, count: row.get(1)?, last: row.get(2)? })
    })
}

pub fn begin(tx: &Tx, reflection: &Reflection) -> Result<()> {
    tx.insert(reflection)
}

pub fn of_item(db: &Db, item: WorkItemId) -> Result<Option<Reflection>> {
    db.find("WHERE item = ?", &[&item])
}

/// Has a reflection that is about to start cover what has happened while it was queued.
pub fn catch_up(tx: &Tx, item: WorkItemId) -> Result<()> {
    let sql = "UPDATE reflections SET through = (SELECT coalesce(max(id), 0) FROM lessons) WHERE item = ?";
    tx.execute(sql, &[&item]).map(drop)
}

/// Oldest first.
pub fn lessons(db: &Db, of: &Reflection) -> Result<Vec<String>> {
    let sql = "SELECT text FROM lessons WHERE agent = ? AND project = ? AND id <= ? ORDER BY id";
    db.values(sql, &[&of.agent, &of.project, &of.through])
}

pub fn use_up_lessons(tx: &Tx, of: &Reflection) -> Result<()> {
    let sql = "DELETE FROM lessons WHERE agent = ? AND project = ? AND id <= ?";
    tx.execute(sql, &[&of.agent, &of.project, &of.through]).map(drop)
}

pub fn charge(tx: &Tx, item: WorkItemId, tokens: i64) -> Result<()> {
    tx.execute("UPDATE reflections SET tokens = tokens + ? WHERE item = ?", &[&tokens, &item]).map(drop)
}
