//! `belay agent env`, `agent mcp` and `role mcp`: variables and MCP servers, whose values may be secrets.

use anyhow::{Result, ensure};
use belay_protocol::api::*;

use super::session::Session;

#[derive(clap::Args)]
struct Values {
    /// A plain value
    #[arg(long, value_name = "NAME=TEXT", value_parser = pair)]
    set: Vec<(String, String)>,
    /// A value from one of your secrets
    #[arg(long, value_name = "NAME=SECRET", value_parser = pair)]
    secret: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected two parts joined by `=`")
}

impl Values {
    fn into_settings(self) -> Settings {
        let secrets = self.secret.into_iter().map(|(name, secret)| (name, Setting::Secret(SecretName { secret })));
        self.set.into_iter().map(|(name, text)| (name, Setting::Text(text))).chain(secrets).collect()
    }
}

#[derive(clap::Args)]
pub struct Env {
    agent: String,
    #[command(flatten)]
    values: Values,
    /// Remove a variable
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
}

impl Env {
    pub async fn changes(self, session: &Session) -> Result<AgentChanges> {
        let mut env = session.call::<GetAgent>(AgentName { agent: self.agent.clone() }).await?.env;
        for name in &self.unset {
            ensure!(env.remove(name).is_some(), "{} has no variable {name} that you can see.", self.agent);
        }
        env.extend(self.values.into_settings());
        Ok(AgentChanges { agent: self.agent, env: Some(env), ..Default::default() })
    }
}

#[derive(clap::Args)]
pub struct Mcp {
    agent: String,
    #[command(flatten)]
    edit: McpEdit,
}

#[derive(clap::Args)]
#[command(after_help = "--set and --secret give a program its variables, and an address its headers.")]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct McpEdit {
    /// The MCP server's name
    name: String,
    /// Its address
    #[arg(long, group = "what")]
    url: Option<String>,
    /// Take it away
    #[arg(long, group = "what")]
    remove: bool,
    #[command(flatten)]
    values: Values,
    /// Its program and arguments
    #[arg(last = true, group = "what")]
    command: Vec<String>,
}

impl Mcp {
    pub async fn changes(self, session: &Session) -> Result<AgentChanges> {
        let Self { agent, edit } = self;
        let servers = session.call::<GetAgent>(AgentName { agent: agent.clone() }).await?.mcp_servers;
        Ok(AgentChanges { mcp_servers: Some(edit.applied_to(servers, &agent)?), agent, ..Default::default() })
    }
}

impl McpEdit {
    /// `holder` names the agent or the role that has these.
    pub fn applied_to(self, mut servers: McpServers, holder: &str) -> Result<McpServers> {
        let Self { name, url, remove, values, command } = self;
        if remove {
            ensure!(servers.remove(&name).is_some(), "{holder} has no MCP server {name} that you can see.");
        } else {
            let (values, none) = (values.into_settings(), Settings::new());
            let (env, headers) = if url.is_some() { (none, values) } else { (values, none) };
            servers.insert(name, McpServer { command, env, url, headers });
        }
        Ok(servers)
    }
}

pub fn describe_server(name: &str, server: &McpServer) -> String {
    let (place, values) = match &server.url {
        Some(url) => (url.clone(), describe_env(&server.headers)),
        None => (server.command.join(" "), describe_env(&server.env)),
    };
    if values.is_empty() { format!("{name}: {place}") } else { format!("{name}: {place}, with {values}") }
}

pub fn describe_env(env: &Settings) -> String {
    let one = |(name, setting): (&String, &Setting)| match setting {
        Setting::Text(text) => format!("{name}={text}"),
        Setting::Secret(from) => format!("{name} (secret {})", from.secret),
    };
    env.iter().map(one).collect::<Vec<_>>().join(", ")
}
