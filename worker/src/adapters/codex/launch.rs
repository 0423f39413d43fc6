//! Codex's arguments and thread settings. The settings are sent in the request that opens the
//! thread, so the user's `config.toml` applies and is never modified.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use belay_protocol::worker::{Launch, Permission};
use serde_json::{Map, Value, json};

use super::CodexAdapter;
use crate::adapters::mcp::{self, McpServers, Transport};
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;

/// The same limit that Codex has for an AGENTS.md.
const MAX_CLAUDE_MD_BYTES: u64 = 32 * 1024;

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
            "mcp_servers": mcp_config(&servers, context),
            // Otherwise an unreachable provider is retried for ever.
            "features.unbounded_connection_retries": false,
        },
    });
    // With a `cwd`, Codex trusts the folder and records that in config.toml, unless `projects`
    // already trusts it. Without one, Codex works where it was started, and reads only instructions
    // there.
    if launch.trust_repository {
        thread["cwd"] = json!(folder);
        thread["config"]["projects"] = json!({&folder: {"trust_level": "trusted"}});
    }
    if let Some(session) = &launch.session {
        thread["threadId"] = json!(session);
        thread["excludeTurns"] = json!(true);
    }
    let skills = context.skills_folder().map(str::to_owned);
    let codex = CodexAdapter {
        claude_md: read_claude_md(context.folder),
        skills,
        ..CodexAdapter::new(folder, thread)
    };
    build_spec(context, servers.env, Session::new(launch, codex))
}

pub fn probe_spec(context: &LaunchContext) -> ProcessSpec<Session<CodexAdapter>> {
    build_spec(
        context,
        BTreeMap::new(),
        Session::probe(CodexAdapter::default()),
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

/// Returns the checkout's CLAUDE.md as extra instructions, because Codex reads only AGENTS.md. A
/// symlink is ignored: it points either to that same file or out of the checkout.
pub fn read_claude_md(folder: &Path) -> Option<String> {
    let path = folder.join("CLAUDE.md");
    if !path.symlink_metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .ok()?
        .take(MAX_CLAUDE_MD_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(format!(
        "\n\n# The repository's CLAUDE.md\n\n{}",
        String::from_utf8_lossy(&bytes)
    ))
}

fn mcp_config(servers: &McpServers, context: &LaunchContext) -> Map<String, Value> {
    let belay_server = json!({
        "command": servers.belay[0],
        "args": servers.belay[1..],
        // A server gets only the variables that are named here.
        "env_vars": context.env.keys().collect::<Vec<_>>(),
        "required": true,
        "startup_timeout_sec": 120,
        "tool_timeout_sec": mcp::BELAY_TOOL_TIMEOUT.as_secs(),
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],
    });
    let mut config = Map::new();
    config.insert(mcp::BELAY_SERVER_NAME.to_owned(), belay_server);
    for server in &servers.extra {
        let mut entry = match &server.transport {
            Transport::Stdio(command) => {
                let command = server.wrap_with_variables(command);
                let variables: Vec<_> = server.values.values().collect();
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
