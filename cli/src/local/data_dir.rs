//! Locates the data folder, and finds out whether a server or worker is running in it.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{is_inside_run, read_json};

/// The file that a running server keeps locked.
pub const SERVER_LOCK: &str = "server.lock";
/// The file that a running worker keeps locked. It contains the worker's process id.
pub const WORKER_LOCK: &str = "worker.lock";

#[derive(Clone, clap::Args)]
pub struct DataDir {
    /// Data folder of the local server and worker [default: `belay` in the platform's data folder]
    #[arg(
        long = "data-dir",
        env = "BELAY_DATA_DIR",
        global = true,
        value_name = "DIR"
    )]
    #[arg(help_heading = "Global options")]
    explicit_path: Option<PathBuf>,
}

/// The contents of `server.json`, which a server writes when it starts.
#[derive(Deserialize)]
pub struct ServerInfo {
    pub url: String,
    pub public_url: Option<String>,
    pub fingerprint: String,
    pub pid: i32,
}

impl DataDir {
    pub fn new(path: &Path) -> Self {
        Self {
            explicit_path: Some(path.to_owned()),
        }
    }

    /// Whether the folder was chosen with `--data-dir` or `BELAY_DATA_DIR`.
    pub fn is_explicit(&self) -> bool {
        self.explicit_path.is_some()
    }

    /// Returns the absolute path. An agent's run never gets the default folder, which contains the
    /// owner's token and the worker that runs the agent.
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.explicit_path {
            return Ok(std::path::absolute(path)?);
        }
        ensure!(
            !is_inside_run(),
            "Inside an agent's run, this command needs its own --data-dir."
        );
        let base = dirs::data_local_dir()
            .context("Cannot find your home folder. Choose a data folder with --data-dir.")?;
        Ok(std::path::absolute(base.join("belay"))?)
    }

    /// Returns ` --data-dir PATH` to append to a suggested command, or an empty string for the
    /// default folder.
    pub fn flag_suffix(&self) -> String {
        let Some(path) = &self.explicit_path else {
            return String::new();
        };
        let path = path.to_string_lossy();
        let is_shell_safe =
            |character: char| character.is_alphanumeric() || "/._-".contains(character);
        if path.chars().all(is_shell_safe) {
            format!(" --data-dir {path}")
        } else {
            format!(" --data-dir '{}'", path.replace('\'', r"'\''"))
        }
    }

    /// Whether a running process holds the lock file.
    pub fn is_locked(&self, lock_file: &str) -> Result<bool> {
        let path = self.path()?.join(lock_file);
        match File::open(&path) {
            Ok(file) => Ok(matches!(
                file.try_lock_shared(),
                Err(TryLockError::WouldBlock)
            )),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).with_context(|| format!("Cannot open {}", path.display())),
        }
    }

    /// Returns the server that is running in this folder, if any.
    pub fn running_server(&self) -> Result<Option<ServerInfo>> {
        if !self.is_locked(SERVER_LOCK)? {
            return Ok(None);
        }
        read_json(&self.path()?.join("server.json"))
    }
}
