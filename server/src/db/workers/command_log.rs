//! Each worker's command log. A command stays in it, and is sent on every new stream, until its receipt is stored.

use belay_protocol::ids::{CommandId, RunId, WorkerId};
use belay_protocol::worker::Command;
use belay_protocol::worker::command::Action;
use prost::Message;
use uuid::Uuid;

use crate::db::workers;
use crate::store::{Db, Tx, record};
use crate::{Error, Result};

record! {
    Logged in "commands" {
        position: i64,
        id: CommandId,
        worker: WorkerId,
        run: Option<RunId>,
        body: Vec<u8>,
    }
}

impl Logged {
    pub fn command(&self) -> Result<Command> {
        Command::decode(&*self.body).map_err(|error| Error::internal(format!("A command is damaged: {error}.")))
    }
}

pub fn append(tx: &Tx, worker: WorkerId, lane: Uuid, run: Option<RunId>, action: Action) -> Result<()> {
    let id = CommandId::random();
    let body = Command { id: id.to_string(), lane: lane.to_string(), action: Some(action) }.encode_to_vec();
    tx.execute("INSERT INTO commands (id, worker, run, body) VALUES (?, ?, ?, ?)", &[&id, &worker, &run, &body])?;
    tx.wake(workers::topic(worker));
    Ok(())
}

pub fn after(db: &Db, worker: WorkerId, position: i64, limit: u32) -> Result<Vec<Logged>> {
    db.all("WHERE worker = ? AND position > ? ORDER BY position LIMIT ?", &[&worker, &position, &limit])
}

/// Takes a command out of the log. `None` if an earlier receipt already did.
pub fn acknowledge(tx: &Tx, worker: WorkerId, id: CommandId) -> Result<Option<Logged>> {
    let logged = tx.find("WHERE id = ? AND worker = ?", &[&id, &worker])?;
    tx.execute("DELETE FROM commands WHERE id = ? AND worker = ?", &[&id, &worker])?;
    Ok(logged)
}

pub fn launch_is_pending(db: &Db, run: RunId) -> Result<bool> {
    let first: Option<Logged> = db.find("WHERE run = ? ORDER BY position", &[&run])?;
    let first = first.map(|logged| logged.command()).transpose()?;
    Ok(matches!(first, Some(Command { action: Some(Action::Launch(_)), .. })))
}

pub fn drop_for_run(tx: &Tx, run: RunId) -> Result<()> {
    tx.execute("DELETE FROM commands WHERE run = ?", &[&run]).map(drop)
}

pub fn drop_for_worker(tx: &Tx, worker: WorkerId) -> Result<()> {
    tx.execute("DELETE FROM commands WHERE worker = ?", &[&worker]).map(drop)
}
