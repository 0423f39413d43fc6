//! `worker.toml`: what the machine's owner allows to run on this worker.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_protocol::worker::Permission;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::adapters::RuntimeKind;
use crate::sandbox::SandboxConfig;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "deserialize_slots")]
    pub slots: u32,
    pub labels: Vec<String>,
    pub detect: bool,
    #[serde(
        deserialize_with = "deserialize_permission",
        serialize_with = "serialize_permission"
    )]
    pub max_permission: Permission,
    pub pass_env: Vec<String>,
    /// No new work starts while the disk has less free space than this.
    pub min_free_mib: Option<u32>,
    /// The most memory that the worker reports, and so that elastic teams count on.
    pub placement_memory_mib: Option<u32>,
    pub runtimes: BTreeMap<String, RuntimeConfig>,
    /// Whether the set-up and check commands of projects and tasks may run here.
    pub project_commands: bool,
    /// Whether people may open tunnels to tasks' folders. If absent, they may unless another
    /// setting limits what runs without approval.
    pub tunnels: Option<bool>,
    /// Keyed by a project's `repo`, so that editing a project cannot send the files to another
    /// repository.
    pub repositories: BTreeMap<String, RepositoryConfig>,
    pub sandbox: SandboxConfig,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RepositoryConfig {
    /// Ignored files and folders that each task gets a copy of, as names or patterns.
    pub copy: Vec<String>,
    /// The folder to copy them from. The default is the repository, if that is a local path.
    pub from: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "RawRuntimeConfig")]
pub struct RuntimeConfig {
    pub kind: RuntimeKind,
    /// Never empty.
    pub command: Vec<String>,
    pub account: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Runs get every tool loaded, with the full schemas and replies that other clients get.
    pub full_tools: bool,
    /// The model cannot take images, so runs get them only as files.
    pub text_only: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRuntimeConfig {
    kind: RuntimeKind,
    command: Option<Vec<String>>,
    account: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    full_tools: bool,
    #[serde(default)]
    text_only: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            slots: 8,
            labels: Vec::new(),
            detect: true,
            max_permission: Permission::All,
            pass_env: Vec::new(),
            min_free_mib: None,
            placement_memory_mib: None,
            runtimes: BTreeMap::new(),
            project_commands: true,
            tunnels: None,
            repositories: BTreeMap::new(),
            sandbox: SandboxConfig::default(),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        belay_protocol::config_file::load(path).map_err(anyhow::Error::msg)
    }
}

impl TryFrom<RawRuntimeConfig> for RuntimeConfig {
    type Error = &'static str;

    fn try_from(raw: RawRuntimeConfig) -> Result<Self, Self::Error> {
        let RawRuntimeConfig {
            kind,
            command,
            account,
            env,
            full_tools,
            text_only,
        } = raw;
        // Without a command, the runtime is its kind's first known CLI.
        let known_clis: Vec<_> = RuntimeKind::known_clis()
            .iter()
            .filter(|cli| cli.kind == kind)
            .collect();
        let command = match (command, known_clis.as_slice()) {
            (Some(command), _) if command.first().is_some_and(|program| !program.is_empty()) => {
                command
            }
            (None, [cli, ..]) => cli.command.iter().map(ToString::to_string).collect(),
            _ => return Err("this runtime needs a `command`, such as [\"./run.sh\", \"--full\"]"),
        };
        Ok(Self {
            kind,
            command,
            account,
            env,
            full_tools,
            text_only,
        })
    }
}

fn deserialize_slots<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let slots = u32::deserialize(deserializer)
        .ok()
        .filter(|slots| *slots > 0);
    slots.ok_or_else(|| {
        D::Error::custom("`slots` must be a whole number, at least 1, without quotes")
    })
}

fn deserialize_permission<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Permission, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "ask" => Ok(Permission::Ask),
        "edits" => Ok(Permission::Edits),
        "auto" => Ok(Permission::Auto),
        "all" => Ok(Permission::All),
        other => Err(D::Error::unknown_variant(
            other,
            &["ask", "edits", "auto", "all"],
        )),
    }
}

fn serialize_permission<S: Serializer>(
    permission: &Permission,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    permission
        .as_str_name()
        .trim_start_matches("PERMISSION_")
        .to_lowercase()
        .serialize(serializer)
}
