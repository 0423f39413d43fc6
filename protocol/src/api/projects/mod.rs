//! Projects, which contain tasks and issues and control who can see them.

mod inputs;

pub use inputs::*;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Forge, MergeStrategy, Page, Paging, RetryModels};
use crate::ids::ProjectId;
use crate::time::Time;

operations! {
    /// Creates a project, with the caller as its first member.
    CreateProject "create_project": Post "/projects" (NewProject) -> Project, for People;

    /// Lists the projects that you can see, by name.
    ListProjects "list_projects": Get "/projects" (Paging) -> Page<Project>, for Members, tool;

    /// Shows one project.
    GetProject "get_project": Get "/projects/{project}" (ProjectName) -> Project, for Members;

    /// Edits a project.
    UpdateProject "update_project": Patch "/projects/{project}"
        (ProjectChanges) -> Project, for People;

    /// Adds a person, an agent or an elastic team to a project.
    AddProjectMember "add_project_member": Put "/projects/{project}/members/{member}"
        (ProjectMember) -> Project, for People;

    /// Removes a person, an agent or an elastic team from a project. In a private project, their
    /// unfinished tasks are unassigned.
    RemoveProjectMember "remove_project_member": Delete "/projects/{project}/members/{member}"
        (ProjectMember) -> Project, for People;
}

string_enum! {
    ProjectAction {
        /// Edit the project and its members.
        Edit = "edit",
    }
}

string_enum! {
    #[schemars(rename = "AccessState")]
    ProbeState {
        Testing = "testing",
        Ok = "ok",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectName {
    pub project: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectMember {
    pub project: String,
    pub member: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    pub id: ProjectId,
    pub name: String,
    pub description: String,
    pub private: bool,
    /// Whether tasks and issues that name no project go to this one.
    pub default: bool,
    pub members: Vec<String>,
    /// The elastic teams whose agents are all members.
    #[serde(default)]
    pub teams: Vec<String>,
    pub unfinished_tasks: u32,
    /// For each runtime, the model and effort of a task's later attempts.
    #[serde(default)]
    pub retry_models: RetryModels,
    #[serde(flatten)]
    pub settings: ProjectSettings,
    pub created_at: Time,
    /// The actions that the caller may perform.
    pub actions: Vec<ProjectAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProjectSettings {
    pub repo: Option<String>,
    pub worker: Option<String>,
    /// Null for the repository's default branch.
    pub base: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub timeout_seconds: u32,
    pub reviewer: Option<String>,
    pub auto_merge: bool,
    pub pull_requests: bool,
    pub forge: Forge,
    pub forge_url: Option<String>,
    pub trust_repository: bool,
    pub keep_worktrees_seconds: u32,
    pub merge_strategy: MergeStrategy,
    /// Whether one check may cover several queued tasks.
    pub merge_batching: bool,
    pub branch_prefix: String,
    pub delete_merged_branches: bool,
    pub protected_paths: Vec<String>,
    /// The files that the project's commands run, and the usual files of CI services.
    pub suggested_protected_paths: Vec<String>,
    pub max_file_mib: u32,
    pub directory: Option<String>,
    pub teardown: Option<String>,
    /// How many folders each worker keeps set up in advance.
    #[serde(default)]
    pub warm: u32,
    /// The state of those folders, by worker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warm_folders: Vec<WarmFolders>,
    /// The hosts that sandboxed work may reach. Those that the set-up command uses are added.
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    /// Each worker's result from the last repository test. Empty if no worker was available.
    pub access: Vec<RepositoryProbe>,
}

/// A project's warm folders on one worker.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WarmFolders {
    pub worker: String,
    /// The folders that a task can take now.
    pub ready: u32,
    /// How many of those were set up in the sandbox, and so serve only sandboxed tasks.
    pub sandboxed: u32,
    /// Whether a folder is being set up now.
    pub preparing: bool,
    /// Why the worker does not set up the folders that are missing.
    pub waiting: Option<String>,
    /// The last failure, with the end of the command's output.
    pub problem: Option<String>,
    /// When the worker tries again after that failure. Null if it does not.
    pub retry_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Access")]
pub struct RepositoryProbe {
    pub worker: String,
    pub state: ProbeState,
    /// The base branch that the worker found, or git's error message.
    pub detail: Option<String>,
    /// The settings of a local checkout that cannot apply on this worker.
    pub warnings: Vec<String>,
}
