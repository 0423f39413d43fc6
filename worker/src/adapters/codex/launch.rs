//! Codex's arguments, and the settings of its thread. They travel in the request that opens the
//! thread, so the user's `config.toml` applies and is never written.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use belay_protocol::worker::{Launch, Permission};
use serde_json::{Map, Value, json};

use super::Codex;
use crate::adapters::conversation::Conversation;
use crate::adapters::mcp::{self, Servers, Transport};
use crate::adapters::plan::{Plan, Setting};

/// What Codex allows an AGENTS.md.
const CLAUDE_MD_BYTES: u64 = 32 * 1024;

pub fn plan(launch: &Launch, setting: &Setting) -> Plan<Conversation<Codex>> {
    let servers = mcp::servers(launch, setting);
    let folder = setting.folder.display().to_string();
    let (approval, sandbox) = match launch.permission() {
        Permission::Ask => ("untrusted", "danger-full-access"),
        Permission::Edits => ("on-request", "workspace-write"),
        Permission::All => ("never", "danger-full-access"),
    };
    let mut thread = json!({
        "model": launch.model,
        "approvalPolicy": approval,
        "approvalsReviewer": "user",
        "sandbox": sandbox,
        // Codex lists a skill by name alone, which does not say when to read it.
        "developerInstructions": launch.instructions.clone() + &crate::skills::listing(setting.skills(), &launch.skills),
        "config": {
            "mcp_servers": mcp_config(&servers, setting),
            // Otherwise an unreachable provider is retried for ever.
            "features.unbounded_connection_retries": false,
        },
    });
    // Given a `cwd`, Codex trusts it and notes that in config.toml, unless `projects` has said so first.
    // Given none, it works where it was started, and reads nothing there but instructions.
    if launch.trust_repository {
        thread["cwd"] = json!(folder);
        thread["config"]["projects"] = json!({&folder: {"trust_level": "trusted"}});
    }
    if let Some(session) = &launch.session {
        thread["threadId"] = json!(session);
        thread["excludeTurns"] = json!(true);
    }
    let skills = setting.skills().map(str::to_owned);
    let codex = Codex { claude_md: claude_md(setting.folder), skills, ..Codex::new(folder, thread) };
    starting(setting, servers.env, Conversation::new(launch, codex))
}

pub fn probe(setting: &Setting) -> Plan<Conversation<Codex>> {
    starting(setting, BTreeMap::new(), Conversation::probe(Codex::default()))
}

fn starting(
    setting: &Setting,
    mut env: BTreeMap<String, String>,
    conversation: Conversation<Codex>,
) -> Plan<Conversation<Codex>> {
    let mut argv = setting.command.to_vec();
    if !argv.iter().any(|word| word == "app-server") {
        argv.push("app-server".into());
    }
    env.insert("NO_COLOR".into(), "1".into());
    Plan { argv, env, files: Vec::new(), adapter: conversation }
}

/// Codex reads only AGENTS.md. A link is left out: it leads to that same file, or out of the checkout.
pub fn claude_md(folder: &Path) -> Option<String> {
    let path = folder.join("CLAUDE.md");
    path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(CLAUDE_MD_BYTES).read_to_end(&mut bytes).ok()?;
    Some(format!("\n\n# The repository's CLAUDE.md\n\n{}", String::from_utf8_lossy(&bytes)))
}

fn mcp_config(servers: &Servers, setting: &Setting) -> Map<String, Value> {
    let own = json!({
        "command": servers.belay[0],
        "args": servers.belay[1..],
        // A server gets only the variables that are named here.
        "env_vars": setting.env.keys().collect::<Vec<_>>(),
        "required": true,
        "startup_timeout_sec": 120,
        "tool_timeout_sec": mcp::BELAY_TOOL_TIMEOUT.as_secs(),
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],
    });
    let mut config = Map::from_iter([(mcp::BELAY.to_owned(), own)]);
    for server in &servers.extra {
        let mut entry = match &server.transport {
            Transport::Program(command) => {
                let command = server.with_own_variables(command);
                json!({"command": command[0], "args": command[1..], "env_vars": server.values.values().collect::<Vec<_>>()})
            }
            Transport::Address(url) => json!({"url": url, "env_http_headers": server.values}),
        };
        entry["omit_tools_from"] = json!(["deferred", "code_mode"]);
        config.insert(server.name.clone(), entry);
    }
    config
}

pub fn inherits(name: &str) -> bool {
    matches!(name, "CODEX_HOME" | "CODEX_API_KEY" | "CODEX_CA_CERTIFICATE" | "AZURE_OPENAI_API_KEY")
        || name.starts_with("OPENAI_")
}
