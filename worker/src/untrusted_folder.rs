//! Reads and writes in a folder that confined code can change, from outside its sandbox.
//!
//! A symlink there could lead anywhere on the machine, and a FIFO would never answer. So no
//! operation here leaves the folder, even if the folder changes meanwhile. Paths are absolute.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use nix::libc;

pub struct UntrustedFolder {
    root: PathBuf,
    dir: Dir,
}

impl UntrustedFolder {
    /// `root` itself must be out of that code's reach, as the top of a mount is.
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self {
            root: root.to_owned(),
            dir: Dir::open_ambient_dir(root, cap_std::ambient_authority())?,
        })
    }

    fn relative<'p>(&self, path: &'p Path) -> io::Result<&'p Path> {
        match path.strip_prefix(&self.root) {
            Ok(rest) if rest.as_os_str().is_empty() => Ok(Path::new(".")),
            Ok(rest) => Ok(rest),
            Err(_) => Err(io::Error::other(format!(
                "{} is outside {}",
                path.display(),
                self.root.display()
            ))),
        }
    }

    /// Opens a regular file. Symlinks are followed as long as they stay inside.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        let file = self.dir.open_with(self.relative(path)?, &options)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other(format!(
                "{} is not a file",
                path.display()
            )));
        }
        Ok(file.into_std())
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Whether this is a folder, and neither it nor any of its parents is a symlink.
    pub fn is_real_folder(&self, path: &Path) -> bool {
        let is_folder = |path| {
            self.dir
                .symlink_metadata(path)
                .is_ok_and(|found| found.is_dir())
        };
        self.relative(path).is_ok_and(|path| {
            path.ancestors()
                .filter(|parent| *parent != "")
                .all(is_folder)
        })
    }

    /// Creates a folder and its parents, in place of any file or symlink on the way.
    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        let mut folder = PathBuf::new();
        for name in self.relative(path)? {
            folder.push(name);
            match self.dir.symlink_metadata(&folder) {
                Ok(found) if found.is_dir() => continue,
                Ok(_) => self.dir.remove_file(&folder)?,
                Err(_) => {}
            }
            self.dir.create_dir_all(&folder)?;
        }
        Ok(())
    }

    /// Creates an empty file in place of whatever is there.
    fn create_file(&self, path: &Path) -> io::Result<File> {
        self.create_folder(path.parent().unwrap_or(path))?;
        self.remove(path)?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        Ok(self
            .dir
            .open_with(self.relative(path)?, &options)?
            .into_std())
    }

    pub fn replace(&self, path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.create_file(path)?.write_all(content.as_ref())
    }

    /// The copy keeps its mode and its modification time. Git relies on the time of its index to
    /// notice an edit that was made in the second in which the index was written.
    pub fn copy_file_in(&self, mut source: File, target: &Path) -> io::Result<()> {
        let mut copy = self.create_file(target)?;
        io::copy(&mut source, &mut copy)?;
        let metadata = source.metadata()?;
        copy.set_permissions(metadata.permissions())?;
        copy.set_modified(metadata.modified()?)
    }

    /// Copies a trusted file or folder, if it exists. Its symlinks are followed.
    pub fn copy_in(&self, source: &Path, target: &Path) -> io::Result<()> {
        if source.is_dir() {
            self.create_folder(target)?;
            for entry in source.read_dir()? {
                let name = entry?.file_name();
                self.copy_in(&source.join(&name), &target.join(&name))?;
            }
        } else if source.is_file() {
            self.copy_file_in(File::open(source)?, target)?;
        }
        Ok(())
    }

    /// Copies the folders and regular files at or under `source`, which is in `from`.
    pub fn copy_from(&self, from: &Self, source: &Path, target: &Path) -> io::Result<()> {
        if from.is_real_folder(source) {
            self.create_folder(target)?;
            for path in from.list(source)? {
                let name = path.file_name().unwrap_or_default();
                self.copy_from(from, &path, &target.join(name))?;
            }
        } else if let Ok(file) = from.open_file(source) {
            self.copy_file_in(file, target)?;
        }
        Ok(())
    }

    pub fn link_if_absent(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.create_folder(path.parent().unwrap_or(path))?;
        match self.dir.symlink_contents(target, self.relative(path)?) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// The paths of a folder's entries.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let entries = self.dir.read_dir(self.relative(folder)?)?;
        entries
            .map(|entry| Ok(folder.join(entry?.file_name())))
            .collect()
    }

    /// Removes whatever is at `path`. If its parent is missing or leads outside, nothing is there.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let path = self.relative(path)?;
        match self.dir.symlink_metadata(path) {
            Ok(found) if found.is_dir() => self.dir.remove_dir_all(path),
            Ok(_) => self.dir.remove_file(path),
            Err(_) => Ok(()),
        }
    }
}
