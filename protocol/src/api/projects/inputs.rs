//! The inputs that create and edit a project.
//!
//! Both repeat the fields of [`SettingChanges`], because serde does not support `flatten`
//! together with `deny_unknown_fields`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Forge, MergeStrategy, RetryModels};

/// The settings that [`NewProject`] and [`ProjectChanges`] have in common.
#[derive(Clone, Debug, Default)]
pub struct SettingChanges {
    pub repo: Option<String>,
    pub worker: Option<String>,
    pub base: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub timeout_seconds: Option<u32>,
    pub reviewer: Option<String>,
    pub auto_merge: Option<bool>,
    pub pull_requests: Option<bool>,
    pub forge: Option<Forge>,
    pub forge_url: Option<String>,
    pub trust_repository: Option<bool>,
    pub keep_worktrees_seconds: Option<u32>,
    pub merge_strategy: Option<MergeStrategy>,
    pub merge_batching: Option<bool>,
    pub branch_prefix: Option<String>,
    pub delete_merged_branches: Option<bool>,
    pub protected_paths: Option<Vec<String>>,
    pub max_file_mib: Option<u32>,
    pub directory: Option<String>,
    pub teardown: Option<String>,
    pub warm: Option<u32>,
    pub allow_hosts: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProject {
    pub name: String,
    pub description: Option<String>,
    /// A private project is visible only to its members. Other projects are visible to the whole
    /// organization.
    pub private: Option<bool>,
    /// The names of people and agents.
    #[serde(default)]
    pub members: Vec<String>,
    /// For each runtime, the model and effort of a task's later attempts. Replaces all of them.
    pub retry_models: Option<RetryModels>,
    /// A git URL, or an absolute path on a worker. For all string settings, an empty string clears
    /// the value.
    pub repo: Option<String>,
    /// The worker that has the repository, if `repo` is a path.
    pub worker: Option<String>,
    /// The branch that work starts from and is merged into. Defaults to the repository's default
    /// branch.
    pub base: Option<String>,
    /// A shell command that prepares a task's folder, such as `npm ci`.
    pub setup: Option<String>,
    /// A shell command that must pass before a task is completed, and again before it is merged.
    pub check: Option<String>,
    /// The time limit for `setup` and for each check. 1,800 by default.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<u32>,
    /// The default reviewer for tasks.
    pub reviewer: Option<String>,
    /// Merge each task once it is verified.
    pub auto_merge: Option<bool>,
    /// Merge by pull request. `repo` must be a URL.
    pub pull_requests: Option<bool>,
    /// The service that hosts the pull requests: `github` by default.
    pub forge: Option<Forge>,
    /// The web address of Gitea or Forgejo. Needed only if `repo` is an SSH address, and the web
    /// address is not `https://` and the same host.
    pub forge_url: Option<String>,
    /// Run the repository's git hooks, and let agent CLIs run its hooks and MCP servers.
    pub trust_repository: Option<bool>,
    /// How long a finished task's folder is kept: 86,400 by default.
    pub keep_worktrees_seconds: Option<u32>,
    /// How a task lands on the base branch. `merge` by default.
    pub merge_strategy: Option<MergeStrategy>,
    /// Let one check cover several queued tasks. True by default.
    pub merge_batching: Option<bool>,
    /// The start of the name of each task's branch. `belay/` by default.
    pub branch_prefix: Option<String>,
    /// Delete a task's branch once it is merged.
    pub delete_merged_branches: Option<bool>,
    /// Patterns as in `.gitignore`. Only a person can merge a change to a matching file.
    pub protected_paths: Option<Vec<String>>,
    /// Belay does not itself commit a larger file that an agent left. 50 by default.
    #[schemars(range(min = 1))]
    pub max_file_mib: Option<u32>,
    /// A monorepo's subfolder, in which agents and the project's commands start.
    pub directory: Option<String>,
    /// A shell command that runs before a task's folder is removed.
    pub teardown: Option<String>,
    /// How many folders to keep checked out and set up in advance on each worker. 0 by default.
    #[schemars(range(max = 32))]
    pub warm: Option<u32>,
    /// The hosts that sandboxed work may reach, such as `example.com`, `*.example.com` or
    /// `example.com:8443`. Replaces the whole list.
    pub allow_hosts: Option<Vec<String>>,
}

impl NewProject {
    pub fn settings(&self) -> SettingChanges {
        SettingChanges {
            repo: self.repo.clone(),
            worker: self.worker.clone(),
            base: self.base.clone(),
            setup: self.setup.clone(),
            check: self.check.clone(),
            timeout_seconds: self.timeout_seconds,
            reviewer: self.reviewer.clone(),
            auto_merge: self.auto_merge,
            pull_requests: self.pull_requests,
            forge: self.forge,
            forge_url: self.forge_url.clone(),
            trust_repository: self.trust_repository,
            keep_worktrees_seconds: self.keep_worktrees_seconds,
            merge_strategy: self.merge_strategy,
            merge_batching: self.merge_batching,
            branch_prefix: self.branch_prefix.clone(),
            delete_merged_branches: self.delete_merged_branches,
            protected_paths: self.protected_paths.clone(),
            max_file_mib: self.max_file_mib,
            directory: self.directory.clone(),
            teardown: self.teardown.clone(),
            warm: self.warm,
            allow_hosts: self.allow_hosts.clone(),
        }
    }
}

impl From<SettingChanges> for NewProject {
    fn from(settings: SettingChanges) -> Self {
        Self {
            repo: settings.repo,
            worker: settings.worker,
            base: settings.base,
            setup: settings.setup,
            check: settings.check,
            timeout_seconds: settings.timeout_seconds,
            reviewer: settings.reviewer,
            auto_merge: settings.auto_merge,
            pull_requests: settings.pull_requests,
            forge: settings.forge,
            forge_url: settings.forge_url,
            trust_repository: settings.trust_repository,
            keep_worktrees_seconds: settings.keep_worktrees_seconds,
            merge_strategy: settings.merge_strategy,
            merge_batching: settings.merge_batching,
            branch_prefix: settings.branch_prefix,
            delete_merged_branches: settings.delete_merged_branches,
            protected_paths: settings.protected_paths,
            max_file_mib: settings.max_file_mib,
            directory: settings.directory,
            teardown: settings.teardown,
            warm: settings.warm,
            allow_hosts: settings.allow_hosts,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectChanges {
    pub project: String,
    pub description: Option<String>,
    pub private: Option<bool>,
    /// For each runtime, the model and effort of a task's later attempts. Replaces all of them.
    pub retry_models: Option<RetryModels>,
    /// A git URL, or an absolute path on a worker. For all string settings, an empty string clears
    /// the value.
    pub repo: Option<String>,
    /// The worker that has the repository, if `repo` is a path.
    pub worker: Option<String>,
    /// The branch that work starts from and is merged into. Defaults to the repository's default
    /// branch.
    pub base: Option<String>,
    /// A shell command that prepares a task's folder, such as `npm ci`.
    pub setup: Option<String>,
    /// A shell command that must pass before a task is completed, and again before it is merged.
    pub check: Option<String>,
    /// The time limit for `setup` and for each check. 1,800 by default.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout_seconds: Option<u32>,
    /// The default reviewer for tasks.
    pub reviewer: Option<String>,
    /// Merge each task once it is verified.
    pub auto_merge: Option<bool>,
    /// Merge by pull request. `repo` must be a URL.
    pub pull_requests: Option<bool>,
    /// The service that hosts the pull requests: `github` by default.
    pub forge: Option<Forge>,
    /// The web address of Gitea or Forgejo. Needed only if `repo` is an SSH address, and the web
    /// address is not `https://` and the same host.
    pub forge_url: Option<String>,
    /// Run the repository's git hooks, and let agent CLIs run its hooks and MCP servers.
    pub trust_repository: Option<bool>,
    /// How long a finished task's folder is kept: 86,400 by default.
    pub keep_worktrees_seconds: Option<u32>,
    /// How a task lands on the base branch. `merge` by default.
    pub merge_strategy: Option<MergeStrategy>,
    /// Let one check cover several queued tasks. True by default.
    pub merge_batching: Option<bool>,
    /// The start of the name of each task's branch. `belay/` by default.
    pub branch_prefix: Option<String>,
    /// Delete a task's branch once it is merged.
    pub delete_merged_branches: Option<bool>,
    /// Patterns as in `.gitignore`. Only a person can merge a change to a matching file.
    pub protected_paths: Option<Vec<String>>,
    /// Belay does not itself commit a larger file that an agent left. 50 by default.
    #[schemars(range(min = 1))]
    pub max_file_mib: Option<u32>,
    /// A monorepo's subfolder, in which agents and the project's commands start.
    pub directory: Option<String>,
    /// A shell command that runs before a task's folder is removed.
    pub teardown: Option<String>,
    /// How many folders to keep checked out and set up in advance on each worker. 0 by default.
    #[schemars(range(max = 32))]
    pub warm: Option<u32>,
    /// The hosts that sandboxed work may reach, such as `example.com`, `*.example.com` or
    /// `example.com:8443`. Replaces the whole list.
    pub allow_hosts: Option<Vec<String>>,
}

impl ProjectChanges {
    pub fn settings(&self) -> SettingChanges {
        SettingChanges {
            repo: self.repo.clone(),
            worker: self.worker.clone(),
            base: self.base.clone(),
            setup: self.setup.clone(),
            check: self.check.clone(),
            timeout_seconds: self.timeout_seconds,
            reviewer: self.reviewer.clone(),
            auto_merge: self.auto_merge,
            pull_requests: self.pull_requests,
            forge: self.forge,
            forge_url: self.forge_url.clone(),
            trust_repository: self.trust_repository,
            keep_worktrees_seconds: self.keep_worktrees_seconds,
            merge_strategy: self.merge_strategy,
            merge_batching: self.merge_batching,
            branch_prefix: self.branch_prefix.clone(),
            delete_merged_branches: self.delete_merged_branches,
            protected_paths: self.protected_paths.clone(),
            max_file_mib: self.max_file_mib,
            directory: self.directory.clone(),
            teardown: self.teardown.clone(),
            warm: self.warm,
            allow_hosts: self.allow_hosts.clone(),
        }
    }
}

impl From<SettingChanges> for ProjectChanges {
    fn from(settings: SettingChanges) -> Self {
        Self {
            repo: settings.repo,
            worker: settings.worker,
            base: settings.base,
            setup: settings.setup,
            check: settings.check,
            timeout_seconds: settings.timeout_seconds,
            reviewer: settings.reviewer,
            auto_merge: settings.auto_merge,
            pull_requests: settings.pull_requests,
            forge: settings.forge,
            forge_url: settings.forge_url,
            trust_repository: settings.trust_repository,
            keep_worktrees_seconds: settings.keep_worktrees_seconds,
            merge_strategy: settings.merge_strategy,
            merge_batching: settings.merge_batching,
            branch_prefix: settings.branch_prefix,
            delete_merged_branches: settings.delete_merged_branches,
            protected_paths: settings.protected_paths,
            max_file_mib: settings.max_file_mib,
            directory: settings.directory,
            teardown: settings.teardown,
            warm: settings.warm,
            allow_hosts: settings.allow_hosts,
            ..Self::default()
        }
    }
}
