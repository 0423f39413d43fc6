//! The MCP servers of a run. Their variables and headers travel in the CLI's environment under
//! made-up names, so that files, arguments and journalled input hold only those names.

use std::collections::BTreeMap;
use std::time::Duration;

use belay_protocol::worker::{Launch, Value, value::Source};

use super::plan::Setting;

pub const BELAY: &str = "belay";

/// `belay mcp` holds a call while the server is down, and the CLI must not give up first.
pub const BELAY_TOOL_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Servers {
    /// The command of Belay's own server.
    pub belay: Vec<String>,
    pub extra: Vec<Server>,
    /// The variables that `extra` refers to.
    pub env: BTreeMap<String, String>,
}

pub struct Server {
    pub name: String,
    pub transport: Transport,
    /// For each variable of a program, or header of an address, the CLI's variable that holds its value.
    pub values: BTreeMap<String, String>,
}

pub enum Transport {
    Program(Vec<String>),
    Address(String),
}

impl Server {
    /// Wraps `command` in a shell that gives each value its real name, for a CLI that cannot do so itself.
    /// The script holds only our own names; the user's words are its arguments.
    pub fn with_own_variables(&self, command: &[String]) -> Vec<String> {
        let exports: String = self.values.values().map(|held| format!(r#"export "$1=${held}"; shift; "#)).collect();
        let shell = ["/bin/sh".into(), "-c".into(), exports + r#"exec "$@""#, "sh".into()];
        shell.into_iter().chain(self.values.keys().chain(command).cloned()).collect()
    }
}

pub fn servers(launch: &Launch, setting: &Setting) -> Servers {
    let mut env = BTreeMap::new();
    let mut extra = Vec::new();
    for server in launch.mcp_servers.iter().filter(|server| server.name != BELAY) {
        let (transport, values) = match &server.url {
            Some(url) => (Transport::Address(url.clone()), &server.headers),
            None if server.command.is_empty() => continue,
            None => (Transport::Program(server.command.clone()), &server.env),
        };
        let values = values.iter().map(|(name, value)| {
            let variable = format!("BELAY_MCP_{}", env.len());
            env.insert(variable.clone(), resolve(launch, value));
            (name.clone(), variable)
        });
        extra.push(Server { name: server.name.clone(), transport, values: values.collect() });
    }
    Servers { belay: vec![setting.belay.display().to_string(), "mcp".into()], extra, env }
}

fn resolve(launch: &Launch, value: &Value) -> String {
    let resolved = match &value.source {
        Some(Source::Text(text)) => Some(text),
        Some(Source::Secret(name)) => launch.credentials.as_ref().and_then(|given| given.secrets.get(name)),
        None => None,
    };
    resolved.cloned().unwrap_or_default()
}
