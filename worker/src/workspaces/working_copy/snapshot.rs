//! Lets checks of different commits share a folder, and the result of its set-up.
//!
//! After the set-up, the worker lists what it has made, and keeps a copy. Before each check, it
//! removes all that is neither tracked nor listed, and puts back what was changed. The standard
//! library makes each copy a reflink where the disk has them. None is a hard link, through which a
//! check could change the copy.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use belay_protocol::disk::DiskSpace;
use belay_protocol::worker::Workspace;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::WorkingCopy;
use super::git_dir::ORIGIN_HEAD;
use super::listing::Listing;
use super::record::{load_state, save_state};
use super::setup::{STILL_CURRENT, report_repeat};
use super::setup_inputs::Reason;
use crate::data_dir::create_private_folder;
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::context::{WorkspaceContext, remove_path};
use crate::workspaces::git::Git;
use crate::workspaces::outcome::{Result, report_status};
use crate::workspaces::script;

const LIST_FILE: &str = "snapshot";
const COPIES_FOLDER: &str = "snapshot-files";

#[derive(Default, Serialize, Deserialize)]
struct SetupSnapshot {
    /// By their paths in the folder, and in the sandbox's HOME.
    folder: Entries,
    home: Entries,
    /// The tracked files that the set-up has changed.
    changed: BTreeSet<PathBuf>,
    refs: BTreeSet<String>,
}

type Entries = BTreeMap<PathBuf, Entry>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Entry {
    Folder {
        mode: u32,
    },
    /// No program can change a file and keep its change time.
    File {
        inode: u64,
        size: u64,
        changed_at: (i64, i64),
    },
    Symlink(PathBuf),
}

impl Entry {
    /// `None` for a socket or the like.
    fn read(path: &Path, metadata: &Metadata) -> io::Result<Option<Self>> {
        Ok(if metadata.is_dir() {
            Some(Self::Folder {
                mode: metadata.mode(),
            })
        } else if metadata.is_symlink() {
            Some(Self::Symlink(path.read_link()?))
        } else {
            metadata.is_file().then(|| Self::File {
                inode: metadata.ino(),
                size: metadata.len(),
                changed_at: (metadata.ctime(), metadata.ctime_nsec()),
            })
        })
    }
}

/// A folder in which the set-up writes. No process of that folder's runs while it is read or changed.
struct Tree<'a> {
    root: PathBuf,
    copies: PathBuf,
    tracked: &'a Listing,
}

impl<'a> Tree<'a> {
    /// The working copy, and HOME of its sandbox.
    fn both(context: &WorkspaceContext, tracked: &'a Listing, empty: &'a Listing) -> [Self; 2] {
        let copies = context.state_file(COPIES_FOLDER);
        let tree = |root, name, tracked| Self {
            root,
            copies: copies.join(name),
            tracked,
        };
        [
            tree(context.folder(), "folder", tracked),
            tree(context.private_home(), "home", empty),
        ]
    }

