//! The worker's files in a data folder, which a server may share: their paths, the folder's lock,
//! and atomic writes.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};

/// Room for a UUID or a key with a title, well within what file systems allow.
const MAX_NAME_BYTES: usize = 200;

#[derive(Clone)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(data_path: &Path) -> anyhow::Result<Self> {
        let folder =
            std::path::absolute(data_path).context("the data folder has no absolute path")?;
        ensure!(
            folder.to_str().is_some(),
            "the data folder's path, {}, must be UTF-8",
            folder.display()
        );
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("worker.toml")
    }

    pub fn credential_file(&self) -> PathBuf {
        self.0.join("worker.credential")
    }

    /// Exists if the server refused this folder as a copy of another machine's. It holds the reason.
    pub fn refusal_file(&self) -> PathBuf {
        self.0.join("worker.refused")
    }

    /// The server's past URLs, one per line, with the current one last. A run uses it to follow the
    /// server to a new address.
    pub fn url_history_file(&self) -> PathBuf {
        self.0.join("worker.moves")
    }

    /// The last known path of each CLI that was found on PATH. It is only a cache, so it has no
    /// version, and is ignored if unreadable.
    pub fn detected_clis_file(&self) -> PathBuf {
        self.0.join("detected.json")
    }

    /// Contains only a link to `belay`, so that a run's PATH gains nothing else.
    pub fn bin_folder(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn lane_folder(&self, id: &str) -> PathBuf {
        self.0.join("lanes").join(id)
    }

    pub fn work_folder(&self, name: &str) -> PathBuf {
        self.0.join("work").join(name)
    }

    pub fn mirrors_folder(&self) -> PathBuf {
        self.0.join("mirrors")
    }

    /// A file with the worker's own knowledge of a work folder. It is outside the folder, where an
    /// agent's edits do not reach it.
    pub fn state_file(&self, folder: &str, extension: &str) -> PathBuf {
        let states = self.mirrors_folder().join("worktrees");
        states.join(folder).with_extension(extension)
    }

    /// The private HOME and the CLI's state of a work folder that confined work has used.
    pub fn sandbox_folder(&self, name: &str) -> PathBuf {
        self.0.join("sandboxes").join(name)
    }

    /// The scratch folders of the sandboxes of tunnels.
    pub fn tunnels_folder(&self) -> PathBuf {
        self.0.join("tunnels")
    }

    /// The package caches that a project's sandboxes share.
    pub fn caches_folder(&self, project: &str) -> PathBuf {
        self.0.join("caches").join(project)
    }

    pub fn lane_ids(&self) -> anyhow::Result<Vec<String>> {
        let folder = self.0.join("lanes");
        let entries = match std::fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("cannot read {}", folder.display()))?,
        };
        let names = entries
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name());
        Ok(names
            .filter_map(|name| name.into_string().ok())
            .filter(|name| validate_name(name).is_ok())
            .collect())
    }

    /// Ensures that only one worker uses the folder. The lock is held while the returned file is
    /// open. The file contains the holder's process id, for `belay down`.
    pub async fn lock(&self, timeout: Duration) -> anyhow::Result<File> {
        let folder = self.0.display();
        let file = create_private_folder(&self.0)
            .and_then(|()| {
                File::options()
                    .create(true)
                    .append(true)
                    .open(self.0.join("worker.lock"))
            })
            .with_context(|| format!("cannot write to the data folder {folder}"))?;
        // A process that a dead worker was just starting holds the lock until its `exec`.
        let deadline = Instant::now() + timeout.max(Duration::from_millis(500));
        loop {
            match file.try_lock() {
                Ok(()) => {
                    // Ignore write errors: a full disk must not prevent anyone from stopping the
                    // agents.
                    let _ = file.set_len(0).and_then(|()| {
                        (&file).write_all(std::process::id().to_string().as_bytes())
                    });
                    return Ok(file);
                }
                Err(TryLockError::Error(error)) => {
                    bail!("cannot lock the data folder {folder}: {error}")
                }
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    bail!(
                        "another worker is already running on {folder}; stop it first, or pass \
                         another --data-dir"
                    )
                }
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
            }
        }
    }
}

/// The part of a launch's scratch space that its sandbox does not see as a whole.
pub fn private_scratch(scratch: &Path) -> PathBuf {
    scratch.with_added_extension("private")
}

/// Checks that a name from the server is safe to use as one component of a path.
pub fn validate_name(name: &str) -> anyhow::Result<()> {
    let has_valid_characters = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(
        has_valid_characters && (1..=MAX_NAME_BYTES).contains(&name.len()),
        "`{name}` is not a name of letters, digits and dashes"
    );
    Ok(())
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// What a file must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Crash,
    PowerCut,
}

/// Replaces the file atomically, with mode 0600.
pub fn write_private(path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
    let temporary = path.with_added_extension("new");
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&temporary)?;
    file.write_all(bytes)?;
    if durability == Durability::PowerCut {
        file.sync_data()?;
    }
    std::fs::rename(temporary, path)?;
    match path.parent() {
        Some(folder) if durability == Durability::PowerCut => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
