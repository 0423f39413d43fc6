//! Capabilities: the optional parts of the worker protocol that a worker can carry out.
//!
//! Protobuf ignores unknown fields, so an older worker would run a newer command wrongly rather
//! than refuse it. A field or command that a worker must not ignore therefore gets a capability,
//! and the server sends it only to workers that have announced that capability.

use crate::worker::command::Action;
use crate::worker::job::Work;
use crate::worker::merge::Strategy;
use crate::worker::workspace::Checkout;
use crate::worker::{Capabilities, NodeInfo, Workspace};

string_enum! {
    Capability {
        /// The worker can check out, submit and merge the work of a project that has a repository.
        Repositories = "repositories",
        /// The worker can open and poll pull requests on GitHub.
        PullRequests = "pull_requests",
        /// The worker makes revisions and merges only their own changes. It follows all of a
        /// project's repository settings.
        Revisions = "revisions",
        /// The worker can build, check and push a candidate of the merge queue.
        MergeQueue = "merge_queue",
        /// The worker can archive the folder of a task that has no repository.
        FolderArchives = "folder_archives",
        /// The worker can show a model the images that are attached to its work.
        Images = "images",
        /// The worker gives a CLI its effort, and a `command` runtime its model.
        ModelSettings = "model_settings",
        /// The worker can open and poll pull requests on Gitea and Forgejo.
        Gitea = "gitea",
        /// The worker can open a terminal, run a command and forward a port in a task's folder.
        Tunnels = "tunnels",
        /// The worker can run an agent whose skills are over 2 MiB together.
        LargeSkills = "large_skills",
        /// The worker can set up a project's folders in advance.
        WarmFolders = "warm_folders",
        /// The worker can keep a run from changing anything.
        ReadOnlyRuns = "read_only_runs",
        /// The worker can tell whether a run has changed the files of a completed task.
        ChangeDetection = "change_detection",
        /// The worker's sandbox has passed its self-test.
        Sandbox = "sandbox",
    }
}

impl Capability {
    /// What a worker is taken to have if it predates capabilities. Never add to this list.
    pub const OF_RELEASE_1: &[Self] = &[Self::Repositories, Self::PullRequests];

    /// The programs that must be on the worker's PATH.
    pub const fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Repositories
            | Self::Revisions
            | Self::MergeQueue
            | Self::Gitea
            | Self::WarmFolders => &["git"],
            Self::ModelSettings | Self::Tunnels => &[],
            Self::PullRequests => &["git", "gh"],
            Self::ReadOnlyRuns | Self::ChangeDetection => &[],
            Self::Images | Self::FolderArchives | Self::LargeSkills | Self::Sandbox => &[],
        }
    }

    /// A sentence that names a worker that lacks this capability, and one that gives the remedy.
    pub fn describe_missing(self, worker: &str) -> String {
        let remedy = match self {
            Self::Repositories | Self::PullRequests => {
                let programs = self.programs().join(" and ");
                format!("Install {programs} on that worker's PATH.")
            }
            Self::Revisions
            | Self::MergeQueue
            | Self::Images
            | Self::ModelSettings
            | Self::FolderArchives
            | Self::WarmFolders
            | Self::ReadOnlyRuns
            | Self::ChangeDetection
            | Self::Gitea
            | Self::Tunnels
            | Self::LargeSkills => "Upgrade it with `belay worker upgrade`.".to_owned(),
            Self::Sandbox => "Run `belay doctor` there for the remedy.".to_owned(),
        };
        format!("The worker {worker} lacks the capability `{self}`. {remedy}")
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        Self {
            names: capabilities
                .into_iter()
                .map(|capability| capability.to_string())
                .collect(),
        }
    }
}

impl NodeInfo {
    /// The worker's capabilities, without any that are newer than this release.
    pub fn known_capabilities(&self) -> Vec<Capability> {
        match &self.capabilities {
            Some(announced) => announced
                .names
                .iter()
                .filter_map(|name| name.parse().ok())
                .collect(),
            None => Capability::OF_RELEASE_1.to_vec(),
        }
    }
}

