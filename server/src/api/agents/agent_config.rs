//! Validates and updates an agent's environment variables and extra MCP servers.

use belay_protocol::api::{ConfigValue, ConfigValues, McpServer, McpServers};
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::{
    MAX_AGENT_CONFIG_BYTES, MAX_NAME_CHARS, MAX_SECRETS_PER_AGENT, truncate,
};

use crate::api::secrets::validate_env_value;
use crate::db::agents::{Agent, agent_config};
use crate::db::secrets;
use crate::services::validate;
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// Replaces whichever of `env` and `mcp_servers` is given. The caller must be the agent's owner,
/// and the config may refer only to the owner's secrets.
pub fn update(
    tx: &Tx,
    agent: &Agent,
    env: Option<ConfigValues>,
    mcp_servers: Option<McpServers>,
) -> Result<()> {
    let mut config = agent_config::load(tx, agent.id)?;
    if let Some(env) = env {
        config.env.0 = env;
    }
    if let Some(mcp_servers) = mcp_servers {
        config.mcp_servers.0 = mcp_servers;
    }
    validate_for_owner(tx, agent.owner, &config.env.0, &config.mcp_servers.0)?;
    agent_config::set(tx, &config)
}

pub fn validate_for_owner(
    db: &Db,
    owner: ActorId,
    env: &ConfigValues,
    mcp_servers: &McpServers,
) -> Result<()> {
    validate_config(env, mcp_servers)?;
    for name in agent_config::referenced_secrets(env, mcp_servers) {
        if secrets::by_name(db, owner, name)?.is_none() {
            let name = truncate(name, 200);
            return Err(Error::invalid_input(format!(
                "You have no secret `{name}`. Store it with `belay secret set`."
            )));
        }
    }
    Ok(())
}

pub fn validate_config(env: &ConfigValues, mcp_servers: &McpServers) -> Result<()> {
    let bytes = serde_json::json!([env, mcp_servers]).to_string().len();
    let secret_count = agent_config::referenced_secrets(env, mcp_servers).len();
    if bytes > MAX_AGENT_CONFIG_BYTES || secret_count > MAX_SECRETS_PER_AGENT {
        let message = format!(
            "`env` and `mcp_servers` are over the limit of {} KiB and {MAX_SECRETS_PER_AGENT} secrets \
             together.",
            MAX_AGENT_CONFIG_BYTES / 1024
        );
        return Err(Error::new(Code::LimitExceeded, message));
    }
    validate_env(env)?;
    for (name, server) in mcp_servers {
        validate_mcp_server(name, server)?;
    }
    Ok(())
}

/// `kind` says what is named, such as "a header". `punctuation` is allowed besides letters and
/// digits.
fn validate_name(kind: &str, name: &str, punctuation: &str) -> Result<()> {
    let is_well_formed = name
        .starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character));
    if is_well_formed && name.len() <= MAX_NAME_CHARS {
        return Ok(());
    }
    let name = truncate(name, 200);
    Err(Error::invalid_input(format!(
        "`{name}` cannot be the name of {kind}. Use up to {MAX_NAME_CHARS} ASCII letters, digits and \
         `{punctuation}`."
    )))
}

fn validate_values(kind: &str, values: &ConfigValues, punctuation: &str) -> Result<()> {
    for (name, value) in values {
        validate_name(kind, name, punctuation)?;
        if let ConfigValue::Text(text) = value {
            validate_env_value(name, text)?;
        }
    }
    Ok(())
}

fn validate_env(env: &ConfigValues) -> Result<()> {
    if let Some(name) = env.keys().find(|name| name.starts_with("BELAY_")) {
        let name = truncate(name, 200);
        return Err(Error::invalid_input(format!(
            "`{name}` cannot be set: BELAY_ variables are Belay's own."
        )));
    }
    validate_values("a variable", env, "_")
}

fn validate_mcp_server(name: &str, server: &McpServer) -> Result<()> {
    validate_name("an MCP server", name, "_-")?;
    if name.eq_ignore_ascii_case(validate::SERVER_NAME) {
        return Err(Error::new(
            Code::NameTaken,
            "`belay` is the name of Belay's own MCP server.",
        ));
    }
    let is_http_url =
        |url| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let is_well_formed = match &server.url {
        Some(url) => is_http_url(url) && server.command.is_empty() && server.env.is_empty(),
        None => {
            server
                .command
                .first()
                .is_some_and(|program| !program.is_empty())
                && server.headers.is_empty()
        }
    };
    if !is_well_formed {
        return Err(Error::invalid_input(format!(
            "The MCP server {name} needs either `command`, with `env`, or an http(s) `url`, \
             with `headers`."
        )));
    }
    for argument in server.command.iter().chain(&server.url) {
        validate_env_value("A command or an address", argument)?;
        // Claude Code would expand `${…}`, which could put a secret in an argument list.
        if argument.contains("${") {
            return Err(Error::invalid_input(format!(
                "The MCP server {name} cannot use `${{…}}`. Use its `env` or `headers`."
            )));
        }
    }
    validate_env(&server.env)?;
    validate_values("a header", &server.headers, "_-")
}
