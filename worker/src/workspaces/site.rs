//! The folder that the work is done in.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::environment::Environment;
use crate::home::Home;

/// What every step needs to know of this machine.
pub struct Site {
    pub home: Home,
    pub config: Config,
    pub env: Environment,
    /// The name of the folder to work in.
    pub name: String,
}

impl Site {
    pub fn folder(&self) -> PathBuf {
        self.home.work(&self.name)
    }

    pub fn has_files(&self) -> bool {
        self.folder().read_dir().is_ok_and(|mut entries| entries.next().is_some())
    }
}

/// Follows no link.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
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
    path.read_dir()?.try_for_each(|entry| make_writable(&entry?.path()))
}
