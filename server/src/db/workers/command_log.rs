//! Each worker's command log. A command stays in the log, and is sent again on every new stream,
//! until its ack is stored.

use belay_protocol::ids::{CommandId, RunId, WorkerId};
use belay_protocol::worker::Command;
use belay_protocol::worker::command::Action;
use prost::Message;
use uuid::Uuid;

use crate::db::workers;
use crate::store::{Db, Tx, record};
use crate::{Error, Result};

record! {
    LoggedCommand in "commands" {
        position: i64,
        id: CommandId,
        worker: WorkerId,
        run: Option<RunId>,
        /// An encoded [`Command`].
        body: Vec<u8>,
    }
}

impl LoggedCommand {
    pub fn decode(&self) -> Result<Command> {
        Command::decode(&*self.body).map_err(Error::internal)
    }
}

/// Queues a command for a worker. `lane` is the id of the agent or job that it is for.
pub fn append(
    tx: &Tx,
    worker: WorkerId,
    lane: Uuid,
    run: Option<RunId>,
    action: Action,
) -> Result<()> {
    // Admission keeps such work waiting. This is the guard against a check that it lacks.
    if !action.required_capabilities().is_empty()
        && let Some(missing) = tx
            .get::<workers::Worker>(worker)?
            .missing_capability_for(&action)
    {
        return Err(Error::internal(format!(
            "a command needs `{missing}`, which its worker lacks"
        )));
    }
    let id = CommandId::new();
    let body = Command {
        id: id.to_string(),
        lane: lane.to_string(),
        action: Some(action),
    }
    .encode_to_vec();
    tx.count_stored_bytes(body.len());
    tx.execute(
        "INSERT INTO commands (id, worker, run, body) VALUES (?, ?, ?, ?)",
        &[&id, &worker, &run, &body],
    )?;
    tx.wake(workers::topic(worker));
    Ok(())
}

pub fn list_after(
    db: &Db,
    worker: WorkerId,
    position: i64,
    limit: u32,
) -> Result<Vec<LoggedCommand>> {
    db.all(
        "WHERE worker = ? AND position > ? ORDER BY position LIMIT ?",
        &[&worker, &position, &limit],
    )
}

/// Removes a command from the log and returns it. `None` if an earlier ack already removed it.
pub fn acknowledge(tx: &Tx, worker: WorkerId, id: CommandId) -> Result<Option<LoggedCommand>> {
    let logged = tx.find("WHERE id = ? AND worker = ?", &[&id, &worker])?;
    tx.execute(
        "DELETE FROM commands WHERE id = ? AND worker = ?",
        &[&id, &worker],
    )?;
    Ok(logged)
}

/// Whether the worker has not acknowledged the run's launch yet.
pub fn is_launch_pending(db: &Db, run: RunId) -> Result<bool> {
    let first: Option<LoggedCommand> = db.find("WHERE run = ? ORDER BY position", &[&run])?;
    let first = first.map(|logged| logged.decode()).transpose()?;
    Ok(matches!(
        first,
        Some(Command {
            action: Some(Action::Launch(_)),
            ..
        })
    ))
}

pub fn drop_for_run(tx: &Tx, run: RunId) -> Result<()> {
    tx.execute("DELETE FROM commands WHERE run = ?", &[&run])?;
    Ok(())
}

pub fn drop_for_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    tx.execute("DELETE FROM commands WHERE worker = ?", &[&worker])?;
    Ok(())
}
