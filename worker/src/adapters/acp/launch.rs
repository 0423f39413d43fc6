//! The arguments, files and environment of an ACP agent. ACP cannot express permissions,
//! instructions, skills or trust, so opencode gets these through its own variables, which other
//! agents ignore. Gemini CLI and Qwen Code get them from [`vendor_launch`].

use std::collections::BTreeMap;

use belay_protocol::bridge;
use belay_protocol::worker::{Launch, Permission};
use serde_json::{Value, json};

use super::guidance::{INSTRUCTIONS_FILE, Options, PERMISSION_VARIABLE};
use super::state::{AcpAdapter, SessionParams};
use super::vendor::Vendor;
use super::vendor_launch;
use crate::adapters::guidance::{self, Reader};
use crate::adapters::mcp::{self, McpServers, Transport};
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub fn run_spec(launch: &Launch, context: &LaunchContext) -> ProcessSpec<Session<AcpAdapter>> {
    let servers = mcp::configure_servers(launch, context);
    let vendor = Vendor::of(context.command);
    let model_option =
        vendor.and_then(|vendor| vendor_launch::model_option(vendor, launch, context));
    let session_params = SessionParams {
        model: launch.model.clone().filter(|_| model_option.is_none()),
        overrides_model: launch.overrides_model,
        effort: launch.effort.clone(),
        is_effort_in_settings: vendor
            .is_some_and(|vendor| vendor_launch::takes_effort_from_defaults(vendor, context)),
        stdio_servers: stdio_servers(&servers),
        http_servers: http_servers(&servers),
    };
    let mut acp = AcpAdapter::new(context.folder.display().to_string(), launch, session_params);
    acp.vendor = vendor;
    acp.omits_denial_reasons = launch.read_only && vendor == Some(Vendor::Gemini);
    acp.instructions +=
        &crate::skills::format_instructions(context.skills_folder(), &launch.skills);

    let session = Session::new(launch, acp);
    let effort = launch.effort.as_deref();
    let mut spec = build_spec(context, servers.env.clone(), effort, session);
    spec.argv.extend(model_option);
    let pending_file = context.scratch.join(bridge::PENDING_FILE);
    spec.files.push((pending_file, "pending".into()));
    let options = if let Some(vendor) = vendor {
        vendor_launch::configure_run(vendor, launch, context, &mut spec);
        Options::Vendor(vendor)
    } else {
        configure_opencode(launch, &servers, context, &mut spec);
        let permission = opencode_permission(launch, &servers, context);
        spec.env
            .insert(PERMISSION_VARIABLE.into(), permission.to_string());
        Options::Other { permission }
    };

    if let Some(folder) = guidance::folder_without_repository(launch, context) {
        let mut handover = super::guidance::prepare(&folder, context.scratch, &options);
        // These are written after the defaults of the same name.
        spec.files.append(&mut handover.files);
        spec.env.extend(std::mem::take(&mut handover.env));
        spec.adapter.protocol_mut().set_guidance(handover);
    }
    let request = guidance::request_file(context, Reader::Acp(options), launch.trust_repository);
    spec.files.push(request);
    spec
}

pub fn probe_spec(context: &LaunchContext) -> ProcessSpec<Session<AcpAdapter>> {
    let acp = AcpAdapter {
        vendor: Vendor::of(context.command),
        ..AcpAdapter::default()
    };
    build_spec(context, BTreeMap::new(), None, Session::probe(acp))
}

fn build_spec(
    context: &LaunchContext,
    env: BTreeMap<String, String>,
    effort: Option<&str>,
    session: Session<AcpAdapter>,
) -> ProcessSpec<Session<AcpAdapter>> {
    let mut spec = ProcessSpec {
        argv: context.command.to_vec(),
        env,
        files: Vec::new(),
        adapter: session,
    };
    if let Some(vendor) = Vendor::of(context.command) {
        vendor_launch::configure(vendor, context, effort, &mut spec);
    } else {
        // opencode also listens on a loopback port. Without a password, any local user could
        // control it.
        let password = uuid::Uuid::new_v4().to_string();
        spec.env.insert("OPENCODE_SERVER_PASSWORD".into(), password);
    }
    spec
}

fn configure_opencode(
    launch: &Launch,
    servers: &McpServers,
    context: &LaunchContext,
    spec: &mut ProcessSpec<Session<AcpAdapter>>,
) {
    let ProcessSpec { env, files, .. } = spec;
    let instructions = context.scratch.join("instructions.md");
    files.push((instructions.clone(), launch.instructions.clone()));
    if !launch.trust_repository {
        env.insert("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into());
    }

    let config = json!({
        "instructions": [instructions, context.scratch.join(INSTRUCTIONS_FILE)],
        "skills": {"paths": context.skills_folder().as_slice()},
        "experimental": {"mcp_timeout": mcp::BELAY_TOOL_TIMEOUT.as_millis(), "continue_loop_on_deny": true},
        // Naming the session would cost a model call.
        "agent": {"title": {"disable": true}},
        "mcp": opencode_http_servers(servers, env),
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
        .get(PERMISSION_VARIABLE)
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
    const PROVIDERS: [&str; 12] = [
        "ANTHROPIC",
        "DASHSCOPE",
        "DEEPSEEK",
        "GEMINI",
        "GOOGLE",
        "GOOGLE_GEMINI",
        "GOOGLE_GENERATIVE_AI",
        "GROQ",
        "MISTRAL",
        "OPENAI",
        "OPENROUTER",
        "XAI",
    ];
    const NAMES: [&str; 8] = [
        "GEMINI_CLI_HOME",
        "GEMINI_MODEL",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "OPENAI_MODEL",
        "QWEN_HOME",
    ];
    let provider = name
        .strip_suffix("_API_KEY")
        .or(name.strip_suffix("_BASE_URL"));
    name.starts_with("OPENCODE_")
        || NAMES.contains(&name)
        || provider.is_some_and(|provider| PROVIDERS.contains(&provider))
}
