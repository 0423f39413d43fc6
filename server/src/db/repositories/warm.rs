//! Warm folders, and the pool of them that a project has on each worker.

use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, ProjectId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;

use crate::Result;
use crate::db::projects::Project;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx, record};

string_enum! {
    WarmState {
        Preparing = "preparing",
        Ready = "ready",
        /// It is removed by the cleanup of the work that took it.
        Taken = "taken",
        Removing = "removing",
    }
}

impl WarmState {
    fn can_move_to(self, next: Self) -> bool {
        use WarmState::*;
        matches!(
            (self, next),
            (Preparing, Ready) | (Ready, Taken) | (Preparing | Ready, Removing)
        )
    }
}

record! {
    WarmFolder in "warm_folders" {
        name: String,
        project: ProjectId,
        worker: WorkerId,
        state: WarmState,
        sandboxed: bool,
        /// The name of the folder that it stands for.
        taken_by: Option<String>,
    }
}

record! {
    WarmPool in "warm_pools" {
        project: ProjectId,
        worker: WorkerId,
        /// The fingerprint of the settings that its folders were made with.
        settings: String,
        /// The failures since the pool was last full.
        failures: u32,
        problem: Option<String>,
        /// After a failure, no folder is prepared until this time. With `None`, none is at all.
        retry_at: Option<Time>,
        /// When its folders are next compared with the base branch.
        inspect_at: Option<Time>,
    }
}

fn publish_change(tx: &Tx, project: ProjectId) -> Result<()> {
    let project: Project = tx.get(project)?;
    let event = Event::WarmFoldersChanged {
        project: project.name.clone(),
    };
    project.publish(tx, Initiator::System, event);
    Ok(())
}

pub fn find_pool(db: &Db, project: ProjectId, worker: WorkerId) -> Result<Option<WarmPool>> {
    db.find("WHERE project = ? AND worker = ?", &[&project, &worker])
}

pub fn list_pools(db: &Db, project: ProjectId) -> Result<Vec<WarmPool>> {
    db.all("WHERE project = ?", &[&project])
}

pub fn save_pool(tx: &Tx, pool: &WarmPool) -> Result<()> {
    let earlier = find_pool(tx, pool.project, pool.worker)?;
    let sql = "DELETE FROM warm_pools WHERE project = ? AND worker = ?";
    tx.execute(sql, &[&pool.project, &pool.worker])?;
    tx.insert(pool)?;
    let looks_the_same = earlier.is_some_and(|earlier| {
        earlier.problem == pool.problem && earlier.retry_at == pool.retry_at
    });
    if looks_the_same {
        return Ok(());
    }
    publish_change(tx, pool.project)
}

/// Also deletes the records of the folders that no work has taken.
pub fn delete_pool(tx: &Tx, project: ProjectId, worker: WorkerId) -> Result<()> {
    let sql = "DELETE FROM warm_folders WHERE project = ? AND worker = ? AND taken_by IS NULL";
    tx.execute(sql, &[&project, &worker])?;
    let sql = "DELETE FROM warm_pools WHERE project = ? AND worker = ?";
    if tx.execute(sql, &[&project, &worker])? > 0 {
        publish_change(tx, project)?;
    }
    Ok(())
}

/// The projects that want warm folders, and those that still have some on this worker.
pub fn list_projects(db: &Db, org: OrgId, worker: WorkerId) -> Result<Vec<ProjectId>> {
    db.values(
        "SELECT project FROM project_settings INDEXED BY project_settings_warm
         CROSS JOIN projects ON projects.id = project WHERE warm > 0 AND repo IS NOT NULL AND org = ?
         UNION SELECT project FROM warm_pools WHERE worker = ?",
        &[&org, &worker],
    )
}

pub fn find_folder(db: &Db, name: &str) -> Result<Option<WarmFolder>> {
    db.find("WHERE name = ?", &[&name])
}

pub fn find_taken_by(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<WarmFolder>> {
    db.find("WHERE worker = ? AND taken_by = ?", &[&worker, &folder])
}

pub fn list_untaken(db: &Db, project: ProjectId, worker: WorkerId) -> Result<Vec<WarmFolder>> {
    db.all(
        "WHERE project = ? AND worker = ? AND taken_by IS NULL",
        &[&project, &worker],
    )
}

pub fn insert_folder(tx: &Tx, folder: &WarmFolder) -> Result<()> {
    tx.insert(folder)
}

/// Moves a folder to a later state. Returns `false`, and changes nothing, if that is not allowed.
pub fn advance(
    tx: &Tx,
    folder: &WarmFolder,
    to: WarmState,
    taken_by: Option<&str>,
) -> Result<bool> {
    if !folder.state.can_move_to(to) {
        return Ok(false);
    }
    let sql = "UPDATE warm_folders SET state = ?, taken_by = ? WHERE name = ?";
    tx.execute(sql, &[&to, &taken_by, &folder.name])?;
    publish_change(tx, folder.project)?;
    Ok(true)
}

/// Tells clients that a worker has begun to prepare a folder.
pub fn record_start(tx: &Tx, folder: &WarmFolder) -> Result<()> {
    publish_change(tx, folder.project)
}

pub fn delete_folder(tx: &Tx, name: &str) -> Result<()> {
    tx.execute("DELETE FROM warm_folders WHERE name = ?", &[&name])?;
    Ok(())
}

/// Stores whether a project's latest task on a worker is sandboxed. Returns whether that is news.
pub fn record_confinement(
    tx: &Tx,
    project: ProjectId,
    worker: WorkerId,
    sandboxed: bool,
) -> Result<bool> {
    let sql = "INSERT INTO latest_confinements (project, worker, sandboxed) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET sandboxed = ?3 WHERE sandboxed != ?3";
    Ok(tx.execute(sql, &[&project, &worker, &sandboxed])? > 0)
}

pub fn find_confinement(db: &Db, project: ProjectId, worker: WorkerId) -> Result<Option<bool>> {
    let sql = "SELECT sandboxed FROM latest_confinements WHERE project = ? AND worker = ?";
    db.maybe_value(sql, &[&project, &worker])
}

pub fn is_sandboxed_elsewhere(db: &Db, project: ProjectId, worker: WorkerId) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM latest_confinements
               WHERE project = ? AND worker != ? AND sandboxed)";
    db.value(sql, &[&project, &worker])
}
