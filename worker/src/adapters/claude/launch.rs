//! Claude Code's arguments, files and environment.

use std::collections::BTreeMap;
use std::path::Path;

use belay_protocol::worker::{Launch, Permission};
use serde_json::{Map, Value, json};

use super::Claude;
use crate::adapters::conversation::Conversation;
use crate::adapters::mcp::{self, Servers, Transport};
use crate::adapters::plan::{Plan, Setting};

/// A probe has these too, and so fails on a version that is too old for them.
const STREAM: [&str; 7] = [
    "-p",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    // Otherwise a resumed session keeps the instructions of its first launch.
    "--system-prompt-snapshot=off",
];

/// The user's own settings apply. A checkout's would run its hooks and MCP servers unasked.
const UNTRUSTING: [&str; 3] = ["--setting-sources", "user", "--strict-mcp-config"];

/// Timers would die with the run, and work in another worktree would be missing from the task's result.
const UNFIT_TOOLS: &str = "CronCreate,CronDelete,CronList,ScheduleWakeup,EnterWorktree,ExitWorktree";

const REPOSITORY_INSTRUCTIONS: [&str; 4] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"];

pub fn plan(launch: &Launch, setting: &Setting) -> Plan<Conversation<Claude>> {
    let Servers { belay, extra, mut env } = mcp::servers(launch, setting);
    let (instructions, config) = (setting.scratch.join("instructions.md"), setting.scratch.join("mcp.json"));
    // Root may not bypass prompts, so under `all` the adapter answers them.
    let mode = if launch.permission() == Permission::Ask { "default" } else { "acceptEdits" };

    let mut argv = setting.command.to_vec();
    argv.extend(STREAM.map(String::from));
    if !launch.trust_repository {
        argv.extend(UNTRUSTING.map(String::from));
    }
    argv.extend([
        format!("--permission-mode={mode}"),
        format!("--allowedTools=mcp__{}", mcp::BELAY),
        format!("--disallowedTools={UNFIT_TOOLS}"),
        format!("--mcp-config={}", config.display()),
        format!("--add-dir={}", setting.scratch.display()),
        format!("--append-system-prompt-file={}", instructions.display()),
        match &launch.session {
            Some(session) => format!("--resume={session}"),
            None => format!("--session-id={}", launch.run),
        },
    ]);
    argv.extend(launch.model.iter().map(|model| format!("--model={model}")));
    // A plugin's skills load whatever the setting sources are. A rule's absolute path starts with two slashes.
    if let Some(plugin) = setting.skills().and_then(|skills| Path::new(skills).parent()).map(Path::display) {
        argv.extend([format!("--plugin-dir={plugin}"), format!("--allowedTools=Read(/{plugin}/**)")]);
    }

    env.insert("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD".into(), "1".into());
    // Its own notes are kept per repository, so they would carry a private conversation to the worker's other agents.
    env.insert("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into());
    let files = vec![
        (instructions, launch.instructions.clone()),
        (config, mcp_config(&belay, &extra).to_string()),
        (setting.scratch.join("CLAUDE.md"), imports(setting)),
    ];
    let claude = Claude::new(setting.folder.display().to_string(), launch.session.is_some());
    Plan { argv, env, files, adapter: Conversation::new(launch, claude) }
}

pub fn probe(setting: &Setting) -> Plan<Conversation<Claude>> {
    let mut argv = setting.command.to_vec();
    argv.extend(STREAM.into_iter().chain(UNTRUSTING).chain(["--no-session-persistence"]).map(String::from));
    let adapter = Conversation::probe(Claude::default());
    Plan { argv, env: BTreeMap::new(), files: Vec::new(), adapter }
}

/// Leaving out a checkout's settings also leaves out its instructions. They come back as imports of a
/// CLAUDE.md in the scratch folder; the CLI skips those that are missing or already loaded.
fn imports(setting: &Setting) -> String {
    let import = |name| format!("@{}\n", setting.folder.join(name).display().to_string().replace(' ', "\\ "));
    REPOSITORY_INSTRUCTIONS.map(import).concat()
}

fn mcp_config(belay: &[String], extra: &[mcp::Server]) -> Value {
    let mut servers = Map::new();
    let timeout = mcp::BELAY_TOOL_TIMEOUT.as_millis();
    let own = json!({"command": belay[0], "args": belay[1..], "alwaysLoad": true, "timeout": timeout});
    servers.insert(mcp::BELAY.into(), own);
    for server in extra {
        let values: BTreeMap<_, _> = server.values.iter().map(|(name, held)| (name, format!("${{{held}}}"))).collect();
        let config = match &server.transport {
            Transport::Program(command) => json!({"command": command[0], "args": command[1..], "env": values}),
            Transport::Address(url) => json!({"type": "http", "url": url, "headers": values}),
        };
        servers.insert(server.name.clone(), config);
    }
    json!({"mcpServers": servers})
}

pub fn inherits(name: &str) -> bool {
    const PREFIXES: [&str; 5] =
        ["ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_CLIENT_", "CLAUDE_CODE_DISABLE_", "VERTEX_"];
    // Named one by one: a worker that was started from inside Claude Code holds variables of that session too.
    const NAMES: [&str; 14] = [
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_PROFILE",
        "AWS_REGION",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        "CLAUDE_CODE_MAX_RETRIES",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        "CLAUDE_CONFIG_DIR",
        "CLOUD_ML_REGION",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
        "NODE_EXTRA_CA_CERTS",
    ];
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
