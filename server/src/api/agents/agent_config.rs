//! An agent's variables and extra MCP servers, which may name secrets.

use belay_protocol::api::{McpServer, McpServers, Setting, Settings};
use belay_protocol::errors::Code;
use belay_protocol::limits::{EQUIPMENT_BYTES, NAME_CHARS, SECRETS_PER_AGENT, clip};

use crate::api::secrets::{invalid, must_fit_a_process};
use crate::db::agents::{Agent, agent_config};
use crate::db::secrets;
use crate::services::validate;
use crate::store::Tx;
use crate::{Error, Result};

/// Replaces what is given of an agent's variables and MCP servers. The caller must be its owner, and the names of
/// secrets are looked up among the owner's alone.
pub fn equip(tx: &Tx, agent: &Agent, env: Option<Settings>, mcp_servers: Option<McpServers>) -> Result<()> {
    let mut equipment = agent_config::of(tx, agent.id)?;
    equipment.env.0 = env.unwrap_or(equipment.env.0);
    equipment.mcp_servers.0 = mcp_servers.unwrap_or(equipment.mcp_servers.0);
    check_equipment(&equipment.env.0, &equipment.mcp_servers.0)?;
    for name in equipment.secrets() {
        if secrets::by_name(tx, agent.owner, name)?.is_none() {
            let name = clip(name, 200);
            return Err(invalid(format!("You have no secret `{name}`. Store it with `belay secret set`.")));
        }
    }
    agent_config::set(tx, &equipment)
}

pub fn check_equipment(env: &Settings, mcp_servers: &McpServers) -> Result<()> {
    let (bytes, secrets) =
        (serde_json::json!([env, mcp_servers]).to_string().len(), agent_config::secrets(env, mcp_servers));
    if bytes > EQUIPMENT_BYTES || secrets.len() > SECRETS_PER_AGENT {
        return Err(Error::new(
            Code::LimitExceeded,
            format!(
                "`env` and `mcp_servers` are over the limit of {} KiB and {SECRETS_PER_AGENT} secrets together.",
                EQUIPMENT_BYTES / 1024
            ),
        ));
    }
    check_variables(env)?;
    mcp_servers.iter().try_for_each(|(name, server)| check_server(name, server))
}

fn check_word(what: &str, name: &str, marks: &str) -> Result<()> {
    let fits = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    if fits && name.len() <= NAME_CHARS {
        return Ok(());
    }
    let name = clip(name, 200);
    Err(invalid(format!(
        "`{name}` cannot be the name of {what}. Use up to {NAME_CHARS} ASCII letters, digits and `{marks}`."
    )))
}

fn check_settings(what: &str, settings: &Settings, marks: &str) -> Result<()> {
    settings.iter().try_for_each(|(name, setting)| {
        check_word(what, name, marks)?;
        if let Setting::Text(text) = setting { must_fit_a_process(name, text) } else { Ok(()) }
    })
}

fn check_variables(env: &Settings) -> Result<()> {
    match env.keys().find(|name| name.starts_with("BELAY_")) {
        Some(name) => Err(invalid(format!("`{}` cannot be set: BELAY_ variables are Belay's own.", clip(name, 200)))),
        None => check_settings("a variable", env, "_"),
    }
}

fn check_server(name: &str, server: &McpServer) -> Result<()> {
    check_word("an MCP server", name, "_-")?;
    if name.eq_ignore_ascii_case(validate::SERVER_NAME) {
        return Err(Error::new(Code::NameTaken, "`belay` is the name of Belay's own MCP server."));
    }
    let is_web = |url| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let well_formed = match &server.url {
        Some(url) => is_web(url) && server.command.is_empty() && server.env.is_empty(),
        None => server.command.first().is_some_and(|program| !program.is_empty()) && server.headers.is_empty(),
    };
    if !well_formed {
        return Err(invalid(format!(
            "The MCP server {name} needs either `command`, with `env`, or an http(s) `url`, with `headers`."
        )));
    }
    for word in server.command.iter().chain(&server.url) {
        must_fit_a_process("A command or an address", word)?;
        // Claude Code would expand it, and so put a secret in an argument list.
        if word.contains("${") {
            return Err(invalid(format!("The MCP server {name} cannot use `${{…}}`. Use its `env` or `headers`.")));
        }
    }
    check_variables(&server.env)?;
    check_settings("a header", &server.headers, "_-")
}
