//! What an adapter is given to start a CLI, and what it makes of that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What this machine brings to a launch.
pub struct Setting<'a> {
    /// The runtime's program and its leading arguments.
    pub command: &'a [String],
    /// The `belay` binary, which the CLI starts as `belay mcp`.
    pub belay: &'a Path,
    /// The work item's folder, where the CLI starts.
    pub folder: &'a Path,
    /// A private folder outside it, for the plan's files. It is removed when the run ends.
    pub scratch: &'a Path,
    /// The environment that the lane has made: the allow-list, the runtime's, the agent's and `BELAY_*`.
    pub env: &'a BTreeMap<String, String>,
}

impl Setting<'_> {
    /// The folder of the agent's skills, if it has any.
    pub(super) fn skills(&self) -> Option<&str> {
        self.env.get(crate::skills::VARIABLE).map(String::as_str)
    }
}

/// How to start a CLI. Only `env` may hold a credential, since it alone is never written down.
pub struct Plan<A> {
    pub argv: Vec<String>,
    /// Added to the setting's environment.
    pub env: BTreeMap<String, String>,
    /// Written with mode 0600 before the launch. Each lies directly in the scratch folder.
    pub files: Vec<(PathBuf, String)>,
    /// The state before the first step. It is journalled with the launch.
    pub adapter: A,
}

impl<A> Plan<A> {
    pub(super) fn map<B>(self, wrap: impl FnOnce(A) -> B) -> Plan<B> {
        Plan { argv: self.argv, env: self.env, files: self.files, adapter: wrap(self.adapter) }
    }
}
