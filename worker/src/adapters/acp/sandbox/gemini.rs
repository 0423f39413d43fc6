//! Gemini CLI, and Qwen Code, which is derived from it and lays out its folder in the same way.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::adapters::providers;
use crate::json::{items, text};
use crate::sandbox::cli_state::{CliSetup, Folder, LoginFile, read_json};

const SHARED_ENTRIES: [&str; 9] = [
    "agents",
    "commands",
    "extensions",
    "google_accounts.json",
    "hooks",
    "policies",
    "rules",
    "skills",
    "trustedFolders.json",
];
const SETTINGS_FILE: &str = "settings.json";
const LOGIN_FILE: &str = "oauth_creds.json";
const TOKEN_FIELDS: [&str; 4] = [
    "/access_token",
    "/refresh_token",
    "/id_token",
    "/expiry_date",
];

pub fn set_up_gemini(setup: &mut CliSetup) -> anyhow::Result<()> {
    let real = setup.folder_from("GEMINI_CLI_HOME", "").join(".gemini");
    let (folder, settings) = replace_folder(setup, "gemini", real)?;
    folder.write_json(SETTINGS_FILE, &settings)?;

    let method = text(&settings["security"]["auth"]["selectedType"]);
    if method == "vertex-ai" || setup.variable("GOOGLE_GENAI_USE_VERTEXAI").is_some() {
        let keys = setup.hide_variables(&["GOOGLE_API_KEY"]);
        let region = setup.variable("GOOGLE_CLOUD_LOCATION");
        let url = providers::vertex_url(region.as_deref().unwrap_or("global"));
        setup.add_endpoint(&providers::vertex_url("global"), keys.clone());
        setup.add_endpoint_from("GOOGLE_VERTEX_BASE_URL", &url, keys);
        setup.add_endpoint(providers::GOOGLE_TOKEN_URL, Vec::new());
    }
    // Google's refresh tokens can be used again, so a refresh needs no lock and is not saved.
    if matches!(method, "" | "oauth-personal") && copy_login(setup, &folder, &[])?.is_some() {
        let url = "https://cloudcode-pa.googleapis.com";
        setup.add_endpoint_from("CODE_ASSIST_ENDPOINT", url, Vec::new());
        setup.add_endpoint(providers::GOOGLE_TOKEN_URL, Vec::new());
    }
    if !setup.has_endpoints() {
        let keys = setup.hide_variables(&["GEMINI_API_KEY", "GOOGLE_API_KEY"]);
        setup.add_endpoint_from("GOOGLE_GEMINI_BASE_URL", providers::GEMINI_URL, keys);
    }
    Ok(())
}

pub fn set_up_qwen(setup: &mut CliSetup) -> anyhow::Result<()> {
    let real = setup.folder_from("QWEN_HOME", ".qwen");
    let (folder, mut settings) = replace_folder(setup, "qwen", real)?;
    let variables = settings
        .as_object_mut()
        .and_then(|fields| fields.remove("env"));
    for (name, value) in variables.iter().filter_map(Value::as_object).flatten() {
        setup.set_default_variable(name, text(value));
    }

    for (kind, models) in settings["modelProviders"].as_object().into_iter().flatten() {
        let known = providers::PROVIDERS
            .iter()
            .find(|provider| provider.id == kind);
        for model in items(models).chain(items(&models["models"])) {
            let variable = model["envKey"].as_str();
            let variable = variable.or(known.map(|provider| provider.key_variables[0]));
            let keys = setup.hide_variables(variable.as_slice());
            let url = model["baseUrl"].as_str();
            if let Some(url) = url.or(known.map(|provider| provider.url)) {
                setup.add_endpoint(url, keys);
            }
        }
    }
    let key = match text(&settings["security"]["auth"]["apiKey"]).strip_prefix('$') {
        Some(variable) => setup.hide_variable(variable.trim_matches(['{', '}'])),
        None => setup.hide_field(&mut settings, "/security/auth/apiKey"),
    };
    let auth = &settings["security"]["auth"];
    let mut keys = setup.hide_variables(&["OPENAI_API_KEY"]);
    keys.extend(key);
    match auth["baseUrl"].as_str() {
        Some(url) => setup.add_endpoint_from("OPENAI_BASE_URL", url, keys),
        None => {
            setup.add_optional_endpoint("OPENAI_BASE_URL", "https://dashscope.aliyuncs.com", keys)
        }
    }
    folder.write_json(SETTINGS_FILE, &settings)?;

    if matches!(text(&auth["selectedType"]), "" | "qwen-oauth")
        && let Some(login) = copy_login(setup, &folder, &["https://chat.qwen.ai"])?
    {
        let host = login["resource_url"].as_str().unwrap_or("portal.qwen.ai");
        let host = host.trim_start_matches("https://");
        setup.add_endpoint(&format!("https://{host}"), Vec::new());
    }
    Ok(())
}

/// Returns the folder and the user's settings, which the caller writes once they hold no key.
fn replace_folder(
    setup: &mut CliSetup,
    name: &str,
    real: PathBuf,
) -> anyhow::Result<(Folder, Value)> {
    setup.load_dotenv(&real.join(".env"))?;
    let folder = setup.replace_folder(name, real, true)?;
    setup.share_entries(&folder, &SHARED_ENTRIES)?;
    setup.share(&setup.home.join(".agents/skills"));
    folder.write(LOGIN_FILE, None)?;

    let mut settings = read_json(&folder.real.join(SETTINGS_FILE))?;
    setup.share_mcp_servers(&mut settings, "mcpServers");
    // Each further host would raise an approval.
    *providers::field_at(&mut settings, ["privacy", "usageStatisticsEnabled"]) = json!(false);
    Ok((folder, settings))
}

fn copy_login(
    setup: &mut CliSetup,
    folder: &Folder,
    refresh_urls: &[&str],
) -> anyhow::Result<Option<Value>> {
    let login = read_json(&folder.real.join(LOGIN_FILE))?;
    if login.is_null() {
        return Ok(None);
    }
    let file = LoginFile {
        name: LOGIN_FILE,
        token_fields: TOKEN_FIELDS.map(String::from).into(),
        cli_lock: None,
    };
    setup.add_login(folder, file, login.clone(), refresh_urls)?;
    Ok(Some(login))
}
