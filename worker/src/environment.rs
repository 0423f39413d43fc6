//! Builds the environment of a run. Of the worker's own variables, only those on an allow-list are
//! passed on.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use belay_protocol::worker::{Launch, Permission, Value, value::Source};

use crate::adapters::{KnownCli, RuntimeKind};
use crate::config::{Config, RuntimeConfig};
use crate::worker_state::WorkerState;

pub type Environment = BTreeMap<String, String>;

const IDENTITY: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "PATH",
    "TMPDIR",
    "SSH_AUTH_SOCK",
];
const LOCALE: &[&str] = &["LANG", "LANGUAGE", "TZ"];
const CERTIFICATES: &[&str] = &["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
/// A login in the desktop's keyring is reached through these.
const DESKTOP: &[&str] = &["DBUS_SESSION_BUS_ADDRESS"];
/// Matched in upper and lower case.
const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const PREFIXES: &[&str] = &["LC_", "XDG_"];

/// Git's own settings. They may hold credentials, so agents do not get them.
const GIT_SETTINGS: &[&str] = &[
    "EMAIL",
    "GH_CONFIG_DIR",
    "GIT_ALLOW_PROTOCOL",
    "GIT_ASKPASS",
    "GIT_EXEC_PATH",
    "GIT_PROXY_COMMAND",
    "GNUPGHOME",
];
const GIT_PREFIXES: &[&str] = &[
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_CONFIG_",
    "GIT_SSH",
    "GIT_SSL_",
];

const CREDENTIAL_SUFFIXES: &[&str] = &["_TOKEN", "_KEY", "_SECRET", "_PASSWORD"];

const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

fn is_allowed(name: &str) -> bool {
    [IDENTITY, LOCALE, CERTIFICATES, DESKTOP]
        .iter()
        .any(|list| list.contains(&name))
        || PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// False for a variable that leads to something that a sandbox does not have, or that may hold the
/// machine's credentials.
pub fn is_for_sandbox(name: &str) -> bool {
    const OUTSIDE: &[&str] = &[
        "BELAY_MOVES",
        "CARGO_HOME",
        "DOCKER_HOST",
        "GH_ENTERPRISE_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "SSH_AUTH_SOCK",
        "XDG_CACHE_HOME",
        "XDG_RUNTIME_DIR",
    ];
    let is_identity =
        name == "EMAIL" || name.starts_with("GIT_AUTHOR_") || name.starts_with("GIT_COMMITTER_");
    let is_proxy = PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name));
    is_identity
        || !(is_git_setting(name) || is_proxy || OUTSIDE.contains(&name) || DESKTOP.contains(&name))
}

/// Whether a variable is a key that some CLI reads.
pub fn is_model_credential(name: &str) -> bool {
    let is_read = |cli: &KnownCli| cli.kind.inherits_variable(name);
    CREDENTIAL_SUFFIXES
        .iter()
        .any(|suffix| name.contains(suffix))
        && RuntimeKind::known_clis().iter().any(is_read)
}

fn is_git_setting(name: &str) -> bool {
    GIT_SETTINGS.contains(&name) || GIT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn worker_variables(include: impl Fn(&String) -> bool) -> impl Iterator<Item = (String, String)> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(move |(name, _)| include(name))
}

fn for_machine(config: &Config) -> Environment {
    worker_variables(|name| is_allowed(name) || config.pass_env.contains(name)).collect()
}

/// The environment of git, gh and a project's commands.
pub fn for_workspace_helper(config: &Config) -> Environment {
    let git_settings = worker_variables(|name| is_git_setting(name));
    git_settings.chain(for_machine(config)).collect()
}

/// The base environment of every launch of the runtime, including a probe.
pub fn for_runtime(config: &Config, runtime: &RuntimeConfig) -> Environment {
    for_machine(config)
        .into_iter()
        .chain(worker_variables(|name| {
            runtime.kind.inherits_variable(name)
        }))
        .chain(runtime.env.clone())
        .collect()
}

