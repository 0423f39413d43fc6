//! Repository pauses: a worker's failures to use a project's repository, since its last success.

use belay_protocol::ids::{ProjectId, RepositoryPauseId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;

use crate::Result;
use crate::store::{Db, Tx, record};

string_enum! {
    /// What a worker does with a repository.
    RepositoryUse {
        /// It only reads.
        Checkout = "checkout",
        /// It may also push.
        Job = "job",
    }
}

record! {
    RepositoryPause in "repository_pauses" {
        id: RepositoryPauseId,
        project: ProjectId,
        worker: WorkerId,
        failed_in: RepositoryUse,
        failures: u32,
        since: Time,
        /// When work is tried again.
        until: Time,
        message: String,
    }
}

pub fn find(db: &Db, project: ProjectId, worker: WorkerId) -> Result<Option<RepositoryPause>> {
    db.find("WHERE worker = ? AND project = ?", &[&worker, &project])
}

pub fn find_by_id(db: &Db, id: RepositoryPauseId) -> Result<Option<RepositoryPause>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn list_for_project(db: &Db, project: ProjectId) -> Result<Vec<RepositoryPause>> {
    db.all("WHERE project = ?", &[&project])
}

pub fn list_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<RepositoryPause>> {
    db.all("WHERE worker = ?", &[&worker])
}

pub fn save(tx: &Tx, pause: &RepositoryPause) -> Result<()> {
    delete(tx, pause.id)?;
    tx.insert(pause)
}

pub fn delete(tx: &Tx, id: RepositoryPauseId) -> Result<()> {
    tx.execute("DELETE FROM repository_pauses WHERE id = ?", &[&id])?;
    Ok(())
}
