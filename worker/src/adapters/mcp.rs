//! The MCP servers of a run. Their variables and headers are passed in the CLI's environment under
//! generated names, so that files, arguments and journaled input contain no secret values.
//! Belay's own server, the bridge, reads the run's token from a private file instead.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use belay_protocol::api::WorkKind;
use belay_protocol::bridge;
use belay_protocol::worker::{Launch, Value, value::Source};

use super::process_spec::LaunchContext;

pub const BELAY_SERVER_NAME: &str = "belay";

/// `belay mcp` keeps a call open while the server is down, and the CLI must not time out first.
pub const BELAY_TOOL_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct McpServers {
    /// The command of Belay's own server.
    pub belay: Vec<String>,
    pub extra: Vec<McpServer>,
    /// The variables that `extra` refers to.
    pub env: BTreeMap<String, String>,
}

pub struct McpServer {
    pub name: String,
    pub transport: Transport,
    /// Maps each variable of a stdio server, or header of an HTTP server, to the CLI's variable
    /// that holds its value.
    pub values: BTreeMap<String, String>,
}

pub enum Transport {
    Stdio(Vec<String>),
    Http(String),
}

impl McpServer {
    /// Wraps `command` in a shell that exports each value under its real name, for a CLI that
    /// cannot do that itself. The script contains only generated names; user-supplied text is
    /// passed as arguments.
    pub fn wrap_with_variables(&self, command: &[String]) -> Vec<String> {
        let exports: String = self
            .values
            .values()
            .map(|variable| format!(r#"export "$1=${variable}"; shift; "#))
            .collect();
        let shell = [
            "/bin/sh".into(),
            "-c".into(),
            exports + r#"exec "$@""#,
            "sh".into(),
        ];
        shell
            .into_iter()
            .chain(self.values.keys().chain(command).cloned())
            .collect()
    }
}

pub fn configure_servers(launch: &Launch, context: &LaunchContext) -> McpServers {
    let mut env = BTreeMap::new();
    let mut extra = Vec::new();
    for server in launch
        .mcp_servers
        .iter()
        .filter(|server| server.name != BELAY_SERVER_NAME)
    {
        let (transport, values) = match &server.url {
            Some(url) => (Transport::Http(url.clone()), &server.headers),
            None if server.command.is_empty() => continue,
            None => (Transport::Stdio(server.command.clone()), &server.env),
        };
        let mut variables = BTreeMap::new();
        for (name, value) in values {
            let variable = format!("BELAY_MCP_{}", env.len());
            env.insert(variable.clone(), resolve(launch, value));
            variables.insert(name.clone(), variable);
        }
        extra.push(McpServer {
            name: server.name.clone(),
            transport,
            values: variables,
        });
    }
    McpServers {
        belay: vec![
            context.belay.display().to_string(),
            "mcp".into(),
            "--run".into(),
            context.scratch.display().to_string(),
        ],
        extra,
        env,
    }
}

/// `None` if the run gets every tool in full.
pub fn work_kind(launch: &Launch) -> Option<WorkKind> {
    launch.work_kind.parse().ok()
}

/// The file that gives the bridge its server and its token.
pub fn bridge_settings_file(launch: &Launch, context: &LaunchContext) -> (PathBuf, String) {
    let mut variables = context.env.clone();
    variables.retain(|name, _| is_bridge_variable(name));
    let settings = bridge::Settings {
        run: launch.run.clone(),
        folder: context.folder.into(),
        variables,
        work: work_kind(launch),
    };
    (
        context.scratch.join(bridge::SETTINGS_FILE),
        serde_json::to_string(&settings).unwrap_or_default(),
    )
}

/// The bridge gets no provider's key and none of the agent's secrets.
fn is_bridge_variable(name: &str) -> bool {
    name.starts_with("BELAY_")
        || name.starts_with("SSL_CERT_")
        || name.to_ascii_uppercase().ends_with("_PROXY")
        || matches!(name, "HOME" | "TMPDIR")
}

fn resolve(launch: &Launch, value: &Value) -> String {
    let resolved = match &value.source {
        Some(Source::Text(text)) => Some(text),
        Some(Source::Secret(name)) => launch
            .credentials
            .as_ref()
            .and_then(|credentials| credentials.secrets.get(name)),
        None => None,
    };
    resolved.cloned().unwrap_or_default()
}
