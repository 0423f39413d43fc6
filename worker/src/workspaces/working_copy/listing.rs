//! Lists the files that belong to a working copy's content, in its submodules too.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::WorkingCopy;
use crate::workspaces::outcome::Result;

/// Its paths are relative to the folder.
#[derive(Default)]
pub struct Listing {
    pub files: HashSet<PathBuf>,
    /// The folders that hold them, the top one and those of submodules included.
    pub folders: HashSet<PathBuf>,
    /// The `.git` of the folder and of each submodule.
    pub git_dirs: Vec<PathBuf>,
    /// Whether the index tells git to overlook changes to a file.
    pub has_hidden_changes: bool,
}

impl WorkingCopy<'_> {
    /// The tracked files and, `with_untracked`, those that are neither ignored nor generated.
    pub(super) fn list_content(&self, with_untracked: bool) -> Result<Listing> {
        let mut arguments = vec!["ls-files", "-z", "-v", "--cached"];
        if with_untracked {
            arguments.extend(["--others", "--exclude-standard"]);
        }
        let mut repositories = vec![(String::new(), self.git.clone())];
        repositories.extend(self.open_submodules()?);
        let mut listing = Listing::default();
        for (prefix, git) in repositories {
            let prefix = Path::new(&prefix);
            listing.files.remove(prefix);
            listing.folders.insert(prefix.to_owned());
            listing.git_dirs.push(prefix.join(".git"));
            for field in git.fields(&arguments, None)? {
                let [tag, _, path @ ..] = field.as_bytes() else {
                    continue;
                };
                listing.has_hidden_changes |= *tag == b'S' || tag.is_ascii_lowercase();
                let path = prefix.join(std::ffi::OsStr::from_bytes(path));
                for folder in path.ancestors().skip(1) {
                    if !listing.folders.insert(folder.to_owned()) {
                        break;
                    }
                }
                listing.files.insert(path);
            }
        }
        Ok(listing)
    }
}
