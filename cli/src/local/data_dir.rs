//! Where the data folder is, and what a command may learn from the files in it.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Whether this process belongs to an agent's run.
pub fn inside_run() -> bool {
    std::env::var_os(belay_protocol::supervisor::MARKER).is_some()
}

#[derive(Clone, clap::Args)]
pub struct DataDir {
    /// The folder of this machine's server and worker [default: `belay` in the platform's data folder]
    #[arg(
        long = "data-dir",
        env = "BELAY_DATA_DIR",
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    named: Option<PathBuf>,
}

/// What a server writes about itself on starting.
#[derive(Deserialize)]
pub struct ServerFile {
    pub url: String,
    pub public_url: Option<String>,
    pub fingerprint: String,
    pub pid: i32,
}

impl DataDir {
    pub fn at(path: &Path) -> Self {
        Self { named: Some(path.to_owned()) }
    }

    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// A run never gets the default folder, which holds the owner's token and the very worker that runs the agent.
    pub fn path(&self) -> anyhow::Result<PathBuf> {
        ensure!(self.is_named() || !inside_run(), "Inside an agent's run, this command needs a --data-dir of its own.");
        let path = self.named.clone().or_else(|| Some(dirs::data_local_dir()?.join("belay")));
        Ok(std::path::absolute(path.context("There is no home folder. Name a data folder with --data-dir.")?)?)
    }

    /// The flag that another command needs to reach this folder, with a space before it.
    pub fn flag(&self) -> String {
        let Some(path) = self.named.as_ref().map(|path| path.to_string_lossy()) else { return String::new() };
        match path.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
            true => format!(" --data-dir {path}"),
            false => format!(" --data-dir '{}'", path.replace('\'', r"'\''")),
        }
    }

    /// Whether a living process holds this lock file.
    pub fn is_locked(&self, name: &str) -> anyhow::Result<bool> {
        let path = self.path()?.join(name);
        match File::open(&path) {
            Ok(file) => Ok(matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).with_context(|| format!("Cannot open {}", path.display())),
        }
    }

    /// The server that runs in this folder, if one does.
    pub fn server(&self) -> anyhow::Result<Option<ServerFile>> {
        if self.is_locked("server.lock")? { read_json(&self.path()?.join("server.json")) } else { Ok(None) }
    }
}

/// None if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let read = || match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    };
    read().with_context(|| format!("Cannot read {}", path.display()))
}

/// Replaces a file in one step, with one that only this user can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().context("it is not a file's path")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(path).map(drop)?)
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}
