//! The lock that lets one process on the machine at a time refresh a login.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A CLI's lock that has not been touched for this long has lost its holder.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub struct RefreshLock {
    /// Sandboxes lock the login's folder, because each refresh replaces the file.
    _folder: File,
    cli_lock: Option<PathBuf>,
}

impl RefreshLock {
    /// `None` if another process holds it. `cli_lock` names the subfolder that the CLI creates as
    /// its own lock, which keeps out the CLIs that run unconfined.
    pub fn try_take(folder: &Path, cli_lock: Option<&str>) -> io::Result<Option<Self>> {
        let file = File::open(folder)?;
        // Other errors come from network file systems that cannot lock a folder. A login that could
        // never be refreshed would be worse than one without the lock.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        let cli_lock = cli_lock.map(|name| folder.join(name));
        if let Some(path) = &cli_lock {
            if is_abandoned(path) {
                fs::remove_dir(path)?;
            }
            match fs::create_dir(path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
                created => created?,
            }
        }
        Ok(Some(Self {
            _folder: file,
            cli_lock,
        }))
    }

    /// Shows other CLIs that the holder is alive.
    pub fn touch(&self) {
        if let Some(path) = &self.cli_lock {
            let _ = File::open(path).and_then(|lock| lock.set_modified(SystemTime::now()));
        }
    }
}

impl Drop for RefreshLock {
    fn drop(&mut self) {
        if let Some(path) = &self.cli_lock {
            let _ = fs::remove_dir(path);
        }
    }
}

fn is_abandoned(path: &Path) -> bool {
    let touched_at = path.metadata().and_then(|lock| lock.modified());
    touched_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}
