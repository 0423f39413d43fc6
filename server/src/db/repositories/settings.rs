//! A project's repository, its commands and its way of merging, and which workers can reach that repository.

use belay_protocol::api::AccessState;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ProjectId, WorkerId};

use crate::Result;
use crate::db::projects::Project;
use crate::db::tasks::record::Task;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx, record};

const DEFAULT_TIMEOUT_SECONDS: u32 = 30 * 60;
const DEFAULT_KEEP_SECONDS: u32 = 24 * 60 * 60;

record! {
    Settings in "project_settings" {
        project: ProjectId,
        repo: Option<String>,
        /// The one worker on which `repo`, a path, exists.
        worker: Option<WorkerId>,
        base: Option<String>,
        setup: Option<String>,
        check_command: Option<String>,
        timeout_seconds: u32,
        reviewer: Option<ActorId>,
        auto_merge: bool,
        pull_requests: bool,
        trust_repository: bool,
        keep_worktrees_seconds: u32,
    }
}

record! {
    Access in "repository_access" {
        project: ProjectId,
        worker: WorkerId,
        state: AccessState,
        detail: Option<String>,
    }
}

impl Settings {
    /// The command that checks a task: its own, or else the project's.
    pub fn check_of<'a>(&'a self, task: &'a Task) -> Option<&'a str> {
        task.check_command.as_deref().or(self.check_command.as_deref())
    }

    /// Whether a worker would run the same code under both.
    pub fn runs_the_same_as(&self, other: &Self) -> bool {
        (&self.repo, &self.base, &self.setup, &self.check_command, self.trust_repository)
            == (&other.repo, &other.base, &other.setup, &other.check_command, other.trust_repository)
    }
}

pub fn of(db: &Db, project: ProjectId) -> Result<Settings> {
    Ok(db.find("WHERE project = ?", &[&project])?.unwrap_or(Settings {
        project,
        repo: None,
        worker: None,
        base: None,
        setup: None,
        check_command: None,
        timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
        reviewer: None,
        auto_merge: false,
        pull_requests: false,
        trust_repository: false,
        keep_worktrees_seconds: DEFAULT_KEEP_SECONDS,
    }))
}

/// The caller raises the project's event.
pub fn save(tx: &Tx, settings: &Settings) -> Result<()> {
    tx.execute("DELETE FROM project_settings WHERE project = ?", &[&settings.project])?;
    tx.insert(settings)
}

pub fn access(db: &Db, project: ProjectId) -> Result<Vec<Access>> {
    db.all("WHERE project = ?", &[&project])
}

pub fn forget_access(tx: &Tx, project: ProjectId) -> Result<()> {
    tx.execute("DELETE FROM repository_access WHERE project = ?", &[&project]).map(drop)
}

pub fn note_access(tx: &Tx, initiator: Initiator, access: &Access) -> Result<()> {
    tx.execute("DELETE FROM repository_access WHERE project = ? AND worker = ?", &[&access.project, &access.worker])?;
    tx.insert(access)?;
    let project: Project = tx.get(access.project)?;
    project.publish(tx, initiator, Event::ProjectAccessTested { project: project.name.clone(), state: access.state });
    Ok(())
}
