//! What came of each tick of a schedule, and of each request to a trigger.

use belay_protocol::api::{self, FiringOutcome};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::Result;
use crate::store::{Db, Json, Tx, record};

/// Of those that made no task. The others are kept, like their tasks.
const KEPT: u32 = 100;

record! {
    Firing in "firings" {
        id: i64,
        at: Time,
        outcome: FiringOutcome,
        delivery: Option<String>,
        tasks: Json<Vec<String>>,
        detail: Option<String>,
    }
}

impl From<Firing> for api::Firing {
    fn from(Firing { id, at, outcome, delivery, tasks, detail }: Firing) -> Self {
        Self { id, at, outcome, detail, tasks: tasks.0, delivery }
    }
}

pub enum Outcome {
    Done { tasks: Vec<String>, remark: Option<String> },
    Skipped(String),
    Failed(String),
}

pub fn add(tx: &Tx, source: Uuid, delivery: Option<&str>, outcome: Outcome) -> Result<Firing> {
    let (outcome, tasks, detail) = match outcome {
        Outcome::Done { tasks, remark } => (FiringOutcome::Done, tasks, remark),
        Outcome::Skipped(why) => (FiringOutcome::Skipped, Vec::new(), Some(why)),
        Outcome::Failed(why) => (FiringOutcome::Failed, Vec::new(), Some(why)),
    };
    tx.execute(
        "INSERT INTO firings (source, at, outcome, delivery, tasks, detail) VALUES (?, ?, ?, ?, ?, ?)",
        &[source.as_bytes(), &tx.now, &outcome, &delivery, &Json(tasks), &detail],
    )?;
    let firing = tx.get(tx.last_rowid())?;
    tx.execute(
        "DELETE FROM firings WHERE id IN
         (SELECT id FROM firings WHERE source = ? AND tasks = '[]' ORDER BY id DESC LIMIT -1 OFFSET ?)",
        &[source.as_bytes(), &KEPT],
    )?;
    Ok(firing)
}

pub fn last(db: &Db, source: Uuid) -> Result<Option<Firing>> {
    db.find("WHERE source = ? ORDER BY id DESC", &[source.as_bytes()])
}

/// The keys of the tasks that were made last.
pub fn last_tasks(db: &Db, source: Uuid) -> Result<Vec<String>> {
    let last: Option<Firing> = db.find("WHERE source = ? AND tasks != '[]' ORDER BY id DESC", &[source.as_bytes()])?;
    Ok(last.map(|firing| firing.tasks.0).unwrap_or_default())
}

pub fn of_delivery(db: &Db, source: Uuid, delivery: &str) -> Result<Option<Firing>> {
    db.find("WHERE source = ? AND delivery = ? AND outcome = 'done'", &[source.as_bytes(), &delivery])
}

pub fn forget(tx: &Tx, source: Uuid) -> Result<()> {
    tx.execute("DELETE FROM firings WHERE source = ?", &[source.as_bytes()]).map(drop)
}
