//! opencode's folders, providers and logins.

use std::collections::{BTreeMap, HashMap};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

use crate::adapters::providers::{self, PROVIDERS};
use crate::json::{items, text};
use crate::sandbox::cli_state::{
    CliSetup, Folder, Key, LoginFile, parse_json, read_json, read_text,
};

/// In the order in which opencode merges them.
const CONFIG_FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const SHARED_ENTRIES: [&str; 15] = [
    "agent",
    "agents",
    "command",
    "commands",
    "mode",
    "modes",
    "node_modules",
    "package.json",
    "plugin",
    "plugins",
    "prompts",
    "skill",
    "skills",
    "tool",
    "tools",
];
/// What opencode reads of other CLIs' folders, under HOME.
const SHARED_PATHS: [&str; 3] = [".agents/skills", ".claude/CLAUDE.md", ".claude/skills"];
/// Each further host would raise an approval.
const DOWNLOAD_SWITCHES: [&str; 3] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
];
const CATALOGUE_FILE: &str = "models.json";
const LOGIN_FILE: &str = "auth.json";

/// What the user's settings say about each provider, by its id.
type Providers = BTreeMap<String, ProviderSettings>;

#[derive(Default)]
struct ProviderSettings {
    url: Option<String>,
    keys: Vec<Key>,
}

pub fn set_up(setup: &mut CliSetup) -> anyhow::Result<()> {
    for name in DOWNLOAD_SWITCHES {
        setup.set_default_variable(name, "1");
    }
    for path in SHARED_PATHS {
        setup.share(&setup.home.join(path));
    }
    let cache = setup
        .folder_from("XDG_CACHE_HOME", ".cache")
        .join("opencode");
    let catalogue = cache.join(CATALOGUE_FILE);

    let mut providers = Providers::new();
    let config = copy_config(setup, &mut providers)?;
    share_downloads(setup, &config, &cache)?;
    let data = setup
        .folder_from("XDG_DATA_HOME", ".local/share")
        .join("opencode");
    let data = setup.replace_folder("opencode-data", data, true)?;
    copy_logins(setup, &data, &mut providers)?;

    for (id, ProviderSettings { url, mut keys }) in providers {
        let known = PROVIDERS.iter().find(|provider| provider.id == id);
        keys.extend(setup.hide_variables(known.map_or(&[], |known| known.key_variables)));
        match (url, known) {
            (Some(url), _) => setup.add_endpoint(&url, keys),
            (None, Some(known)) => setup.add_endpoint_from(known.url_variable, known.url, keys),
            (None, None) => add_from_catalogue(setup, &catalogue, &id, keys),
        }
    }
    providers::add_from_environment(setup);
    // With no provider, opencode uses its maker's free models.
    if !setup.has_endpoints() {
        setup.add_endpoint("https://opencode.ai", Vec::new());
    }
    Ok(())
}

/// Shows the list of models, and the programs such as ripgrep, that the user's opencode has
/// downloaded. The sandbox has another cache folder.
fn share_downloads(setup: &mut CliSetup, config: &Folder, cache: &Path) -> anyhow::Result<()> {
    let inside = |name| config.inside().join(name).display().to_string();
    if cache.join(CATALOGUE_FILE).is_file() {
        setup.share_in(config, CATALOGUE_FILE, &cache.join(CATALOGUE_FILE))?;
        setup.set_variable("OPENCODE_MODELS_PATH", &inside(CATALOGUE_FILE));
    }
    if cache.join("bin").is_dir()
        && let Some(path) = setup.variable("PATH")
    {
        setup.share_in(config, "bin", &cache.join("bin"))?;
        setup.set_variable("PATH", &format!("{path}:{}", inside("bin")));
    }
    Ok(())
}

fn copy_config(setup: &mut CliSetup, providers: &mut Providers) -> anyhow::Result<Folder> {
    let real = setup
        .folder_from("XDG_CONFIG_HOME", ".config")
        .join("opencode");
    // opencode installs packages into this folder at every start, unless it is read-only.
    let folder = setup.replace_folder("opencode-config", real, false)?;
    setup.share_entries(&folder, &SHARED_ENTRIES)?;
    folder.write(".gitignore", Some(String::new()))?;
    for name in CONFIG_FILES {
        let mut config = read_json(&folder.real.join(name))?;
        hide_keys(setup, &mut config, &folder.real, providers)?;
        setup.share_mcp_servers(&mut config, "mcp");
        folder.write_json(name, &config)?;
    }

    if let Some(path) = setup.variable("OPENCODE_CONFIG").map(PathBuf::from) {
        const COPY: &str = "custom-config.json";
        let mut config = read_json(&path)?;
        hide_keys(
            setup,
            &mut config,
            path.parent().unwrap_or(&path),
            providers,
        )?;
        setup.share_mcp_servers(&mut config, "mcp");
        folder.write_json(COPY, &config)?;
        setup.set_variable(
            "OPENCODE_CONFIG",
            &folder.inside().join(COPY).to_string_lossy(),
        );
    }
    const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
    if let Some(inline) = setup.variable(INLINE) {
        let mut config = parse_json(&inline).with_context(|| format!("cannot read {INLINE}"))?;
        hide_keys(setup, &mut config, &folder.real, providers)?;
        setup.share_mcp_servers(&mut config, "mcp");
        setup.set_variable(INLINE, &config.to_string());
    }
    Ok(folder)
}

