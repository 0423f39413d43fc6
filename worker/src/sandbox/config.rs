//! The `[sandbox]` table of `worker.toml`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use belay_protocol::hosts::HostPattern;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Work is confined if the server asks for that.
    Available,
    /// All work is confined.
    Required,
    Off,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub mode: Mode,
    /// The most that a project may allow.
    pub allow_hosts: Vec<HostPattern>,
    #[serde(deserialize_with = "deserialize_paths")]
    pub read: Vec<PathBuf>,
    #[serde(deserialize_with = "deserialize_paths")]
    pub write: Vec<PathBuf>,
    pub memory_mib: NonZeroU32,
    /// Threads count too.
    pub processes: NonZeroU32,
    /// A delegated cgroup v2 folder, in which each sandbox gets a cgroup of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<PathBuf>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            mode: Mode::Available,
            allow_hosts: vec!["*".parse().expect("this is a pattern")],
            read: Vec::new(),
            write: Vec::new(),
            memory_mib: NonZeroU32::new(8192).expect("this is not zero"),
            processes: NonZeroU32::new(4096).expect("this is not zero"),
            cgroup: None,
        }
    }
}

fn deserialize_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    for path in &paths {
        let is_rooted = path.is_absolute() || path.starts_with("~");
        if !is_rooted || path.iter().any(|part| part == "..") {
            return Err(D::Error::custom(format!(
                "`{}` must start with / or ~/, and have no `..`",
                path.display()
            )));
        }
    }
    Ok(paths)
}
