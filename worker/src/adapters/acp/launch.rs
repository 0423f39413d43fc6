//! How an ACP agent starts. The protocol has no word for permissions, instructions, skills or trust,
//! so opencode gets these through its own variables, which other agents ignore.

use std::collections::BTreeMap;

use belay_protocol::worker::{Launch, Permission};
use serde_json::{Value, json};

use super::state::{Acp, Opening};
use crate::adapters::conversation::Conversation;
use crate::adapters::mcp::{self, Servers, Transport};
use crate::adapters::plan::{Plan, Setting};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub fn plan(launch: &Launch, setting: &Setting) -> Plan<Conversation<Acp>> {
    let servers = mcp::servers(launch, setting);
    let instructions = setting.scratch.join("instructions.md");
    let mut files = vec![(instructions.clone(), launch.instructions.clone())];
    let mut env = servers.env.clone();
    if !launch.trust_repository {
        env.insert("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into());
    }
    env.insert("OPENCODE_PERMISSION".into(), opencode_permission(launch, &servers, setting).to_string());

    let ours = json!({
        "instructions": [instructions, setting.folder.join("AGENTS.md"), setting.folder.join("CLAUDE.md")],
        "skills": {"paths": Vec::from_iter(setting.skills())},
        "experimental": {"mcp_timeout": mcp::BELAY_TOOL_TIMEOUT.as_millis(), "continue_loop_on_deny": true},
        // Naming the session would cost a model call.
        "agent": {"title": {"disable": true}},
        "mcp": opencode_addresses(&servers, &mut env),
    });
    match setting.env.get(CONFIG).map_or(Ok(json!({})), |theirs| serde_json::from_str(theirs)) {
        Ok(theirs) => drop(env.insert(CONFIG.into(), merged(theirs, ours).to_string())),
        // Theirs may have comments, which only opencode reads.
        Err(_) => {
            let file = setting.scratch.join("opencode.json");
            env.insert("OPENCODE_CONFIG".into(), file.display().to_string());
            files.push((file, ours.to_string()));
        }
    }

    let opening = Opening {
        model: launch.model.clone(),
        programs: programs(&servers),
        addresses: servers
            .extra
            .iter()
            .filter_map(|server| match &server.transport {
                Transport::Address(url) => Some((server.name.clone(), server.values.is_empty().then(|| url.clone()))),
                Transport::Program(_) => None,
            })
            .collect(),
    };
    let mut acp = Acp::new(setting.folder.display().to_string(), launch, opening);
    acp.instructions += &crate::skills::listing(setting.skills(), &launch.skills);
    Plan { files, ..starting(setting, env, Conversation::new(launch, acp)) }
}

pub fn probe(setting: &Setting) -> Plan<Conversation<Acp>> {
    starting(setting, BTreeMap::new(), Conversation::probe(Acp::default()))
}

fn starting(
    setting: &Setting,
    mut env: BTreeMap<String, String>,
    conversation: Conversation<Acp>,
) -> Plan<Conversation<Acp>> {
    // opencode also listens on a loopback port, which without this lets any local user drive it.
    env.insert("OPENCODE_SERVER_PASSWORD".into(), uuid::Uuid::new_v4().to_string());
    Plan { argv: setting.command.to_vec(), env, files: Vec::new(), adapter: conversation }
}

/// The request is journalled, so it holds no variable: the programs inherit the agent's.
fn programs(servers: &Servers) -> Vec<Value> {
    let extra = servers.extra.iter().filter_map(|server| match &server.transport {
        Transport::Program(command) => Some((server.name.as_str(), server.with_own_variables(command))),
        Transport::Address(_) => None,
    });
    let all = [(mcp::BELAY, servers.belay.clone())].into_iter().chain(extra);
    all.map(|(name, command)| json!({"name": name, "command": command[0], "args": command[1..], "env": []})).collect()
}

fn opencode_addresses(servers: &Servers, env: &mut BTreeMap<String, String>) -> Value {
    let mut addresses = json!({});
    for server in &servers.extra {
        let Transport::Address(url) = &server.transport else { continue };
        let mut headers = json!({});
        for (name, held) in &server.values {
            headers[name] = json!(format!("{{env:{held}}}"));
            // opencode pastes the variable into the JSON before parsing it.
            let quoted = json!(servers.env[held]).to_string();
            env.insert(held.clone(), quoted[1..quoted.len() - 1].into());
        }
        addresses[&server.name] = json!({"type": "remote", "url": url, "headers": headers});
    }
    addresses
}

/// By itself, opencode asks for next to nothing.
fn opencode_permission(launch: &Launch, servers: &Servers, setting: &Setting) -> Value {
    let mut ours = json!({});
    if launch.permission() != Permission::All {
        ours = json!({"bash": "ask", "webfetch": "ask"});
        for server in &servers.extra {
            ours[format!("{}_*", server.name)] = json!("ask");
        }
    }
    if launch.permission() == Permission::Ask {
        ours["edit"] = json!("ask");
    }
    let theirs = setting.env.get("OPENCODE_PERMISSION").and_then(|theirs| serde_json::from_str(theirs).ok());
    merged(theirs.unwrap_or_default(), ours)
}

fn merged(base: Value, over: Value) -> Value {
    match (base, over) {
        (Value::Object(mut base), Value::Object(over)) => {
            for (key, value) in over {
                let slot = base.entry(key).or_insert(Value::Null);
                *slot = merged(slot.take(), value);
            }
            Value::Object(base)
        }
        (Value::Array(base), Value::Array(over)) => Value::Array([base, over].concat()),
        (_, over) => over,
    }
}

/// An ACP agent may use any provider, and those name their keys alike.
pub fn inherits(name: &str) -> bool {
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
    let provider = name.strip_suffix("_API_KEY").or(name.strip_suffix("_BASE_URL"));
    name.starts_with("OPENCODE_") || provider.is_some_and(|provider| PROVIDERS.contains(&provider))
}
