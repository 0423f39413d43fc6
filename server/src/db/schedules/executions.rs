//! The history of schedule executions and trigger requests. The API and the table call each entry
//! a "firing".

use belay_protocol::api::{self, ExecutionStatus, Order};
use belay_protocol::time::Time;
use uuid::Uuid;

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter, Json, Tx, record};

/// How many executions that created no task are kept for each source. Executions that created
/// tasks are kept for as long as their tasks.
const MAX_KEPT_WITHOUT_TASKS: u32 = 100;

record! {
    Execution in "firings" {
        id: i64,
        at: Time,
        outcome: ExecutionStatus,
        /// The id that the sender of a webhook gave its request.
        delivery: Option<String>,
        tasks: Json<Vec<String>>,
        detail: Option<String>,
    }
}

impl From<Execution> for api::Execution {
    fn from(
        Execution {
            id,
            at,
            outcome,
            delivery,
            tasks,
            detail,
        }: Execution,
    ) -> Self {
        Self {
            id,
            at,
            outcome,
            detail,
            tasks: tasks.0,
            delivery,
        }
    }
}

pub enum ExecutionOutcome {
    Done {
        tasks: Vec<String>,
        note: Option<String>,
    },
    Skipped(String),
    Failed(String),
}

/// `source` is the id of a schedule or a trigger.
pub fn add(
    tx: &Tx,
    source: Uuid,
    delivery: Option<&str>,
    outcome: ExecutionOutcome,
) -> Result<Execution> {
    let (outcome, tasks, detail) = match outcome {
        ExecutionOutcome::Done { tasks, note } => (ExecutionStatus::Done, tasks, note),
        ExecutionOutcome::Skipped(reason) => (ExecutionStatus::Skipped, Vec::new(), Some(reason)),
        ExecutionOutcome::Failed(reason) => (ExecutionStatus::Failed, Vec::new(), Some(reason)),
    };
    tx.execute(
        "INSERT INTO firings (source, at, outcome, delivery, tasks, detail) VALUES (?, ?, ?, ?, ?, ?)",
        &[source.as_bytes(), &tx.now, &outcome, &delivery, &Json(tasks), &detail],
    )?;
    let execution = tx.get(tx.last_rowid())?;
    tx.execute(
        "DELETE FROM firings WHERE id IN
         (SELECT id FROM firings WHERE source = ? AND tasks = '[]' ORDER BY id DESC LIMIT -1 OFFSET ?)",
        &[source.as_bytes(), &MAX_KEPT_WITHOUT_TASKS],
    )?;
    Ok(execution)
}

pub fn find_latest(db: &Db, source: Uuid) -> Result<Option<Execution>> {
    db.find("WHERE source = ? ORDER BY id DESC", &[source.as_bytes()])
}

/// The keys of the tasks of the latest execution that created any.
pub fn latest_task_keys(db: &Db, source: Uuid) -> Result<Vec<String>> {
    let last: Option<Execution> = db.find(
        "WHERE source = ? AND tasks != '[]' ORDER BY id DESC",
        &[source.as_bytes()],
    )?;
    Ok(last.map(|execution| execution.tasks.0).unwrap_or_default())
}

pub fn find_done_by_delivery(db: &Db, source: Uuid, delivery: &str) -> Result<Option<Execution>> {
    db.find(
        "WHERE source = ? AND delivery = ? AND outcome = 'done'",
        &[source.as_bytes(), &delivery],
    )
}

pub fn delete_for_source(tx: &Tx, source: Uuid) -> Result<()> {
    tx.execute("DELETE FROM firings WHERE source = ?", &[source.as_bytes()])?;
    Ok(())
}

/// Newest first.
pub fn list(db: &Db, source: Uuid, page: &PageRequest<i64>) -> Result<RecordPage<Execution>> {
    let filter = Filter::with_first(source.into_bytes()).and("source = ?1");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |execution: &Execution| execution.id),
    )
}
