//! The context of the workspace helper: the folder that it works in, and this machine's settings.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::data_dir::DataDir;
use crate::environment::Environment;

/// What every step of the helper needs to know about this machine.
pub struct WorkspaceContext {
    pub data_dir: DataDir,
    pub config: Config,
    pub env: Environment,
    /// The name of the folder to work in.
    pub folder_name: String,
}

impl WorkspaceContext {
    pub fn folder(&self) -> PathBuf {
        self.data_dir.work_folder(&self.folder_name)
    }

    pub fn has_files(&self) -> bool {
        self.folder()
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    }
}

/// Removes a folder with its contents, if it exists. Does not follow symlinks.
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
    for entry in path.read_dir()? {
        make_writable(&entry?.path())?;
    }
    Ok(())
}
