//! Claude Code's folder, keys and login inside the sandbox.

use std::collections::HashMap;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::adapters::providers;
use crate::json::text;
use crate::sandbox::cli_state::{CliSetup, Folder, Key, LoginFile, read_json, read_text};

const SHARED_ENTRIES: [&str; 8] = [
    "agents",
    "commands",
    "hooks",
    "output-styles",
    "plugins",
    "rules",
    "scripts",
    "skills",
];
/// The rest of `.claude.json` is about the user's other projects and sessions.
const KEPT_STATE: [&str; 5] = [
    "hasCompletedOnboarding",
    "mcpServers",
    "oauthAccount",
    "primaryApiKey",
    "userID",
];
const LOGIN_FILE: &str = ".credentials.json";
const REFRESH_URLS: [&str; 2] = [
    "https://platform.claude.com",
    "https://console.anthropic.com",
];

pub fn set_up(setup: &mut CliSetup) -> anyhow::Result<()> {
    let real = setup.folder_from("CLAUDE_CONFIG_DIR", ".claude");
    let state_file = setup
        .folder_from("CLAUDE_CONFIG_DIR", "")
        .join(".claude.json");
    // Each further host would raise an approval.
    setup.set_default_variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let folder = setup.replace_folder("claude", real, true)?;
    // With this variable, `.claude.json` is in the folder too.
    setup.set_variable("CLAUDE_CONFIG_DIR", &folder.inside().to_string_lossy());
    setup.share_entries(&folder, &SHARED_ENTRIES)?;

    let mut settings = read_json(&folder.real.join("settings.json"))?;
    move_variables(setup, &mut settings);
    let mut keys = setup.hide_variables(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]);
    if let Some(script) = settings["apiKeyHelper"].as_str() {
        let key = setup.hide_command(["/bin/sh", "-c", script].map(String::from).into());
        settings["apiKeyHelper"] = json!(format!("echo {}", key.placeholder));
        keys.push(key);
    }
    folder.write_json("settings.json", &settings)?;

    // A key from a variable or a command comes before a login.
    let may_use_login = keys.is_empty();
    let mut state = read_kept_state(&state_file).unwrap_or_default();
    keys.extend(setup.hide_field(&mut state, "/primaryApiKey"));
    setup.share_mcp_servers(&mut state, "mcpServers");
    folder.write_json(".claude.json", &state)?;

    folder.write(LOGIN_FILE, None)?;
    if !add_cloud_provider(setup) {
        keys.extend(hide_custom_headers(setup));
        setup.add_endpoint_from("ANTHROPIC_BASE_URL", "https://api.anthropic.com", keys);
        if may_use_login {
            copy_login(setup, &folder)?;
        }
    }
    Ok(())
}

/// The file can take megabytes, so the other fields are not parsed. Claude Code itself recovers from
/// a damaged one.
fn read_kept_state(path: &Path) -> anyhow::Result<Value> {
    let text = read_text(path)?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(&text)?;
    let mut state = json!({});
    for name in KEPT_STATE {
        if let Some(field) = fields.get(name) {
            state[name] = serde_json::from_str(field.get())?;
        }
    }
    Ok(state)
}

/// Claude Code lays the `env` of its settings over its environment. The variables that choose a
/// provider move to the environment, and those that would bypass the sandbox's proxy are dropped.
fn move_variables(setup: &mut CliSetup, settings: &mut Value) {
    let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) else {
        return;
    };
    variables.retain(|name, value| {
        if name.to_ascii_uppercase().ends_with("_PROXY") || name == "NODE_EXTRA_CA_CERTS" {
            return false;
        }
        if !super::launch::inherits_variable(name) || name == "CLAUDE_CONFIG_DIR" {
            return true;
        }
        match value.as_str() {
            Some(text) => setup.set_variable(name, text),
            None => setup.set_variable(name, &value.to_string()),
        }
        false
    });
}

/// A gateway's key is often among these headers.
fn hide_custom_headers(setup: &mut CliSetup) -> Vec<Key> {
    const VARIABLE: &str = "ANTHROPIC_CUSTOM_HEADERS";
    let Some(headers) = setup.variable(VARIABLE) else {
        return Vec::new();
    };
    let mut keys = Vec::new();
    let mut lines = Vec::new();
    for line in headers.lines() {
        match line.split_once(':') {
            Some((name, value)) if providers::is_credential_header(name) => {
                let key = setup.hide(value.trim()).in_header(name.trim());
                lines.push(format!("{name}: {}", key.placeholder));
                keys.push(key);
            }
            _ => lines.push(line.to_owned()),
        }
    }
    setup.set_variable(VARIABLE, &lines.join("\n"));
    keys
}

/// Returns whether Bedrock, Vertex AI or Foundry serves the model.
fn add_cloud_provider(setup: &mut CliSetup) -> bool {
    let bedrock_keys = setup.hide_variables(&["AWS_BEARER_TOKEN_BEDROCK"]);
    let foundry_keys =
        setup.hide_variables(&["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"]);
    let is_on = |name: &str| {
        let value = setup
            .variable(name)
            .unwrap_or_default()
            .to_ascii_lowercase();
        ["1", "true", "yes", "on"].contains(&value.as_str())
    };

    if is_on("CLAUDE_CODE_USE_BEDROCK") {
        let region = setup
            .variable("AWS_REGION")
            .or(setup.variable("AWS_DEFAULT_REGION"));
        let region = region.unwrap_or("us-east-1".into());
        let control = format!("https://bedrock.{region}.amazonaws.com");
        let runtime = format!("https://bedrock-runtime.{region}.amazonaws.com");
        setup.add_endpoint(&control, bedrock_keys.clone());
        setup.add_endpoint_from("ANTHROPIC_BEDROCK_BASE_URL", &runtime, bedrock_keys);
    } else if is_on("CLAUDE_CODE_USE_VERTEX") {
        let region = setup
            .variable("CLOUD_ML_REGION")
            .unwrap_or("us-east5".into());
        let url = providers::vertex_url(&region);
        setup.add_endpoint_from("ANTHROPIC_VERTEX_BASE_URL", &url, Vec::new());
        setup.add_endpoint(providers::GOOGLE_TOKEN_URL, Vec::new());
    } else if is_on("CLAUDE_CODE_USE_FOUNDRY") {
        let resource = setup
            .variable("ANTHROPIC_FOUNDRY_RESOURCE")
            .unwrap_or_default();
        let url = format!("https://{resource}.services.ai.azure.com");
        setup.add_endpoint_from("ANTHROPIC_FOUNDRY_BASE_URL", &url, foundry_keys);
    } else {
        return false;
    }
    true
}

/// The file also holds the logins of MCP servers and the secrets of plugins, which stay outside.
fn copy_login(setup: &mut CliSetup, folder: &Folder) -> anyhow::Result<()> {
    let credentials = read_json(&folder.real.join(LOGIN_FILE))?;
    let login = &credentials["claudeAiOauth"];
    if text(&login["accessToken"]).is_empty() {
        return Ok(());
    }
    let contents = json!({"claudeAiOauth": login});
    let fields = [
        "accessToken",
        "refreshToken",
        "expiresAt",
        "refreshTokenExpiresAt",
    ];
    let fields = fields.map(|field| format!("/claudeAiOauth/{field}"));
    setup.add_endpoint("https://api.anthropic.com", Vec::new());
    let file = LoginFile {
        name: LOGIN_FILE,
        token_fields: fields.into(),
        cli_lock: Some(".oauth_refresh.lock"),
    };
    setup.add_login(folder, file, contents, &REFRESH_URLS)
}
