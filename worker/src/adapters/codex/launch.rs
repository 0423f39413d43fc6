//! Codex's arguments and thread settings. The settings are sent in the request that opens the
//! thread, so the user's `config.toml` applies and is never modified.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_protocol::bridge::{self, Part};
use belay_protocol::worker::{Launch, Permission};
use serde_json::{Map, Value, json};

use super::CodexAdapter;
use super::api_key::KeySource;
use crate::adapters::guidance::{self, Reader, instructions};
use crate::adapters::mcp::{self, McpServers, Transport};
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;
use crate::sandbox::egress::PROXY_VARIABLES;

/// Codex defers only whole servers, so the tools that a model must search for have one of their own.
pub const OTHER_TOOLS_SERVER_NAME: &str = "belay_more";

/// An MCP server in Belay's sandbox needs these too, to reach the network.
const PROXY_OPTIONS: [&str; 3] = ["NO_PROXY", "no_proxy", "NODE_USE_ENV_PROXY"];

pub fn run_spec(launch: &Launch, context: &LaunchContext) -> ProcessSpec<Session<CodexAdapter>> {
    let servers = mcp::configure_servers(launch, context);
    let folder = context.folder.display().to_string();
    let (approval, sandbox) = match launch.permission() {
        Permission::Ask => ("untrusted", "danger-full-access"),
        Permission::Edits => ("on-request", "workspace-write"),
        Permission::Auto | Permission::All => ("never", "danger-full-access"),
    };
    // Codex lists a skill by name alone, which does not say when to read it.
    let skills = crate::skills::format_instructions(context.skills_folder(), &launch.skills);
    let mut thread = json!({
        "model": launch.model,
        "approvalPolicy": approval,
        "approvalsReviewer": "user",
        "sandbox": sandbox,
        "developerInstructions": launch.instructions.clone() + &skills,
        "config": {
            "mcp_servers": mcp_config(launch, &servers),
            // Otherwise an unreachable provider is retried for ever.
            "features.unbounded_connection_retries": false,
            // By default, Codex cuts the AGENTS.md files off at 32 KiB.
            "project_doc_max_bytes": instructions::MAX_GENERAL_BYTES,
        },
    });
    if let Some(effort) = &launch.effort {
        thread["config"]["model_reasoning_effort"] = json!(effort);
    }
    // With a `cwd`, Codex trusts the folder and records that in config.toml, unless `projects`
    // already trusts it. Without one, Codex works where it was started, and reads only instructions
    // there.
    if launch.trust_repository {
        thread["cwd"] = json!(folder);
        // In a monorepo, each folder up to the root can have settings.
        let directory = launch
            .workspace
            .as_ref()
            .map_or("", |workspace| &workspace.directory);
        let depth = Path::new(directory).iter().count();
        for trusted in context.folder.ancestors().take(depth + 1) {
            let trusted = trusted.display().to_string();
            thread["config"]["projects"][trusted] = json!({"trust_level": "trusted"});
        }
    } else {
        // Codex loads a checkout's skills in any case, and a skill can ask for MCP servers.
        thread["config"]["features.skill_mcp_dependency_install"] = json!(false);
    }
    // Unlike bash, these shells read no file after their profile. See `restore_path_file`.
    let shell = context.env.get("SHELL").map_or("", String::as_str);
    if shell.ends_with("/sh") || shell.ends_with("/dash") {
        thread["config"]["allow_login_shell"] = json!(false);
    }
    if let Some(session) = &launch.session {
        thread["threadId"] = json!(session);
        thread["excludeTurns"] = json!(true);
    }
    let skills = context.skills_folder().map(str::to_owned);
    let mut codex = CodexAdapter {
        skills,
        key_source: KeySource::find(context.env),
        skips_own_sandbox: launch.permission() != Permission::Edits,
        launch_model: Some(launch.model_or_default().to_owned()),
        ..CodexAdapter::new(folder, thread)
    };
    if let Some(folder) = guidance::folder_without_repository(launch, context) {
        codex.set_guidance(super::guidance::prepare(&folder));
    }

    let mut spec = build_spec(context, servers.env, Session::new(launch, codex));
    let path_file = restore_path_file(context);
    spec.env
        .insert("BASH_ENV".into(), path_file.0.display().to_string());
    spec.files = vec![
        path_file,
        guidance::request_file(context, Reader::Codex, launch.trust_repository),
        // Codex says nothing of a server that an administrator's requirements disable.
        (context.scratch.join(bridge::PENDING_FILE), "pending".into()),
    ];
    spec
}