fn hide_keys(
    setup: &mut CliSetup,
    config: &mut Value,
    config_folder: &Path,
    providers: &mut Providers,
) -> anyhow::Result<()> {
    let tables = config.get_mut("provider").and_then(Value::as_object_mut);
    for (id, table) in tables.into_iter().flatten() {
        let provider = providers.entry(id.clone()).or_default();
        if let Some(url) = table["options"]["baseURL"]
            .as_str()
            .or(table["api"].as_str())
        {
            provider.url = match reference(url, "env") {
                Some(variable) => setup.variable(variable),
                None => Some(url.to_owned()),
            };
        }
        for variable in items(&table["env"]) {
            provider.keys.extend(setup.hide_variable(text(variable)));
        }
        if let Some(key) = table.pointer_mut("/options/apiKey") {
            provider
                .keys
                .extend(hide_setting(setup, key, config_folder)?);
        }
        let headers = table
            .pointer_mut("/options/headers")
            .and_then(Value::as_object_mut);
        for (name, value) in headers.into_iter().flatten() {
            if providers::is_credential_header(name) {
                let key = hide_setting(setup, value, config_folder)?;
                provider.keys.extend(key.map(|key| key.in_header(name)));
            }
        }
    }
    Ok(())
}

/// A setting holds a key itself, or `{env:NAME}`, or `{file:PATH}`.
fn hide_setting(
    setup: &mut CliSetup,
    setting: &mut Value,
    config_folder: &Path,
) -> anyhow::Result<Option<Key>> {
    let written = text(setting).to_owned();
    let value = written.trim_start_matches("Bearer ");
    if let Some(variable) = reference(value, "env") {
        return Ok(setup.hide_variable(variable));
    }
    if let Some(path) = reference(value, "file") {
        let path = match path.strip_prefix("~/") {
            Some(path) => setup.home.join(path),
            None => config_folder.join(path),
        };
        *setting = written.replace(value, read_text(&path)?.trim()).into();
    }
    Ok(setup.hide_field(setting, ""))
}

fn reference<'a>(value: &'a str, kind: &str) -> Option<&'a str> {
    let (found, name) = value
        .strip_prefix('{')?
        .strip_suffix('}')?
        .split_once(':')?;
    (found == kind).then_some(name)
}

/// A subscription's login is copied only if Belay knows where it is refreshed.
fn copy_logins(
    setup: &mut CliSetup,
    folder: &Folder,
    providers: &mut Providers,
) -> anyhow::Result<()> {
    let mut logins = read_json(&folder.real.join(LOGIN_FILE))?;
    let mut token_fields = Vec::new();
    let mut refresh_urls = Vec::new();
    if let Some(logins) = logins.as_object_mut() {
        logins.retain(|id, login| {
            let (model_url, refresh_url) = match (text(&login["type"]), id.as_str()) {
                ("api", _) => {
                    let key = setup.hide_field(login, "/key");
                    providers.entry(id.clone()).or_default().keys.extend(key);
                    return true;
                }
                ("oauth", "openai") => ("https://chatgpt.com", Some(providers::OPENAI_TOKEN_URL)),
                ("oauth", "github-copilot") => ("https://api.githubcopilot.com", None),
                _ => return false,
            };
            setup.add_endpoint(model_url, Vec::new());
            refresh_urls.extend(refresh_url);
            token_fields
                .extend(["access", "refresh", "expires"].map(|name| format!("/{id}/{name}")));
            true
        });
    }
    if token_fields.is_empty() {
        return folder.write_json(LOGIN_FILE, &logins);
    }
    let file = LoginFile {
        name: LOGIN_FILE,
        token_fields,
        cli_lock: None,
    };
    setup.add_login(folder, file, logins, &refresh_urls)
}

/// Looks a provider up in the list of models that opencode has downloaded.
fn add_from_catalogue(setup: &mut CliSetup, catalogue: &Path, id: &str, mut keys: Vec<Key>) {
    #[derive(Deserialize)]
    struct Entry {
        api: Option<String>,
        #[serde(default)]
        env: Vec<String>,
    }

    let Ok(file) = std::fs::File::open(catalogue) else {
        return;
    };
    let entries: HashMap<String, Entry> =
        serde_json::from_reader(BufReader::new(file)).unwrap_or_default();
    if let Some(entry) = entries.get(id)
        && let Some(url) = &entry.api
    {
        let variables = entry
            .env
            .iter()
            .filter(|name| providers::is_credential_header(name));
        keys.extend(variables.filter_map(|name| setup.hide_variable(name)));
        setup.add_endpoint(url, keys);
    }
}
