//! The arguments, files and environment of an ACP agent. ACP cannot express permissions,
//! instructions, skills or trust, so opencode gets these through its own variables, which other
//! agents ignore.

use std::collections::BTreeMap;

use belay_protocol::bridge;
use belay_protocol::worker::{Launch, Permission};
use serde_json::{Value, json};

use super::state::{AcpAdapter, SessionParams};
use crate::adapters::mcp::{self, McpServers, Transport};
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub fn run_spec(launch: &Launch, context: &LaunchContext) -> ProcessSpec<Session<AcpAdapter>> {
    let servers = mcp::configure_servers(launch, context);
    let instructions = context.scratch.join("instructions.md");
    let mut files = vec![
        (instructions.clone(), launch.instructions.clone()),
        (context.scratch.join(bridge::PENDING_FILE), "pending".into()),
    ];
    let mut env = servers.env.clone();
    if !launch.trust_repository {
        env.insert("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into());
    }
    env.insert(
        "OPENCODE_PERMISSION".into(),
        opencode_permission(launch, &servers, context).to_string(),
    );

    let config = json!({
        "instructions": [instructions, context.folder.join("AGENTS.md"), context.folder.join("CLAUDE.md")],
        "skills": {"paths": context.skills_folder().as_slice()},
        "experimental": {"mcp_timeout": mcp::BELAY_TOOL_TIMEOUT.as_millis(), "continue_loop_on_deny": true},
        // Naming the session would cost a model call.
        "agent": {"title": {"disable": true}},
        "mcp": opencode_http_servers(&servers, &mut env),
    });
    let user_config = match context.env.get(CONFIG_VARIABLE) {
        Some(json) => serde_json::from_str(json),
        None => Ok(json!({})),
    };
    match user_config {
        Ok(user_config) => {
            env.insert(
                CONFIG_VARIABLE.into(),
                merge_json(user_config, config).to_string(),
            );
        }
        // The user's configuration may contain comments, which only opencode can parse.
        Err(_) => {
            let file = context.scratch.join("opencode.json");
            env.insert("OPENCODE_CONFIG".into(), file.display().to_string());
            files.push((file, config.to_string()));
        }
    }

    let session_params = SessionParams {
        model: launch.model.clone(),
        stdio_servers: stdio_servers(&servers),
        http_servers: http_servers(&servers),
    };
    let mut acp = AcpAdapter::new(context.folder.display().to_string(), launch, session_params);
    acp.instructions +=
        &crate::skills::format_instructions(context.skills_folder(), &launch.skills);
    ProcessSpec {
        files,
        ..build_spec(context, env, Session::new(launch, acp))
    }
}

pub fn probe_spec(context: &LaunchContext) -> ProcessSpec<Session<AcpAdapter>> {
    build_spec(
        context,
        BTreeMap::new(),
        Session::probe(AcpAdapter::default()),
    )
}

fn build_spec(
    context: &LaunchContext,
    mut env: BTreeMap<String, String>,
    session: Session<AcpAdapter>,
) -> ProcessSpec<Session<AcpAdapter>> {
    // opencode also listens on a loopback port. Without a password, any local user could control
    // it.
    env.insert(
        "OPENCODE_SERVER_PASSWORD".into(),
        uuid::Uuid::new_v4().to_string(),
    );
    ProcessSpec {
        argv: context.command.to_vec(),
        env,
        files: Vec::new(),
        adapter: session,
    }
}

/// The stdio MCP servers. The request is journaled, so it contains no variables: the bridge
/// reads its own from a file, and the other servers inherit the agent's environment.
fn stdio_servers(servers: &McpServers) -> Vec<Value> {
    let extra = servers
        .extra
        .iter()
        .filter_map(|server| match &server.transport {
            Transport::Stdio(command) => {
                Some((server.name.as_str(), server.wrap_with_variables(command)))
            }
            Transport::Http(_) => None,
        });
    let all = [(mcp::BELAY_SERVER_NAME, servers.belay.clone())]
        .into_iter()
        .chain(extra);
    all.map(|(name, command)| json!({"name": name, "command": command[0], "args": command[1..], "env": []})).collect()
}

/// The HTTP MCP servers by name. One that needs headers gets no URL, since the request is
/// journaled.
fn http_servers(servers: &McpServers) -> Vec<(String, Option<String>)> {
    let mut list = Vec::new();
    for server in &servers.extra {
        if let Transport::Http(url) = &server.transport {
            let url = if server.values.is_empty() {
                Some(url.clone())
            } else {
                None
            };
            list.push((server.name.clone(), url));
        }
    }
    list
}

fn opencode_http_servers(servers: &McpServers, env: &mut BTreeMap<String, String>) -> Value {
    let mut http_servers = json!({});
    for server in &servers.extra {
        let Transport::Http(url) = &server.transport else {
            continue;
        };
        let mut headers = json!({});
        for (name, variable) in &server.values {
            headers[name] = json!(format!("{{env:{variable}}}"));
            // opencode pastes the variable into the JSON before parsing it.
            let quoted = json!(servers.env[variable]).to_string();
            env.insert(variable.clone(), quoted[1..quoted.len() - 1].into());
        }
        http_servers[&server.name] = json!({"type": "remote", "url": url, "headers": headers});
    }
    http_servers
}

/// By default, opencode asks for almost no approvals.
fn opencode_permission(launch: &Launch, servers: &McpServers, context: &LaunchContext) -> Value {
    let mut config = json!({});
    if !launch.permission().allows_every_tool() {
        config = json!({"bash": "ask", "webfetch": "ask"});
        for server in &servers.extra {
            config[format!("{}_*", server.name)] = json!("ask");
        }
    }
    if launch.permission() == Permission::Ask {
        config["edit"] = json!("ask");
    }
    let user_rules = context
        .env
        .get("OPENCODE_PERMISSION")
        .and_then(|json| serde_json::from_str(json).ok());
    merge_json(user_rules.unwrap_or_default(), config)
}

/// Merges objects recursively and concatenates arrays. For other values, `overrides` wins.
fn merge_json(base: Value, overrides: Value) -> Value {
    match (base, overrides) {
        (Value::Object(mut base), Value::Object(overrides)) => {
            for (key, value) in overrides {
                let slot = base.entry(key).or_insert(Value::Null);
                *slot = merge_json(slot.take(), value);
            }
            Value::Object(base)
        }
        (Value::Array(base), Value::Array(overrides)) => Value::Array([base, overrides].concat()),
        (_, overrides) => overrides,
    }
}

/// An ACP agent may use any model provider. Providers name their variables in the same pattern.
pub fn inherits_variable(name: &str) -> bool {
    const PROVIDERS: [&str; 10] = [
        "ANTHROPIC",
        "DEEPSEEK",
        "GEMINI",
        "GOOGLE",
        "GOOGLE_GENERATIVE_AI",
        "GROQ",
        "MISTRAL",
        "OPENAI",
        "OPENROUTER",
        "XAI",
    ];
    let provider = name
        .strip_suffix("_API_KEY")
        .or(name.strip_suffix("_BASE_URL"));
    name.starts_with("OPENCODE_") || provider.is_some_and(|provider| PROVIDERS.contains(&provider))
}