/// Codex runs commands in a login shell, whose profile may replace PATH. Bash reads this file after
/// the profile, and gets back the folders that it lost: that of `belay`, and those of toolchains.
fn restore_path_file(context: &LaunchContext) -> (PathBuf, String) {
    let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let path = context.env.get("PATH").map_or("", String::as_str);
    let mut script = "if shopt -q login_shell; then\n  export PATH\n".to_owned();
    for folder in path.rsplit(':').filter(|folder| !folder.is_empty()) {
        let folder = quote(folder);
        script += &format!("  case :$PATH: in *:{folder}:*) ;; *) PATH={folder}:$PATH ;; esac\n");
    }
    script += "fi\n";
    if let Some(own_file) = context.env.get("BASH_ENV") {
        script += &format!(". {}\n", quote(own_file));
    }
    (context.scratch.join("restore-path.bash"), script)
}

pub fn probe_spec(context: &LaunchContext) -> ProcessSpec<Session<CodexAdapter>> {
    build_spec(
        context,
        BTreeMap::new(),
        Session::probe(CodexAdapter::new(String::new(), Value::Null)),
    )
}

fn build_spec(
    context: &LaunchContext,
    mut env: BTreeMap<String, String>,
    session: Session<CodexAdapter>,
) -> ProcessSpec<Session<CodexAdapter>> {
    let mut argv = context.command.to_vec();
    if !argv.iter().any(|argument| argument == "app-server") {
        argv.push("app-server".into());
    }
    env.insert("NO_COLOR".into(), "1".into());
    ProcessSpec {
        argv,
        env,
        files: Vec::new(),
        adapter: session,
    }
}

fn bridge_config(servers: &McpServers, part: Option<Part>) -> Value {
    let mut args = servers.belay[1..].to_vec();
    args.extend(part.map(|part| format!("--part={part}")));
    let mut config = json!({
        "command": servers.belay[0],
        "args": args,
        "enabled": true,
        "required": true,
        "startup_timeout_sec": 120,
        "tool_timeout_sec": mcp::BELAY_TOOL_TIMEOUT.as_secs(),
        "default_tools_approval_mode": "approve",
    });
    // Without this, Codex defers a server's tools if the model can search, and else lists them.
    if part != Some(Part::Other) {
        config["omit_tools_from"] = json!(["deferred", "code_mode"]);
    }
    config
}

fn mcp_config(launch: &Launch, servers: &McpServers) -> Map<String, Value> {
    let mut extra_names = servers.extra.iter().map(|server| &server.name);
    let is_name_taken = extra_names.any(|name| name == OTHER_TOOLS_SERVER_NAME);
    let is_split = mcp::work_kind(launch).is_some() && !is_name_taken;

    let mut config = Map::new();
    let belay_server = bridge_config(servers, is_split.then_some(Part::Core));
    config.insert(mcp::BELAY_SERVER_NAME.to_owned(), belay_server);
    if is_split {
        let other_tools = bridge_config(servers, Some(Part::Other));
        config.insert(OTHER_TOOLS_SERVER_NAME.to_owned(), other_tools);
    }
    for server in &servers.extra {
        let mut entry = match &server.transport {
            Transport::Stdio(command) => {
                let command = server.wrap_with_variables(command);
                // A server gets only the variables that are named here.
                let own = server.values.values().map(String::as_str);
                let variables: Vec<_> = own.chain(PROXY_VARIABLES).chain(PROXY_OPTIONS).collect();
                json!({"command": command[0], "args": command[1..], "env_vars": variables})
            }
            Transport::Http(url) => json!({"url": url, "env_http_headers": server.values}),
        };
        entry["omit_tools_from"] = json!(["deferred", "code_mode"]);
        config.insert(server.name.clone(), entry);
    }
    config
}

pub fn inherits_variable(name: &str) -> bool {
    matches!(
        name,
        "CODEX_HOME" | "CODEX_API_KEY" | "CODEX_CA_CERTIFICATE" | "AZURE_OPENAI_API_KEY"
    ) || name.starts_with("OPENAI_")
}
