//! Belay as a service of the machine: what it runs, and the environment that it keeps from the installing shell.
//!
//! The environment is a private file in the data folder, which systemd, launchd and `belay doctor` all read.

mod manager;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, getuid};

use crate::local::DataDir;

pub type Environment = BTreeMap<String, String>;

/// These name things that end with the shell's session, or are a client's.
const FLEETING: &[&str] = &[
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    /// Only the worker
    Worker,
    /// A server and its local worker
    Up,
    /// Only the server
    Server,
}

impl Role {
    /// Those that have a service on this folder.
    pub fn installed(folder: &Path) -> impl Iterator<Item = Self> {
        [Self::Worker, Self::Up, Self::Server].into_iter().filter(move |role| role.environment_file(folder).exists())
    }

    /// What has been run on this folder so far.
    pub fn usual(folder: &Path) -> Self {
        Self::installed(folder).next().unwrap_or(match (has_server(folder), belay_worker::is_joined(folder)) {
            (true, false) => Self::Server,
            (false, true) => Self::Worker,
            _ => Self::Up,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Worker => "belay-worker",
            Self::Up => "belay",
            Self::Server => "belay-server",
        }
    }

    fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Worker => &["worker", "run"],
            Self::Up => &["up", "--no-link"],
            Self::Server => &["server"],
        }
    }

    pub fn locks(self) -> &'static [&'static str] {
        match self {
            Self::Worker => &["worker.lock"],
            Self::Up => &["server.lock", "worker.lock"],
            Self::Server => &["server.lock"],
        }
    }

    pub fn environment_file(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.env", self.name()))
    }

    /// What it keeps of this process's environment. A server needs no agent CLI's key.
    pub fn environment_here(self, folder: &Path) -> Result<Environment> {
        let for_server = |name: &str| {
            ["HOME", "PATH", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"].contains(&name)
                || name.to_ascii_uppercase().ends_with("_PROXY")
        };
        let mut kept = belay_worker::variables(folder)?;
        kept.retain(|name, _| self != Self::Server || for_server(name));
        let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        kept.extend(own.filter(|(name, _)| name.starts_with("BELAY_")));
        kept.retain(|name, _| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && !FLEETING.iter().any(|fleeting| name.starts_with(fleeting))
        });
        Ok(kept)
    }
}

pub fn has_server(folder: &Path) -> bool {
    folder.join("belay.db").exists()
}

/// In the form that systemd and a shell read alike.
pub fn write_environment(file: &Path, environment: &Environment) -> Result<()> {
    let line = |(name, value): (&String, &String)| {
        let escaped =
            ['\\', '"', '$', '`'].iter().fold(value.clone(), |text, it| text.replace(*it, &format!("\\{it}")));
        format!("{name}=\"{escaped}\"\n")
    };
    let lines: String = environment.iter().map(line).collect();
    crate::local::write_private(file, format!("# `belay service install` replaces this file.\n{lines}").as_bytes())
}

pub fn read_environment(file: &Path) -> Result<Environment> {
    let text = std::fs::read_to_string(file).with_context(|| format!("Cannot read {}", file.display()))?;
    let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    let pairs = shlex::split(&text).and_then(|words| words.iter().map(pair).collect());
    pairs.with_context(|| format!("Each line of {} must look like NAME=\"value\".", file.display()))
}

/// This binary, with only that environment.
pub fn belay_in(environment: &Environment, folder: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("Cannot find the path of the belay binary")?);
    command.env_clear().envs(environment).env("BELAY_DATA_DIR", folder);
    Ok(command)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

#[derive(Clone)]
pub struct Service {
    pub role: Role,
    pub manager: Manager,
    /// Whether the machine's manager runs it, as opposed to the user's own.
    pub system: bool,
    pub folder: PathBuf,
    /// Who it runs as, either way.
    user: String,
    program: PathBuf,
}

impl Service {
    pub fn new(role: Option<Role>, manager: Manager, system: bool, data_dir: &DataDir) -> Result<Self> {
        let (folder, program) = (data_dir.path()?, std::env::current_exe()?);
        for path in [&folder, &program] {
            let plain = path.to_str().is_some_and(|text| !text.contains(|it: char| it.is_control() || it == '\\'));
            ensure!(plain, "A service cannot name {path:?}. Choose a path without control characters or backslashes.");
        }
        let user = User::from_uid(getuid())?.map_or_else(|| getuid().to_string(), |user| user.name);
        let role = role.unwrap_or_else(|| Role::usual(&folder));
        let own = Self { role, manager, system, folder, user, program };
        // One that was installed with --system needs the flag no more.
        let machines = Self { system: true, ..own.clone() };
        let is_machines =
            own.environment_file().exists() && machines.unit_file()?.exists() && !own.unit_file()?.exists();
        Ok(if is_machines { machines } else { own })
    }

    pub fn environment_file(&self) -> PathBuf {
        self.role.environment_file(&self.folder)
    }

    pub fn unit_file(&self) -> Result<PathBuf> {
        let folder = match (self.manager, self.system) {
            (Manager::Systemd, true) => Some("/etc/systemd/system".into()),
            (Manager::Systemd, false) => dirs::config_dir().map(|config| config.join("systemd/user")),
            (Manager::Launchd, true) => Some("/Library/LaunchDaemons".into()),
            (Manager::Launchd, false) => dirs::home_dir().map(|home| home.join("Library/LaunchAgents")),
        };
        let extension = if self.manager == Manager::Systemd { "service" } else { "plist" };
        Ok(folder.context("There is no home folder.")?.join(self.role.name()).with_extension(extension))
    }

    fn log_file(&self) -> PathBuf {
        self.environment_file().with_extension("log")
    }
}
