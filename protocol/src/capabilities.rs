//! Capabilities: the optional parts of the worker protocol that a worker can carry out.
//!
//! Protobuf ignores unknown fields, so an older worker would run a newer command wrongly rather
//! than refuse it. A field or command that a worker must not ignore therefore gets a capability,
//! and the server sends it only to workers that have announced that capability.

use crate::worker::command::Action;
use crate::worker::job::Work;
use crate::worker::{Capabilities, NodeInfo};

string_enum! {
    Capability {
        /// The worker can check out, submit and merge the work of a project that has a repository.
        Repositories = "repositories",
        /// The worker can open and poll pull requests.
        PullRequests = "pull_requests",
    }
}

impl Capability {
    /// What a worker is taken to have if it predates capabilities. Never add to this list.
    pub const OF_RELEASE_1: &[Self] = &[Self::Repositories, Self::PullRequests];

    /// The programs that must be on the worker's PATH.
    pub const fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Repositories => &["git"],
            Self::PullRequests => &["git", "gh"],
        }
    }

    /// A sentence that names a worker that lacks this capability, and one that gives the remedy.
    pub fn describe_missing(self, worker: &str) -> String {
        let programs = self.programs().join(" and ");
        format!(
            "The worker {worker} lacks the capability `{self}`. Install {programs} on that worker's PATH."
        )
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
                Some(Work::Probe(_) | Work::Merge(_) | Work::Cleanup(_)) => {
                    Some(Capability::Repositories)
                }
                Some(Work::PullRequest(_)) => Some(Capability::PullRequests),
                None => None,
            },
            Self::StartAgent(_)
            | Self::StopAgent(_)
            | Self::Deliver(_)
            | Self::FinishRun(_)
            | Self::StopRun(_)
            | Self::Decide(_)
            | Self::Interrupt(_)
            | Self::StopJob(_) => None,
        };
        required.into_iter().collect()
    }
}
