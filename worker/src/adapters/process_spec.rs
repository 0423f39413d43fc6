//! The input from which an adapter describes a CLI's process, and that description.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The machine-specific inputs of a launch.
pub struct LaunchContext<'a> {
    /// The runtime's program and its leading arguments.
    pub command: &'a [String],
    /// The `belay` binary, which the CLI starts as `belay mcp`.
    pub belay: &'a Path,
    /// The work item's folder, where the CLI starts.
    pub folder: &'a Path,
    /// A private folder outside `folder`, for the spec's files. It is removed when the run ends.
    pub scratch: &'a Path,
    /// The environment that the lane has built: the allow-list, the runtime's variables, the
    /// agent's variables and `BELAY_*`.
    pub env: &'a BTreeMap<String, String>,
}

impl LaunchContext<'_> {
    /// The folder of the agent's skills, if it has any.
    pub(super) fn skills_folder(&self) -> Option<&str> {
        self.env.get(crate::skills::VARIABLE).map(String::as_str)
    }
}

/// How to start a CLI. Only `env` may hold a credential, because only `env` is never written to
/// disk. The exception is the run's own token in the bridge's file, which both end with the run.
pub struct ProcessSpec<A> {
    pub argv: Vec<String>,
    /// Added to the launch context's environment.
    pub env: BTreeMap<String, String>,
    /// Written with mode 0600 before the launch. Each is directly in the scratch folder.
    pub files: Vec<(PathBuf, String)>,
    /// The adapter's state before the first step. It is journaled with the launch.
    pub adapter: A,
}

impl<A> ProcessSpec<A> {
    pub(super) fn map<B>(self, wrap: impl FnOnce(A) -> B) -> ProcessSpec<B> {
        ProcessSpec {
            argv: self.argv,
            env: self.env,
            files: self.files,
            adapter: wrap(self.adapter),
        }
    }
}
