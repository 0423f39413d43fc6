//! What a sandbox contains: which paths are visible and writable, and its limits.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::SandboxConfig;
use crate::data_dir::create_private_folder;

/// The system, which every sandbox can read. `/run`, `/var` and the rest hold sockets and data.
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/sbin",
    "/sys/devices/system/cpu",
    "/usr",
];
/// Deep enough for `/etc/ssl/private` and `/etc/NetworkManager/system-connections`.
const PRIVATE_SETTINGS_DEPTH: usize = 2;
const READABLE_BY_ALL: u32 = 0o004;
pub const MAX_SYMLINK_HOPS: usize = 8;

/// A file or folder of the machine, and the path that it has inside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

impl Mount {
    pub fn read_only(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            source: path.clone(),
            target: path,
            writable: false,
        }
    }

    pub fn writable(path: impl Into<PathBuf>) -> Self {
        Self {
            writable: true,
            ..Self::read_only(path)
        }
    }
}

/// Of the mounts and the hidden paths, the one with the longest path decides about a file. Anything
/// that none of them covers is absent.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The binary that runs as the first process.
    pub belay: PathBuf,
    /// The user's home folder, and the private folder that takes its place.
    pub home: Mount,
    /// The private folder that takes the place of `/tmp`.
    pub temporary: PathBuf,
    /// One whose source does not exist is left out.
    pub mounts: Vec<Mount>,
    pub hidden: Vec<PathBuf>,
    pub config: SandboxConfig,
    /// Names the sandbox's cgroup. No two sandboxes with one name run at once.
    pub name: String,
}

impl Policy {
    /// A policy with the system, and the paths that `worker.toml` adds. `private` receives the
    /// temporary folder.
    pub fn new(
        belay: &Path,
        config: &SandboxConfig,
        home: Mount,
        private: &Path,
        name: &str,
    ) -> io::Result<Self> {
        let temporary = private.join("tmp");
        create_private_folder(&temporary)?;
        create_private_folder(&home.source)?;

        let mut policy = Self {
            belay: belay.to_owned(),
            home,
            temporary,
            mounts: SYSTEM_FOLDERS.iter().map(Mount::read_only).collect(),
            hidden: Vec::new(),
            config: config.clone(),
            name: name.to_owned(),
        };
        let home = policy.resolve(&policy.home.target);
        policy.home.target.clone_from(&home);
        // The private folder covers only one of its paths.
        if home.canonicalize().is_ok_and(|real_home| real_home != home) {
            policy.hide(&home);
        }

        let expand = |path: &PathBuf| match path.strip_prefix("~") {
            Ok(rest) => home.join(rest).components().collect(),
            Err(_) => path.clone(),
        };
        let mounts = &mut policy.mounts;
        mounts.push(Mount::read_only(belay));
        mounts.extend(config.read.iter().map(expand).map(Mount::read_only));
        mounts.extend(config.write.iter().map(expand).map(Mount::writable));
        policy.move_mounts_off_symlinks();
        Ok(policy)
    }

    /// Whether a mount gives this path the content that it has outside.
    pub fn shows(&self, path: &Path) -> bool {
        self.mount_showing(path).is_some()
    }

    fn mount_showing(&self, path: &Path) -> Option<&Mount> {
        let nearest = self
            .mounts
            .iter()
            .chain([&self.home])
            .filter(|mount| path.starts_with(&mount.target))
            .max_by_key(|mount| mount.target.as_os_str().len())?;
        let is_hidden =
            |hidden: &PathBuf| path.starts_with(hidden) && hidden.starts_with(&nearest.target);
        (nearest.source == nearest.target && !self.hidden.iter().any(is_hidden)).then_some(nearest)
    }

    /// Where a path leads inside. Only the symlinks in read-only folders are followed, since an
    /// agent may have made the others.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let mut path = path.to_owned();
        for _ in 0..MAX_SYMLINK_HOPS {
            match self.follow_first_symlink(&path) {
                Some(next) => path = next,
                None => break,
            }
        }
        path
    }

    fn follow_first_symlink(&self, path: &Path) -> Option<PathBuf> {
        let follow = |link: &Path| {
            let destination = link.read_link().ok()?;
            let folder = link.parent()?;
            self.mount_showing(folder).filter(|mount| !mount.writable)?;
            let rest = path.strip_prefix(link).ok()?;
            Some(normalize(&folder.join(destination).join(rest)))
        };
        path.ancestors().filter_map(follow).last()
    }

    /// Nothing can be mounted on a symlink that another mount shows, so it goes where that leads.
    pub fn move_mounts_off_symlinks(&mut self) {
        // A mount that moves may show a symlink on the way to another.
        for _ in 0..MAX_SYMLINK_HOPS {
            let moved: Vec<_> = self
                .mounts
                .iter()
                .filter_map(|mount| self.moved(mount))
                .collect();
            if moved == self.mounts {
                return;
            }
            self.mounts = moved;
        }
    }

    /// `None` if the symlink leads to one file inside and to another outside, as `..` can.
    fn moved(&self, mount: &Mount) -> Option<Mount> {
        let mut moved = mount.clone();
        moved.target = self.resolve(&mount.target);
        if moved.target != mount.target && mount.source == mount.target {
            if moved.target.canonicalize().ok()? != mount.source.canonicalize().ok()? {
                return None;
            }
            moved.source.clone_from(&moved.target);
        }
        Some(moved)
    }

    pub fn hide_private_settings(&mut self) {
        self.hidden.extend(find_private_settings());
    }

    /// Hides a folder, also where a mount would show it under another path.
    pub fn hide(&mut self, folder: &Path) {
        let real_folder = folder.canonicalize().unwrap_or(folder.to_owned());
        for mount in &self.mounts {
            if let Ok(source) = mount.source.canonicalize()
                && let Ok(rest) = real_folder.strip_prefix(source)
            {
                self.hidden.push(mount.target.join(rest));
            }
        }
    }
}

/// Resolves `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// What in `/etc` is not for every user. A sandbox has no capabilities, but root's owns these files.
fn find_private_settings() -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut entries = WalkDir::new("/etc")
        .max_depth(PRIVATE_SETTINGS_DEPTH)
        .into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        if entry.path_is_symlink() {
            continue;
        }
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        let is_readable =
            || nix::unistd::access(entry.path(), nix::unistd::AccessFlags::R_OK).is_ok();
        if metadata.mode() & READABLE_BY_ALL == 0 && metadata.len() > 0 && is_readable() {
            if metadata.is_dir() {
                entries.skip_current_dir();
            }
            private.push(entry.into_path());
        }
    }
    private
}