    /// Calls `visit` for each path that git does not track. It returns whether the path still exists.
    fn walk(&self, mut visit: impl FnMut(&Path, Metadata) -> io::Result<bool>) -> io::Result<()> {
        if !self.root.exists() {
            return Ok(());
        }
        let mut walk = WalkDir::new(&self.root).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            let found = found?;
            let path = found
                .path()
                .strip_prefix(&self.root)
                .unwrap_or(found.path());
            let is_folder = found.file_type().is_dir();
            let is_tracked = if is_folder {
                self.tracked.folders.contains(path) || self.tracked.files.contains(path)
            } else {
                self.tracked.files.contains(path)
            };
            let is_git_dir = self.tracked.git_dirs.iter().any(|git_dir| git_dir == path);
            let descends = !is_git_dir && (is_tracked || visit(path, found.metadata()?)?);
            if is_folder && !descends {
                walk.skip_current_dir();
            }
        }
        Ok(())
    }

    /// Copies files for as long as the disk has room.
    fn save(&self, min_free_mib: Option<u32>) -> io::Result<Entries> {
        let mut entries = Entries::new();
        let mut has_room = true;
        self.walk(|path, metadata| {
            let source = self.root.join(path);
            if metadata.is_file() && has_room {
                has_room =
                    DiskSpace::measure(&self.root)?.has_room_for(metadata.len(), min_free_mib);
                let copy = self.copies.join(path);
                if has_room {
                    create_private_folder(copy.parent().expect("a file is in a folder"))?;
                    copy_file(&source, &copy)?;
                }
            }
            entries.extend(Entry::read(&source, &metadata)?.map(|entry| (path.to_owned(), entry)));
            Ok(true)
        })?;
        if !has_room {
            remove_path(&self.copies)?;
        }
        Ok(entries)
    }

    /// Fails if a file that must be put back has no copy.
    fn restore(&self, entries: &mut Entries) -> io::Result<()> {
        let parents: HashSet<_> = entries
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        let mut intact = HashSet::new();
        self.walk(|path, metadata| {
            let absolute = self.root.join(path);
            let wanted = entries.get(path);
            if wanted.is_some() && wanted == Entry::read(&absolute, &metadata)?.as_ref() {
                intact.insert(path.to_owned());
                return Ok(true);
            }
            if wanted.is_none() && metadata.is_dir() && parents.contains(path) {
                return Ok(true);
            }
            remove_path(&absolute).map(|()| false)
        })?;

        let mut new_folders = Vec::new();
        for (path, entry) in entries
            .iter_mut()
            .filter(|(path, _)| !intact.contains(*path))
        {
            let target = self.root.join(path);
            create_private_folder(&self.root)?;
            UntrustedFolder::open(&self.root)?
                .create_folder(target.parent().expect("an entry is in a folder"))?;
            match entry {
                Entry::Folder { mode } => {
                    fs::create_dir_all(&target)?;
                    new_folders.push((target, *mode));
                }
                Entry::Symlink(destination) => symlink(destination, &target)?,
                Entry::File { .. } => {
                    copy_file(&self.copies.join(path), &target)?;
                    if let Some(copied) = Entry::read(&target, &target.symlink_metadata()?)? {
                        *entry = copied;
                    }
                }
            }
        }
        // A read-only folder gets its mode once it is filled.
        for (folder, mode) in new_folders.into_iter().rev() {
            fs::set_permissions(folder, Permissions::from_mode(mode))?;
        }
        Ok(())
    }
}

/// Build tools compare modification times, so the copy keeps its own.
fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    fs::copy(source, target)?;
    File::open(target)?.set_modified(source.metadata()?.modified()?)
}

fn list_refs(git: &Git) -> Result<BTreeSet<String>> {
    let names = git.lines(&["for-each-ref", "--format=%(refname)"])?;
    Ok(names.into_iter().collect())
}