pub fn for_any_runtime(config: &Config) -> Environment {
    let inherited = worker_variables(|name| {
        RuntimeKind::known_clis()
            .iter()
            .any(|cli| cli.kind.inherits_variable(name))
    });
    for_machine(config).into_iter().chain(inherited).collect()
}

/// Checks that the agent's variables and MCP servers only add to what the machine's owner has set
/// up. A program, or a variable such as `LD_PRELOAD` or a provider's URL, could bypass
/// `max_permission`, and no deny-list of those can be complete.
pub fn check_agent_config(
    config: &Config,
    base_env: &Environment,
    launch: &Launch,
    is_confined: bool,
) -> anyhow::Result<()> {
    let trusted = config.max_permission == Permission::All
        || (config.max_permission == Permission::Auto && is_confined);
    for name in launch.env.keys() {
        let reserved = name.starts_with("BELAY_") || is_allowed(name);
        ensure!(
            !reserved && !base_env.contains_key(name),
            "the agent cannot set {name}, which this worker sets itself"
        );
        ensure!(
            trusted
                || CREDENTIAL_SUFFIXES
                    .iter()
                    .any(|suffix| name.ends_with(suffix)),
            "the agent cannot set {name}: below max_permission = \"all\", a worker accepts only names that end in {}",
            CREDENTIAL_SUFFIXES.join(", ")
        );
    }
    for server in &launch.mcp_servers {
        ensure!(
            trusted,
            "the MCP server {} needs a worker with max_permission = \"all\"",
            server.name
        );
        for (name, value) in server.env.iter().chain(&server.headers) {
            resolve(launch, name, value)?;
        }
    }
    Ok(())
}

fn resolve<'a>(launch: &'a Launch, name: &str, value: &'a Value) -> anyhow::Result<&'a String> {
    match &value.source {
        Some(Source::Text(text)) => Ok(text),
        Some(Source::Secret(secret)) => {
            let found = launch
                .credentials
                .as_ref()
                .and_then(|credentials| credentials.secrets.get(secret));
            found.with_context(|| {
                format!(
                    "{name} needs the secret `{secret}`, which the server cannot decrypt; set \
                     it again"
                )
            })
        }
        None => anyhow::bail!("{name} has a kind of value that this worker is too old for"),
    }
}

/// Adds the agent's variables, and then Belay's. The supervisor adds `BELAY_RUN`.
pub fn for_run(
    mut env: Environment,
    launch: &Launch,
    worker: &WorkerState,
) -> anyhow::Result<Environment> {
    let credentials = launch
        .credentials
        .as_ref()
        .context("the launch came without credentials")?;
    for (name, value) in &launch.env {
        ensure!(
            !name.is_empty() && !name.contains(['=', '\0']),
            "`{name}` cannot be the name of a variable"
        );
        env.insert(name.clone(), resolve(launch, name, value)?.clone());
    }
    let path = format!(
        "{}:{}",
        worker.data_dir.bin_folder().display(),
        env.get("PATH").map_or(FALLBACK_PATH, String::as_str)
    );
    let credential = worker.credential();
    let url_history = worker.data_dir.url_history_file().display().to_string();
    let read_only = launch.read_only.then(|| "1".to_owned());
    let belay_variables = [
        ("PATH", Some(&path)),
        ("BELAY_URL", Some(&credential.url)),
        ("BELAY_MOVES", Some(&url_history)),
        ("BELAY_FINGERPRINT", Some(&credential.fingerprint)),
        ("BELAY_TOKEN", Some(&credentials.token)),
        ("BELAY_AGENT", Some(&launch.agent_name)),
        ("BELAY_CONVERSATION", Some(&launch.conversation)),
        ("BELAY_TASK", launch.task.as_ref()),
        ("BELAY_READ_ONLY", read_only.as_ref()),
    ];
    for (name, value) in belay_variables {
        match value {
            Some(value) => env.insert(name.to_owned(), value.clone()),
            None => env.remove(name),
        };
    }
    Ok(env)
}