impl Action {
    /// The capabilities without which a worker must not be sent this command.
    pub fn required_capabilities(&self) -> Vec<Capability> {
        let required = match self {
            Self::Launch(launch) => launch
                .workspace
                .is_some()
                .then_some(Capability::Repositories),
            Self::StartJob(job) => match &job.work {
                Some(Work::Submit(submit)) => submit
                    .workspace
                    .is_some()
                    .then_some(Capability::Repositories),
                Some(Work::Archive(_)) => Some(Capability::FolderArchives),
                Some(Work::PrepareWarm(_) | Work::InspectWarm(_) | Work::RemoveWarm(_)) => {
                    Some(Capability::WarmFolders)
                }
                Some(Work::DetectChanges(_)) => Some(Capability::ChangeDetection),
                Some(Work::Cleanup(cleanup)) => cleanup
                    .archive
                    .is_some()
                    .then_some(Capability::FolderArchives),
                Some(Work::Probe(_) | Work::Merge(_)) => Some(Capability::Repositories),
                Some(Work::Candidate(_)) => Some(Capability::MergeQueue),
                Some(Work::PullRequest(request)) if request.gitea.is_some() => {
                    Some(Capability::Gitea)
                }
                Some(Work::PullRequest(_)) => Some(Capability::PullRequests),
                None => None,
            },
            Self::AllowHost(_) => Some(Capability::Sandbox),
            Self::StartAgent(_)
            | Self::StopAgent(_)
            | Self::Deliver(_)
            | Self::FinishRun(_)
            | Self::StopRun(_)
            | Self::Decide(_)
            | Self::Interrupt(_)
            | Self::StopJob(_) => None,
        };
        let revisions = self.needs_revisions().then_some(Capability::Revisions);
        let sandbox = self.needs_sandbox().then_some(Capability::Sandbox);
        let has_effort = matches!(self, Self::Launch(launch) if launch.effort.is_some());
        let effort = has_effort.then_some(Capability::ModelSettings);
        let read_only = matches!(self, Self::Launch(launch) if launch.read_only)
            .then_some(Capability::ReadOnlyRuns);
        [required, effort, read_only, revisions, sandbox]
            .into_iter()
            .flatten()
            .collect()
    }

    fn needs_sandbox(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.needs_sandbox(),
            Self::StartJob(job) => job.needs_sandbox(),
            _ => false,
        }
    }

    /// Whether the command has a field that a worker without [`Capability::Revisions`] would ignore,
    /// and so do something that was not asked for.
    fn needs_revisions(&self) -> bool {
        let is_special = |workspace: &Option<Workspace>| {
            workspace.as_ref().is_some_and(|workspace| {
                !workspace.directory.is_empty()
                    || matches!(&workspace.checkout, Some(Checkout::Branch(branch))
                        if branch.existing || branch.revert.is_some())
            })
        };
        match self {
            Self::Launch(launch) => is_special(&launch.workspace),
            Self::StartJob(job) => match &job.work {
                Some(Work::Submit(submit)) => {
                    is_special(&submit.workspace) || !submit.protected_paths.is_empty()
                }
                Some(Work::Merge(merge)) => {
                    is_special(&merge.workspace)
                        || merge.strategy() != Strategy::Merge
                        || !merge.delete_branches.is_empty()
                }
                Some(Work::PullRequest(request)) => !request.delete_branches.is_empty(),
                Some(Work::Cleanup(cleanup)) => cleanup.teardown.is_some(),
                Some(Work::PrepareWarm(_) | Work::InspectWarm(_) | Work::RemoveWarm(_)) => false,
                Some(Work::DetectChanges(_)) => false,
                Some(Work::Probe(_) | Work::Candidate(_) | Work::Archive(_)) | None => false,
            },
            _ => false,
        }
    }
}
