//! Codex's folder, keys and login inside the sandbox.

use anyhow::Context;
use serde_json::{Value, json};

use crate::adapters::providers;
use crate::json::{items, text};
use crate::sandbox::cli_state::{CliSetup, Folder, Key, LoginFile, read_json, read_text};
use crate::sandbox::egress::PROXY_VARIABLES;

const SHARED_ENTRIES: [&str; 7] = [
    "agents",
    "hooks",
    "hooks.json",
    "plugins",
    "prompts",
    "rules",
    "skills",
];
const LOGIN_FILE: &str = "auth.json";
const TOKEN_FIELDS: [&str; 4] = [
    "/tokens/id_token",
    "/tokens/access_token",
    "/tokens/refresh_token",
    "/last_refresh",
];
const KEY_VARIABLES: [&str; 2] = ["OPENAI_API_KEY", "CODEX_API_KEY"];

pub fn set_up(setup: &mut CliSetup) -> anyhow::Result<()> {
    let real = setup.folder_from("CODEX_HOME", ".codex");
    setup.add_certificate_variable("CODEX_CA_CERTIFICATE");
    setup.load_dotenv(&real.join(".env"))?;
    let folder = setup.replace_folder("codex", real, true)?;
    setup.set_variable("CODEX_HOME", &folder.inside().to_string_lossy());
    setup.share_entries(&folder, &SHARED_ENTRIES)?;
    setup.share(&setup.home.join(".agents/skills"));

    let path = folder.real.join("config.toml");
    let config = toml::from_str(&read_text(&path)?);
    let mut config: Value = config.with_context(|| format!("cannot read {}", path.display()))?;
    let mut provider_keys = Vec::new();
    let tables = config
        .get_mut("model_providers")
        .and_then(Value::as_object_mut);
    for (name, provider) in tables.into_iter().flatten() {
        provider_keys.push((name.clone(), hide_provider_keys(setup, provider)));
    }
    setup.share_mcp_servers(&mut config, "mcp_servers");
    adapt_config(&mut config);
    folder.write("config.toml", Some(toml::to_string(&config)?))?;

    apply_overrides(&mut config, setup.command);
    let name = selected_provider(&config);
    let provider = &config["model_providers"][name];
    let mut keys: Vec<Key> = provider_keys
        .into_iter()
        .filter(|(provider, _)| provider == name)
        .flat_map(|(_, keys)| keys)
        .collect();
    keys.extend(setup.hide_variable(text(&provider["env_key"])));
    let openai_keys = setup.hide_variables(&KEY_VARIABLES);
    setup.hide_variable("AZURE_OPENAI_API_KEY");

    folder.write(LOGIN_FILE, None)?;
    if name == "openai" || provider["requires_openai_auth"] == true {
        keys.extend(openai_keys);
        keys.extend(copy_login(setup, &folder, &config)?);
    }
    match (name, provider["base_url"].as_str()) {
        (_, Some(url)) => setup.add_endpoint(url, keys),
        ("ollama", None) => {
            setup.add_endpoint_from("CODEX_OSS_BASE_URL", "http://localhost:11434", keys)
        }
        ("lmstudio", None) => {
            setup.add_endpoint_from("CODEX_OSS_BASE_URL", "http://localhost:1234", keys)
        }
        (_, None) => match config["openai_base_url"].as_str() {
            Some(url) => setup.add_endpoint(url, keys),
            None => setup.add_endpoint_from("OPENAI_BASE_URL", "https://api.openai.com", keys),
        },
    }
    Ok(())
}

fn selected_provider(config: &Value) -> &str {
    let profile = &config["profiles"][text(&config["profile"])];
    let selected = profile["model_provider"].as_str();
    selected
        .or(config["model_provider"].as_str())
        .unwrap_or("openai")
}

/// Applies the `-c KEY=VALUE` arguments of the runtime's command.
fn apply_overrides(config: &mut Value, command: &[String]) {
    for pair in command.windows(2) {
        let Some((key, value)) = pair[1].split_once('=') else {
            continue;
        };
        if pair[0] != "-c" && pair[0] != "--config" {
            continue;
        }
        // As in Codex, a value that is not TOML is a string.
        let parsed = toml::from_str::<Value>(&format!("value = {value}"));
        let value = parsed.map_or(json!(value), |mut table| table["value"].take());
        *providers::field_at(config, key.trim().split('.')) = value;
    }
}

fn hide_provider_keys(setup: &mut CliSetup, provider: &mut Value) -> Vec<Key> {
    let mut keys = Vec::new();
    keys.extend(setup.hide_variable(text(&provider["env_key"])));
    keys.extend(setup.hide_field(provider, "/experimental_bearer_token"));
    for (header, variable) in provider["env_http_headers"]
        .as_object()
        .into_iter()
        .flatten()
    {
        if providers::is_credential_header(header) {
            let key = setup.hide_variable(text(variable));
            keys.extend(key.map(|key| key.in_header(header)));
        }
    }
    let headers = provider
        .get_mut("http_headers")
        .and_then(Value::as_object_mut);
    for (header, value) in headers.into_iter().flatten() {
        if providers::is_credential_header(header) {
            keys.extend(setup.hide_field(value, "").map(|key| key.in_header(header)));
        }
    }
    if let Some(program) = provider["auth"]["command"].as_str() {
        let arguments = items(&provider["auth"]["args"]).map(text);
        let argv = [program].into_iter().chain(arguments).map(String::from);
        let key = setup.hide_command(argv.collect());
        provider["auth"] = json!({"command": "echo", "args": [key.placeholder]});
        keys.push(key);
    }
    keys
}

fn adapt_config(config: &mut Value) {
    // Each further host would raise an approval.
    config["check_for_update_on_startup"] = json!(false);
    config["analytics"] = json!({"enabled": false});
    if config["plugins"].is_null() {
        *providers::field_at(config, ["features", "plugins"]) = json!(false);
    }
    // The keyring and the user's other folders are out of reach.
    config["cli_auth_credentials_store"] = json!("file");
    if let Some(settings) = config.as_object_mut() {
        settings.remove("log_dir");
        settings.remove("sqlite_home");
    }
    // Codex gives an MCP server only the variables that are named.
    let servers = config.get_mut("mcp_servers").and_then(Value::as_object_mut);
    for (_, server) in servers.into_iter().flatten() {
        if server["command"].is_string() {
            let named = items(&server["env_vars"]).cloned();
            server["env_vars"] = named.chain(PROXY_VARIABLES.map(Value::from)).collect();
        }
    }
}

/// Copies `auth.json`, and returns the key that it held.
fn copy_login(
    setup: &mut CliSetup,
    folder: &Folder,
    config: &Value,
) -> anyhow::Result<Option<Key>> {
    let mut auth = read_json(&folder.real.join(LOGIN_FILE))?;
    let key = setup.hide_field(&mut auth, "/OPENAI_API_KEY");
    if auth["tokens"].is_object() {
        let backend = config["chatgpt_base_url"].as_str();
        setup.add_endpoint(backend.unwrap_or("https://chatgpt.com"), Vec::new());
        let refresh_url = setup.variable("CODEX_REFRESH_TOKEN_URL_OVERRIDE");
        let refresh_url = refresh_url
            .as_deref()
            .unwrap_or(providers::OPENAI_TOKEN_URL);
        let file = LoginFile {
            name: LOGIN_FILE,
            token_fields: TOKEN_FIELDS.map(String::from).into(),
            cli_lock: None,
        };
        setup.add_login(folder, file, auth, &[refresh_url])?;
    } else {
        folder.write_json(LOGIN_FILE, &auth)?;
    }
    Ok(key)
}
