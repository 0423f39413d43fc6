//! The flags of `belay agent env`, `agent mcp` and `role mcp`: environment variables and MCP
//! servers, whose values may refer to secrets.

use anyhow::{Result, ensure};
use belay_protocol::api::{ConfigValue, ConfigValues, McpServer, McpServers, SecretName};

#[derive(Clone)]
struct KeyValue {
    key: String,
    value: String,
}

fn parse_key_value(argument: &str) -> Result<KeyValue, &'static str> {
    let (key, value) = argument.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok(KeyValue {
        key: key.to_owned(),
        value: value.to_owned(),
    })
}

#[derive(clap::Args)]
struct ValueArgs {
    /// Set NAME to a plain-text value
    #[arg(long, value_name = "NAME=TEXT", value_parser = parse_key_value)]
    set: Vec<KeyValue>,
    /// Set NAME to the value of one of your secrets (see `belay secret`)
    #[arg(long, value_name = "NAME=SECRET", value_parser = parse_key_value)]
    secret: Vec<KeyValue>,
}

impl ValueArgs {
    fn into_settings(self) -> ConfigValues {
        let mut settings = ConfigValues::new();
        for KeyValue { key, value } in self.set {
            settings.insert(key, ConfigValue::Text(value));
        }
        for KeyValue { key, value } in self.secret {
            settings.insert(key, ConfigValue::Secret(SecretName { secret: value }));
        }
        settings
    }
}

#[derive(clap::Args)]
pub struct EnvArgs {
    #[command(flatten)]
    values: ValueArgs,
    /// Remove a variable
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
}

impl EnvArgs {
    pub fn apply(self, env: &mut ConfigValues, agent: &str) -> Result<()> {
        for name in &self.unset {
            ensure!(
                env.remove(name).is_some(),
                "{agent} has no variable {name} that you can see."
            );
        }
        env.extend(self.values.into_settings());
        Ok(())
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "--set and --secret set environment variables for a COMMAND, and HTTP \
                        headers for a --url."
)]
#[command(group = clap::ArgGroup::new("change").required(true))]
pub struct McpServerArgs {
    /// Name of the MCP server
    name: String,
    /// URL of a remote MCP server
    #[arg(long, group = "change")]
    url: Option<String>,
    /// Remove the MCP server
    #[arg(long, group = "change")]
    remove: bool,
    #[command(flatten)]
    values: ValueArgs,
    /// Program and arguments that start a local MCP server
    #[arg(last = true, group = "change")]
    command: Vec<String>,
}

impl McpServerArgs {
    /// `owner` is the name of the agent or role that `servers` belongs to.
    pub fn apply(self, servers: &mut McpServers, owner: &str) -> Result<()> {
        let name = self.name;
        if self.remove {
            ensure!(
                servers.remove(&name).is_some(),
                "{owner} has no MCP server {name} that you can see."
            );
            return Ok(());
        }
        let mut server = McpServer {
            command: self.command,
            env: ConfigValues::new(),
            url: self.url,
            headers: ConfigValues::new(),
        };
        if server.url.is_some() {
            server.headers = self.values.into_settings();
        } else {
            server.env = self.values.into_settings();
        }
        servers.insert(name, server);
        Ok(())
    }
}
