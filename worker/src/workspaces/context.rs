//! The context of the workspace helper: the folder that it works in, and this machine's settings.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belay_protocol::mask::SecretMask;
use belay_protocol::worker::Credentials;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::isolation::{Isolation, PRIVATE_HOME, Place};
use super::outcome::{Result, refused};
use crate::config::{Config, RepositoryConfig};
use crate::data_dir::{DataDir, create_private_folder};
use crate::environment::Environment;
use crate::sandbox::Sandbox;
use crate::untrusted_folder::UntrustedFolder;

/// The part of `worker.toml` that the helper follows.
#[derive(Clone, Serialize, Deserialize)]
pub struct HelperConfig {
    pub project_commands: bool,
    pub min_free_mib: Option<u32>,
    pub repositories: BTreeMap<String, RepositoryConfig>,
}

impl From<&Config> for HelperConfig {
    fn from(config: &Config) -> Self {
        Self {
            project_commands: config.project_commands,
            min_free_mib: config.min_free_mib,
            repositories: config.repositories.clone(),
        }
    }
}

/// What every step of the helper needs to know about this machine.
pub struct WorkspaceContext {
    pub data_dir: DataDir,
    pub config: HelperConfig,
    pub env: Environment,
    /// The name of the folder to work in.
    pub folder_name: String,
    pub secrets: SecretMask,
    /// Set if the work is confined.
    pub isolation: Option<Isolation>,
    /// Whether the set-up's inputs are the files that it reads, as in a project with warm folders.
    pub tracks_setup: bool,
    /// The URLs of the mirrors that this process has used, in which a repair looks for damage.
    pub used_mirrors: RefCell<BTreeSet<String>>,
}

impl WorkspaceContext {
    /// A context with the default configuration and no secrets.
    pub fn new(data_dir: DataDir, folder_name: &str, env: Environment) -> Self {
        Self {
            data_dir,
            config: (&Config::default()).into(),
            env,
            folder_name: folder_name.to_owned(),
            secrets: SecretMask::new(&Credentials::default()),
            isolation: None,
            tracks_setup: false,
            used_mirrors: RefCell::default(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.data_dir.work_folder(&self.folder_name)
    }

    /// For reading and writing the folder's files, which an agent may have made to lead elsewhere.
    pub fn files(&self) -> io::Result<UntrustedFolder> {
        create_private_folder(&self.folder())?;
        UntrustedFolder::open(&self.folder())
    }

    pub fn is_confined(&self) -> bool {
        self.isolation.is_some()
    }

    /// The sandbox in which a process for this place runs, if any.
    pub fn sandbox(&self, place: Place) -> Result<Option<RefMut<'_, Sandbox>>> {
        match &self.isolation {
            Some(isolation) => isolation.sandbox(self, place),
            None => Ok(None),
        }
    }

    /// The folder itself if `directory` is empty. Fails unless the result is inside the folder.
    pub fn subfolder(&self, directory: &str) -> Result<PathBuf> {
        if directory.is_empty() {
            create_private_folder(&self.folder())?;
            return Ok(self.folder());
        }
        let path = self.folder().join(directory);
        if !path.is_dir()
            || !path
                .canonicalize()?
                .starts_with(self.folder().canonicalize()?)
        {
            return Err(refused(format!(
                "The project's `directory` is {directory}, and the repository has no such folder."
            )));
        }
        Ok(path)
    }

    /// Whether a program is on the PATH, or exists if it is given as an absolute path.
    pub fn has_program(&self, name: &str) -> bool {
        let path = self.env.get("PATH").map_or("", String::as_str);
        std::env::split_paths(path).any(|folder| folder.join(name).is_file())
    }

    pub fn has_files(&self) -> bool {
        self.folder()
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    }

    pub fn state_file(&self, extension: &str) -> PathBuf {
        self.data_dir.state_file(&self.folder_name, extension)
    }

    /// HOME of the task's sandbox.
    pub fn private_home(&self) -> PathBuf {
        let state = self.data_dir.sandbox_folder(&self.folder_name);
        state.join(PRIVATE_HOME)
    }

    /// Opens a lock file that the worker's helpers share. It is not locked yet.
    pub fn open_lock(&self, name: &str) -> io::Result<File> {
        let path = self
            .mirrors_folder()?
            .join(name)
            .with_added_extension("lock");
        File::options().create(true).append(true).open(path)
    }

    /// A file without a name, on the data folder's disk.
    pub fn temporary_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.mirrors_folder()?)
    }

    /// A crash leaves the folder behind until the work folder is cleaned up.
    pub fn temporary_folder(&self) -> io::Result<TempDir> {
        let parent = self.state_file("tmp");
        create_private_folder(&parent)?;
        tempfile::tempdir_in(parent)
    }

    fn mirrors_folder(&self) -> io::Result<PathBuf> {
        let folder = self.data_dir.mirrors_folder();
        create_private_folder(&folder)?;
        Ok(folder)
    }
}

/// Removes whatever is at `path`, if anything. Does not follow symlinks.
pub fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => remove_folder(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Lists the files and symlinks at or under `path`. Does not follow symlinks.
pub fn list_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        files.extend(list_files(&entry?.path())?);
    }
    Ok(files)
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        // Some package managers make their folders read-only.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(folder).and_then(|()| fs::remove_dir_all(folder))
        }
        removed => removed,
    }
}

fn make_writable(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    for entry in path.read_dir()? {
        make_writable(&entry?.path())?;
    }
    Ok(())
}