impl WorkingCopy<'_> {
    /// Leaves only HEAD's files and a set-up that fits them, whatever earlier checks did here.
    pub fn set_up_from_snapshot(&mut self, workspace: &Workspace) -> Result<()> {
        script::end_background_processes(self.context)?;
        let mut tracked = self.list_content(false)?;
        if tracked.has_hidden_changes {
            let head = self.git.head()?;
            for git_dir in &tracked.git_dirs {
                let index = self.context.folder().join(git_dir).join("index");
                self.context.files()?.remove(&index)?;
            }
            self.discard_changes(&head)?;
            tracked = self.list_content(false)?;
        }
        let reason = match load_state::<SetupSnapshot>(&self.context.state_file(LIST_FILE))? {
            None if self.record.setup_starts_services => Some(Reason::Services),
            None => Some(Reason::Unfinished),
            Some(snapshot) => match self.find_reason_to_repeat(workspace, true)? {
                None => self.restore_snapshot(snapshot, tracked)?,
                reason => reason,
            },
        };
        let has_run_before = workspace.setup.is_some() && self.record.last_setup_command.is_some();
        let Some(reason) = reason else {
            if has_run_before {
                report_status(STILL_CURRENT);
            }
            return Ok(());
        };
        if has_run_before {
            report_repeat(&reason);
        }
        self.remove_setup_result()?;
        self.run_setup(workspace)?;
        // The files of a running service cannot be copied.
        if workspace.setup.is_none() || !self.record.setup_starts_services {
            self.save_snapshot()?;
        }
        Ok(())
    }

    /// Leaves only what the index has. No work may be unstaged.
    pub(super) fn remove_setup_result(&mut self) -> Result<()> {
        script::end_background_processes(self.context)?;
        self.forget_setup()?;
        self.save()?;
        remove_path(&self.context.private_home())?;
        self.git
            .run(&["checkout-index", "--all", "--force", "--index"])?;
        self.reset_submodules()?;
        self.delete_own_refs(&BTreeSet::new())?;
        let (tracked, empty) = (self.list_content(false)?, Listing::default());
        let [folder, _] = Tree::both(self.context, &tracked, &empty);
        folder.restore(&mut Entries::new())?;
        self.forget_generated_files()?;
        self.mark_changes_as_generated()
    }

    pub(super) fn remove_snapshot(&self) -> io::Result<()> {
        remove_path(&self.context.state_file(LIST_FILE))?;
        remove_path(&self.context.state_file(COPIES_FOLDER))
    }

    /// Without a snapshot, the next check only runs the set-up again. So a failure is no error.
    fn save_snapshot(&self) -> Result<()> {
        let mut tracked = self.list_content(false)?;
        let mut changed = BTreeSet::new();
        for path in self.list_generated_files()?.into_iter().map(PathBuf::from) {
            if tracked.files.remove(&path) {
                changed.insert(path);
            }
        }
        let empty = Listing::default();
        let min_free_mib = self.context.config.min_free_mib;
        let trees = Tree::both(self.context, &tracked, &empty);
        let [Ok(folder), Ok(home)] = trees.map(|tree| tree.save(min_free_mib)) else {
            return Ok(self.remove_snapshot()?);
        };
        let snapshot = SetupSnapshot {
            folder,
            home,
            changed,
            refs: list_refs(&self.git)?,
        };
        // JSON has no form for a name that is not UTF-8.
        if serde_json::to_writer(io::sink(), &snapshot).is_err() {
            return Ok(self.remove_snapshot()?);
        }
        save_state(&self.context.state_file(LIST_FILE), &snapshot)
    }

    /// Returns a reason if the snapshot cannot be used.
    fn restore_snapshot(
        &self,
        mut snapshot: SetupSnapshot,
        mut tracked: Listing,
    ) -> Result<Option<Reason>> {
        for path in &snapshot.changed {
            tracked.files.remove(path);
        }
        for (path, entry) in &snapshot.folder {
            let is_folder = matches!(entry, Entry::Folder { .. });
            if path.ancestors().any(|path| tracked.files.contains(path))
                || (!is_folder && tracked.folders.contains(path))
            {
                return Ok(Some(Reason::File(path.display().to_string())));
            }
        }
        let empty = Listing::default();
        let [folder, home] = Tree::both(self.context, &tracked, &empty);
        if folder.restore(&mut snapshot.folder).is_err()
            || home.restore(&mut snapshot.home).is_err()
        {
            return Ok(Some(Reason::ResultChanged));
        }
        save_state(&self.context.state_file(LIST_FILE), &snapshot)?;
        self.delete_own_refs(&snapshot.refs)?;
        Ok(None)
    }

    /// Deletes the branches, tags and stash that commands have made in the folder.
    fn delete_own_refs(&self, kept: &BTreeSet<String>) -> Result<()> {
        let mut kept = kept | &list_refs(&self.mirror.git)?;
        kept.insert(ORIGIN_HEAD.to_owned());
        kept.extend(
            self.record
                .branch
                .iter()
                .map(|name| format!("refs/heads/{name}")),
        );
        let mut deletions = String::new();
        for name in list_refs(&self.git)?.difference(&kept) {
            deletions += &format!("delete {name}\n");
        }
        if !deletions.is_empty() {
            self.git
                .run_with_input(&["update-ref", "--no-deref", "--stdin"], deletions)?;
        }
        Ok(())
    }
}
