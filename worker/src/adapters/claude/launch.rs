//! Claude Code's arguments, files and environment.

use std::collections::BTreeMap;
use std::path::Path;

use belay_protocol::worker::{Launch, Permission};
use serde_json::{Map, Value, json};

use super::ClaudeAdapter;
use crate::adapters::mcp::{self, McpServers, Transport};
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;

/// A probe passes these too, so it fails on a version that is too old for them.
const STREAM_ARGS: [&str; 7] = [
    "-p",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    // Otherwise a resumed session keeps the instructions of its first launch.
    "--system-prompt-snapshot=off",
];

/// Loads only the user's own settings. A checkout's settings would run its hooks and MCP servers
/// without approval.
const UNTRUSTED_REPOSITORY_ARGS: [&str; 2] = ["--setting-sources", "user"];

/// Timers would end with the run, and work in another worktree would be missing from the task's
/// result.
const DISALLOWED_TOOLS: &str =
    "CronCreate,CronDelete,CronList,ScheduleWakeup,EnterWorktree,ExitWorktree";

pub fn run_spec(launch: &Launch, context: &LaunchContext) -> ProcessSpec<Session<ClaudeAdapter>> {
    let McpServers {
        belay,
        extra,
        mut env,
    } = mcp::configure_servers(launch, context);
    let instructions = context.scratch.join("instructions.md");
    let config = context.scratch.join("mcp.json");
    // Claude Code does not let root bypass permission prompts, so under `auto` and `all` the
    // adapter answers them.
    let mode = if launch.permission() == Permission::Ask {
        "default"
    } else {
        "acceptEdits"
    };

    let mut argv = context.command.to_vec();
    argv.extend(STREAM_ARGS.map(String::from));
    if !launch.trust_repository {
        argv.extend(UNTRUSTED_REPOSITORY_ARGS.map(String::from));
    }
    let (guidance_arguments, mut files) = super::guidance::for_launch(launch, context);
    argv.extend(guidance_arguments);
    argv.extend([
        format!("--permission-mode={mode}"),
        format!("--allowedTools=mcp__{}", mcp::BELAY_SERVER_NAME),
        format!("--disallowedTools={DISALLOWED_TOOLS}"),
        format!("--mcp-config={}", config.display()),
        format!("--add-dir={}", context.scratch.display()),
        format!("--append-system-prompt-file={}", instructions.display()),
        match &launch.session {
            Some(session) => format!("--resume={session}"),
            None => format!("--session-id={}", launch.run),
        },
    ]);
    if let Some(model) = &launch.model {
        argv.push(format!("--model={model}"));
    }
    if let Some(effort) = &launch.effort {
        argv.push(format!("--effort={effort}"));
    }
    // A plugin's skills load whatever the setting sources are. A rule's absolute path starts with
    // two slashes.
    if let Some(plugin) = context
        .skills_folder()
        .and_then(|skills| Path::new(skills).parent())
        .map(Path::display)
    {
        argv.extend([
            format!("--plugin-dir={plugin}"),
            format!("--allowedTools=Read(/{plugin}/**)"),
        ]);
    }

    env.insert(
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD".into(),
        "1".into(),
    );
    // Claude Code keeps its memory per repository, which would leak a private conversation to the
    // worker's other agents.
    env.insert("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into());
    files.extend([
        (instructions, launch.instructions.clone()),
        (config, mcp_config(&belay, &extra).to_string()),
    ]);
    let claude = ClaudeAdapter::new(context.folder.display().to_string(), launch);
    ProcessSpec {
        argv,
        env,
        files,
        adapter: Session::new(launch, claude),
    }
}

pub fn probe_spec(context: &LaunchContext) -> ProcessSpec<Session<ClaudeAdapter>> {
    let mut argv = context.command.to_vec();
    argv.extend(
        STREAM_ARGS
            .into_iter()
            .chain(UNTRUSTED_REPOSITORY_ARGS)
            .chain(["--strict-mcp-config", "--no-session-persistence"])
            .map(String::from),
    );
    let adapter = Session::probe(ClaudeAdapter::default());
    ProcessSpec {
        argv,
        env: BTreeMap::new(),
        files: Vec::new(),
        adapter,
    }
}

fn mcp_config(belay: &[String], extra: &[mcp::McpServer]) -> Value {
    let mut servers = Map::new();
    let timeout = mcp::BELAY_TOOL_TIMEOUT.as_millis();
    // `alwaysLoad` makes the first request wait for the server. The bridge turns it off for each
    // tool that the model can search for.
    let belay_server =
        json!({"command": belay[0], "args": belay[1..], "alwaysLoad": true, "timeout": timeout});
    servers.insert(mcp::BELAY_SERVER_NAME.into(), belay_server);
    for server in extra {
        let values: BTreeMap<_, _> = server
            .values
            .iter()
            .map(|(name, variable)| (name, format!("${{{variable}}}")))
            .collect();
        let config = match &server.transport {
            Transport::Stdio(command) => {
                json!({"command": command[0], "args": command[1..], "env": values})
            }
            Transport::Http(url) => json!({"type": "http", "url": url, "headers": values}),
        };
        servers.insert(server.name.clone(), config);
    }
    json!({"mcpServers": servers})
}

pub fn inherits_variable(name: &str) -> bool {
    const PREFIXES: [&str; 7] = [
        "ANTHROPIC_",
        "AWS_CONTAINER_CREDENTIALS_",
        "AWS_ENDPOINT_URL",
        "CLAUDE_CODE_USE_",
        "CLAUDE_CODE_CLIENT_",
        "CLAUDE_CODE_DISABLE_",
        "VERTEX_",
    ];
    // Listed individually, because a worker started from inside Claude Code also has that session's
    // variables. The secret of a whole cloud account needs `pass_env`.
    const NAMES: &[&str] = &[
        "API_TIMEOUT_MS",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_CA_BUNDLE",
        "AWS_CONFIG_FILE",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        "AWS_DEFAULT_REGION",
        "AWS_EC2_METADATA_DISABLED",
        "AWS_PROFILE",
        "AWS_REGION",
        "AWS_ROLE_ARN",
        "AWS_ROLE_SESSION_NAME",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AZURE_AUTHORITY_HOST",
        "AZURE_CLIENT_CERTIFICATE_PATH",
        "AZURE_CLIENT_ID",
        "AZURE_CONFIG_DIR",
        "AZURE_FEDERATED_TOKEN_FILE",
        "AZURE_TENANT_ID",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        "CLAUDE_CODE_MAX_RETRIES",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        "CLAUDE_CONFIG_DIR",
        "CLOUDSDK_CONFIG",
        "CLOUD_ML_REGION",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
        "GCLOUD_PROJECT",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_CLOUD_QUOTA_PROJECT",
        "NODE_EXTRA_CA_CERTS",
    ];
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
