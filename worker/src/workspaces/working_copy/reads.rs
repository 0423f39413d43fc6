//! Finds out which of a working copy's files a command reads, from their access times.
//!
//! Each file and folder gets an access time that is long past. A file system that records access
//! times at all, even with `relatime`, replaces such a time on the next read. This sees every
//! program, inside the sandbox or outside, and does not slow it down.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::WorkspaceContext;

/// In seconds since the Unix epoch.
const UNREAD: i64 = 1_000_000_000;
/// Git reads these to learn about other files, or about the history.
const GIT_FILES: [&str; 2] = [".git/index", ".git/objects/info/alternates"];

/// Its paths are relative to the working copy.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reads {
    /// What was read is not known, so any file counts.
    pub everything: bool,
    pub files: BTreeSet<String>,
    /// The folders whose entries were listed.
    pub folders: BTreeSet<String>,
    /// All folders, listed or not.
    pub existing_folders: BTreeSet<String>,
}

impl Reads {
    pub fn add_later(&mut self, later: Self) {
        self.everything |= later.everything;
        self.files.extend(later.files);
        self.folders.extend(later.folders);
        self.existing_folders = later.existing_folders;
    }
}

pub struct ReadWatch {
    root: PathBuf,
    /// Each with its metadata once it was marked as unread.
    watched: Vec<(PathBuf, Metadata)>,
    is_reliable: bool,
}

impl ReadWatch {
    /// No process of the folder's may be running.
    pub fn start(context: &WorkspaceContext, listing: Listing) -> io::Result<Self> {
        let root = context.folder();
        let files = context.files()?;
        let mut watch = Self {
            is_reliable: records_reads(&files, &root.join(".git/belay-probe")).unwrap_or(false),
            root,
            watched: Vec::new(),
        };
        if !watch.is_reliable {
            return Ok(watch);
        }
        // Behind a symlink that an agent made, a path is not the folder's.
        let mut folders = listing.folders;
        folders.extend([".git", ".git/objects/info"].map(PathBuf::from));
        folders.retain(|folder| files.is_real_folder(&watch.root.join(folder)));
        let mut paths: Vec<_> = listing.files.into_iter().collect();
        paths.extend(GIT_FILES.map(PathBuf::from));
        paths.retain(|path| path.parent().is_some_and(|parent| folders.contains(parent)));
        paths.extend(folders.into_iter().filter(|path| !path.starts_with(".git")));
        for path in paths {
            match mark_unread(&watch.root.join(&path)) {
                Ok(metadata) => watch.watched.push((path, metadata)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => watch.is_reliable = false,
            }
        }
        Ok(watch)
    }

    /// A file that was changed, removed or linked to counts as read.
    pub fn finish(self) -> Reads {
        let mut reads = Reads {
            everything: !self.is_reliable,
            ..Reads::default()
        };
        let change_time = |metadata: &Metadata| (metadata.ctime(), metadata.ctime_nsec());
        for (path, before) in self.watched {
            if before.is_dir() {
                reads.existing_folders.insert(path.display().to_string());
            }
            let is_unread = self.root.join(&path).symlink_metadata().is_ok_and(|after| {
                after.atime() == UNREAD
                    && (before.is_dir() || change_time(&after) == change_time(&before))
            });
            if is_unread {
                continue;
            }
            if path.starts_with(".git") {
                reads.everything = true;
            } else if before.is_dir() {
                reads.folders.insert(path.display().to_string());
            } else {
                reads.files.insert(path.display().to_string());
            }
        }
        reads
    }
}

fn mark_unread(path: &Path) -> io::Result<Metadata> {
    let (accessed, modified) = (TimeSpec::new(UNREAD, 0), TimeSpec::UTIME_OMIT);
    let flags = UtimensatFlags::NoFollowSymlink;
    utimensat(AT_FDCWD, path, &accessed, &modified, flags)?;
    path.symlink_metadata()
}

/// It is false on a disk that is mounted with `noatime` or `nodiratime`.
fn records_reads(files: &UntrustedFolder, probe: &Path) -> io::Result<bool> {
    let file = probe.join("file");
    files.replace(&file, "probe")?;
    mark_unread(&file)?;
    mark_unread(probe)?;
    fs::read(&file)?;
    probe.read_dir()?.for_each(drop);
    let is_recorded = file.metadata()?.atime() != UNREAD && probe.metadata()?.atime() != UNREAD;
    files.remove(probe)?;
    Ok(is_recorded)
}
