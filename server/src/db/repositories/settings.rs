//! A project's repository settings (URL, commands and merge options), and the results of probing
//! the repository from workers.

use belay_protocol::api::{Forge, MergeStrategy, ProbeState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ProjectId, WorkerId};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::db::projects::Project;
use crate::db::tasks::record::Task;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Tx, record};

pub const DEFAULT_BRANCH_PREFIX: &str = "belay/";
pub const DEFAULT_MAX_FILE_MIB: u32 = 50;
pub const MAX_ALLOWED_HOSTS: usize = 200;
const DEFAULT_TIMEOUT_SECONDS: u32 = 30 * 60;
const DEFAULT_KEEP_WORKTREES_SECONDS: u32 = 24 * 60 * 60;

record! {
    RepositorySettings in "project_settings" {
        project: ProjectId,
        repo: Option<String>,
        /// If `repo` is a local path, the only worker on which it exists.
        worker: Option<WorkerId>,
        /// The base branch. `None` means the repository's default branch.
        base: Option<String>,
        /// The command that prepares a checkout.
        setup: Option<String>,
        check_command: Option<String>,
        timeout_seconds: u32,
        /// The reviewer of tasks that name none.
        reviewer: Option<ActorId>,
        auto_merge: bool,
        pull_requests: bool,
        forge: Forge,
        /// The web address of Gitea or Forgejo, if `repo` does not imply it.
        forge_url: Option<String>,
        trust_repository: bool,
        keep_worktrees_seconds: u32,
        merge_strategy: MergeStrategy,
        merge_batching: bool,
        branch_prefix: String,
        delete_merged_branches: bool,
        protected_paths: Json<Vec<String>>,
        max_file_mib: u32,
        /// The subfolder in which agents and commands start.
        directory: Option<String>,
        teardown: Option<String>,
        /// How many folders each worker keeps set up in advance.
        warm: u32,
        /// The people who have asked for warm folders with the current commands.
        warm_requesters: Json<Vec<ActorId>>,
        /// The hosts that sandboxed work may reach, each a valid `HostPattern`.
        allow_hosts: Json<Vec<String>>,
    }
}

record! {
    /// Whether a worker can reach a project's repository.
    ProbeResult in "repository_access" {
        project: ProjectId,
        worker: WorkerId,
        state: ProbeState,
        detail: Option<String>,
        warnings: Json<Vec<String>>,
    }
}

impl RepositorySettings {
    /// The command that checks a task: its own, or else the project's.
    pub fn check_command_for<'a>(&'a self, task: &'a Task) -> Option<&'a str> {
        task.check_command
            .as_deref()
            .or(self.check_command.as_deref())
    }

    pub fn wants_warm_folders(&self) -> bool {
        self.warm > 0 && self.repo.is_some()
    }

    /// Equal for two settings if a folder that was set up under one is good under the other.
    pub fn warm_fingerprint(&self) -> String {
        let fields = (
            &self.repo,
            &self.base,
            &self.setup,
            &self.directory,
            self.trust_repository,
        );
        hex::encode(Sha256::digest(serde_json::json!(fields).to_string()))
    }

    /// Whether a worker would run the same code under both settings.
    pub fn runs_same_code_as(&self, other: &Self) -> bool {
        self.repo == other.repo
            && self.forge_url == other.forge_url
            && self.base == other.base
            && self.setup == other.setup
            && self.teardown == other.teardown
            && self.directory == other.directory
            && self.check_command == other.check_command
            && self.trust_repository == other.trust_repository
    }
}

/// A project's settings, or the defaults if it has none.
pub fn get_or_default(db: &Db, project: ProjectId) -> Result<RepositorySettings> {
    Ok(db
        .find("WHERE project = ?", &[&project])?
        .unwrap_or(RepositorySettings {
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
            forge: Forge::GitHub,
            forge_url: None,
            trust_repository: false,
            keep_worktrees_seconds: DEFAULT_KEEP_WORKTREES_SECONDS,
            merge_strategy: MergeStrategy::Merge,
            merge_batching: true,
            branch_prefix: DEFAULT_BRANCH_PREFIX.to_owned(),
            delete_merged_branches: false,
            protected_paths: Json::default(),
            max_file_mib: DEFAULT_MAX_FILE_MIB,
            directory: None,
            teardown: None,
            warm: 0,
            warm_requesters: Json::default(),
            allow_hosts: Json::default(),
        }))
}

/// Publishes no event. The caller publishes one for the project.
pub fn save(tx: &Tx, settings: &RepositorySettings) -> Result<()> {
    tx.execute(
        "DELETE FROM project_settings WHERE project = ?",
        &[&settings.project],
    )?;
    tx.insert(settings)
}

pub fn list_probe_results(db: &Db, project: ProjectId) -> Result<Vec<ProbeResult>> {
    db.all("WHERE project = ?", &[&project])
}

pub fn delete_probe_results(tx: &Tx, project: ProjectId) -> Result<()> {
    tx.execute(
        "DELETE FROM repository_access WHERE project = ?",
        &[&project],
    )?;
    Ok(())
}

pub fn save_probe_result(tx: &Tx, initiator: Initiator, probe: &ProbeResult) -> Result<()> {
    tx.execute(
        "DELETE FROM repository_access WHERE project = ? AND worker = ?",
        &[&probe.project, &probe.worker],
    )?;
    tx.insert(probe)?;
    let project: Project = tx.get(probe.project)?;
    project.publish(
        tx,
        initiator,
        Event::RepositoryProbed {
            project: project.name.clone(),
            state: probe.state,
        },
    );
    Ok(())
}
