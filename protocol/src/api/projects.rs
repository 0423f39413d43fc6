//! Projects, which hold tasks and issues, and decide who sees them.

use super::common::{Page, Paging};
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
    UpdateProject "update_project": Patch "/projects/{project}" (ProjectChanges) -> Project, for People;

    /// Adds a person or an agent to a project.
    AddProjectMember "add_project_member": Put "/projects/{project}/members/{member}" (ProjectMember) -> Project,
    for People;

    /// Takes a person or an agent off a project. In a private one, their unfinished tasks are unassigned.
    RemoveProjectMember "remove_project_member": Delete "/projects/{project}/members/{member}" (ProjectMember) -> Project,
    for People;
}

words! {
    ProjectAction {
        /// Also covers its members.
        Edit = "edit",
    }
}

words! {
    AccessState {
        Testing = "testing",
        Ok = "ok",
        Failed = "failed",
    }
}

/// Declares inputs that take a project's settings after their own fields, and those settings alone.
macro_rules! with_settings {
    (@input $name:ident { $($own:tt)* } { $($setting:tt)* }) => {
        inputs! { #[derive(Default)] $name { $($own)* $($setting)* } }
    };
    (@parts $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        impl $name {
            pub fn settings(&self) -> SettingChanges {
                SettingChanges { $($field: Clone::clone(&self.$field),)* }
            }
        }

        impl From<SettingChanges> for $name {
            fn from(settings: SettingChanges) -> Self {
                Self { $($field: settings.$field,)* ..Self::default() }
            }
        }
    };
    ($settings:tt $($name:ident $own:tt)+) => {
        with_settings!(@input SettingChanges {} $settings);
        $(with_settings!(@input $name $own $settings); with_settings!(@parts $name $settings);)+
    };
}

with_settings! {
    {
        /// A git URL, or an absolute path on a worker. Here and below, an empty text means none.
        repo: Option<String>,
        /// The one worker that has `repo`, if that is a path.
        worker: Option<String>,
        /// The branch that work starts from and is merged into. By default, the repository's own.
        base: Option<String>,
        /// A shell command that prepares a new worktree, such as `npm ci`.
        setup: Option<String>,
        /// A shell command that must pass before a task is completed, and again before it is merged.
        check: Option<String>,
        /// How long `setup` and a check may each take: 1,800 by default.
        #[schemars(range(min = 1, max = 86400))]
        timeout_seconds: Option<u32>,
        /// Who reviews a task that names no reviewer.
        reviewer: Option<String>,
        /// Merge each task once it is verified.
        auto_merge: Option<bool>,
        /// Merge by pull request, through the worker's `gh`.
        pull_requests: Option<bool>,
        /// Let agent CLIs run the repository's own hooks and MCP servers.
        trust_repository: Option<bool>,
        /// How long a finished worktree is kept: 86,400 by default.
        keep_worktrees_seconds: Option<u32>,
    }

    NewProject {
        name: String,
        description: Option<String>,
        /// Only its members see a private project. Everyone in the organization sees any other.
        private: Option<bool>,
        /// People and agents, by name.
        #[serde(default)]
        members: Vec<String>,
    }

    ProjectChanges {
        project: String,
        description: Option<String>,
        private: Option<bool>,
    }
}

inputs! {
    ProjectName {
        project: String,
    }

    ProjectMember {
        project: String,
        member: String,
    }
}

outputs! {
    Project {
        id: ProjectId,
        name: String,
        description: String,
        private: bool,
        /// Where a task or an issue goes when it names no project.
        default: bool,
        members: Vec<String>,
        unfinished_tasks: u32,
        #[serde(flatten)]
        settings: ProjectSettings,
        created_at: Time,
        /// What the caller may do with it.
        actions: Vec<ProjectAction>,
    }

    ProjectSettings {
        repo: Option<String>,
        worker: Option<String>,
        /// Null for the repository's default branch.
        base: Option<String>,
        setup: Option<String>,
        check: Option<String>,
        timeout_seconds: u32,
        reviewer: Option<String>,
        auto_merge: bool,
        pull_requests: bool,
        trust_repository: bool,
        keep_worktrees_seconds: u32,
        /// What each worker found when the repository was last tested. Empty if none could be asked.
        access: Vec<Access>,
    }

    Access {
        worker: String,
        state: AccessState,
        /// The base branch that it found, or git's reason.
        detail: Option<String>,
    }
}
