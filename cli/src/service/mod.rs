//! Runs Belay as a systemd or launchd service: what the service runs, and where its files are.

pub mod environment;
mod manager;
mod units;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, getuid};

use crate::local::{DataDir, SERVER_LOCK, WORKER_LOCK};

/// What a service runs.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ServiceRole {
    /// Only the worker
    Worker,
    /// A server and its local worker
    Up,
    /// Only the server
    Server,
}

impl ServiceRole {
    /// Returns the role of the first service that is installed for this data folder, if any.
    pub fn find_installed(folder: &Path) -> Option<Self> {
        [Self::Worker, Self::Up, Self::Server]
            .into_iter()
            .find(|role| role.environment_file(folder).exists())
    }

    /// Infers the role from what has run in this data folder so far.
    fn infer(folder: &Path) -> Self {
        if let Some(role) = Self::find_installed(folder) {
            return role;
        }
        match (has_server_database(folder), belay_worker::is_joined(folder)) {
            (true, false) => Self::Server,
            (false, true) => Self::Worker,
            _ => Self::Up,
        }
    }

    pub fn service_name(self) -> &'static str {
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

    /// The lock files that the service holds while it runs.
    pub fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Worker => &[WORKER_LOCK],
            Self::Up => &[SERVER_LOCK, WORKER_LOCK],
            Self::Server => &[SERVER_LOCK],
        }
    }

    pub fn environment_file(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.env", self.service_name()))
    }
}

pub fn has_server_database(folder: &Path) -> bool {
    folder.join("belay.db").exists()
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ServiceManager {
    Systemd,
    Launchd,
}

impl ServiceManager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };
}

/// Whether the user's own service manager runs the service, or the system-wide one.
#[derive(Clone, Copy, PartialEq)]
pub enum ServiceScope {
    User,
    System,
}

#[derive(Clone)]
pub struct Service {
    pub role: ServiceRole,
    pub manager: ServiceManager,
    pub scope: ServiceScope,
    pub data_dir: PathBuf,
    /// The user that the service runs as, in both scopes.
    user: String,
    program: PathBuf,
}

impl Service {
    pub fn new(
        role: Option<ServiceRole>,
        manager: ServiceManager,
        scope: ServiceScope,
        data_dir: &DataDir,
    ) -> Result<Self> {
        let data_dir = data_dir.path()?;
        let program = std::env::current_exe()?;
        validate_unit_path(&data_dir)?;
        validate_unit_path(&program)?;
        let user = match User::from_uid(getuid())? {
            Some(user) => user.name,
            None => getuid().to_string(),
        };
        let role = role.unwrap_or_else(|| ServiceRole::infer(&data_dir));
        let requested = Self {
            role,
            manager,
            scope,
            data_dir,
            user,
            program,
        };

        // A service that was installed with --system is found again without that flag.
        let system_wide = Self {
            scope: ServiceScope::System,
            ..requested.clone()
        };
        let is_installed_system_wide = requested.environment_file().exists()
            && system_wide.unit_file()?.exists()
            && !requested.unit_file()?.exists();
        Ok(if is_installed_system_wide {
            system_wide
        } else {
            requested
        })
    }

    pub fn name(&self) -> &'static str {
        self.role.service_name()
    }

    pub fn is_system_wide(&self) -> bool {
        self.scope == ServiceScope::System
    }

    pub fn environment_file(&self) -> PathBuf {
        self.role.environment_file(&self.data_dir)
    }

    /// The path of the systemd unit or the launchd property list.
    pub fn unit_file(&self) -> Result<PathBuf> {
        let folder = match (self.manager, self.scope) {
            (ServiceManager::Systemd, ServiceScope::System) => Some("/etc/systemd/system".into()),
            (ServiceManager::Systemd, ServiceScope::User) => {
                dirs::config_dir().map(|config| config.join("systemd/user"))
            }
            (ServiceManager::Launchd, ServiceScope::System) => {
                Some("/Library/LaunchDaemons".into())
            }
            (ServiceManager::Launchd, ServiceScope::User) => {
                dirs::home_dir().map(|home| home.join("Library/LaunchAgents"))
            }
        };
        let folder = folder.context("Cannot find your home folder.")?;
        let extension = match self.manager {
            ServiceManager::Systemd => "service",
            ServiceManager::Launchd => "plist",
        };
        Ok(folder.join(self.name()).with_extension(extension))
    }

    fn log_file(&self) -> PathBuf {
        self.environment_file().with_extension("log")
    }
}

fn validate_unit_path(path: &Path) -> Result<()> {
    let is_forbidden = |character: char| character.is_control() || character == '\\';
    ensure!(
        path.to_str()
            .is_some_and(|text| !text.contains(is_forbidden)),
        "A service cannot use the path {path:?}. Choose a path without control characters or \
         backslashes."
    );
    Ok(())
}
