//! The environment variables that a service inherits from the shell that installs it. They are
//! saved in a private file in the data folder, which systemd, launchd and `belay doctor` all read.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::ServiceRole;
use crate::local::write_private;

pub type Environment = BTreeMap<String, String>;

/// Prefixes of variables that are never saved, because they belong to the shell's login session or
/// configure a client.
const EXCLUDED_PREFIXES: &[&str] = &[
    "BELAY_DATA_DIR",
    "BELAY_FINGERPRINT",
    "BELAY_TOKEN",
    "BELAY_URL",
    "DBUS_SESSION_BUS_ADDRESS",
    "SSH_AUTH_SOCK",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "XDG_SEAT",
    "XDG_SESSION_",
    "XDG_VTNR",
];

/// Selects the variables of this process that the service needs.
pub fn capture(role: ServiceRole, data_dir: &Path) -> Result<Environment> {
    let mut environment = belay_worker::variables(data_dir)?;
    if role == ServiceRole::Server {
        // A server runs no agent CLI, so it gets none of their API keys.
        environment.retain(|name, _| is_needed_by_server(name));
    }
    for (name, value) in std::env::vars_os() {
        if let Ok(name) = name.into_string()
            && name.starts_with("BELAY_")
            && let Ok(value) = value.into_string()
        {
            environment.insert(name, value);
        }
    }
    environment.retain(|name, _| can_be_saved(name));
    Ok(environment)
}

fn is_needed_by_server(name: &str) -> bool {
    ["HOME", "PATH", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"].contains(&name)
        || name.to_ascii_uppercase().ends_with("_PROXY")
}

fn can_be_saved(name: &str) -> bool {
    let is_valid_name = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid_name
        && !EXCLUDED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// Writes the file in a format that systemd and a POSIX shell parse the same way.
pub fn write(file: &Path, environment: &Environment) -> Result<()> {
    let mut text = String::from("# `belay service install` replaces this file.\n");
    for (name, value) in environment {
        _ = writeln!(text, "{name}=\"{}\"", escape_value(value));
    }
    write_private(file, text.as_bytes())
}

fn escape_value(value: &str) -> String {
    let mut escaped = String::with_capacity(value.len());
    for character in value.chars() {
        if matches!(character, '\\' | '"' | '$' | '`') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

pub fn read(file: &Path) -> Result<Environment> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("Cannot read {}", file.display()))?;
    parse(&text).with_context(|| {
        format!(
            "Each line of {} must look like NAME=\"value\".",
            file.display()
        )
    })
}

fn parse(text: &str) -> Option<Environment> {
    let mut environment = Environment::new();
    for assignment in shlex::split(text)? {
        let (name, value) = assignment.split_once('=')?;
        environment.insert(name.to_owned(), value.to_owned());
    }
    Some(environment)
}

/// Returns a command that runs this binary with only the given environment and data folder.
pub fn belay_command(environment: &Environment, data_dir: &Path) -> Result<Command> {
    let program = std::env::current_exe().context("Cannot find the path of the belay binary")?;
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(environment)
        .env("BELAY_DATA_DIR", data_dir);
    Ok(command)
}
