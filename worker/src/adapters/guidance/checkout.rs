//! Reads a checkout in search of guidance, and records what is left out.
//!
//! This runs outside the sandbox, on files that an agent can write. So it reads only regular files
//! inside the checkout, and every search is bounded. Paths are relative to the checkout's root.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belay_protocol::limits::truncate;
use serde_json::Value;

use super::instructions::FILE_NAMES;
use crate::untrusted_folder::UntrustedFolder;

/// The folders in which the CLIs keep a repository's settings and skills.
pub(super) const SETTINGS_FOLDERS: [&str; 6] = [
    ".claude",
    ".agents",
    ".codex",
    ".opencode",
    ".gemini",
    ".qwen",
];

pub(super) const MAX_FILE_BYTES: u64 = 256 * 1024;
const MAX_TOTAL_BYTES: u64 = 16 * 1024 * 1024;
const MAX_FOLDERS: usize = 1000;
/// For all listings together, because symlinks can make a small tree look endless.
const MAX_LISTED_ENTRIES: usize = 10_000;
const MAX_REPORTED_OMISSIONS: usize = 30;
const MAX_OMISSION_BYTES: usize = 300;

pub struct Checkout {
    /// Absolute, and without symlinks.
    pub root: PathBuf,
    /// The folder in which the CLI starts.
    pub directory: PathBuf,
    pub trusted: bool,
    files: UntrustedFolder,
    ancestors: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    bytes_left: Cell<u64>,
    entries_left: Cell<usize>,
    left_out: RefCell<BTreeSet<String>>,
}

/// Git pathspecs that cover the files that show which folders have guidance. They match more than
/// those, because git tries each pattern on each file, and every run waits for that.
pub const SEARCH_PATTERNS: [&str; 3] = ["*.md", ".*", "*/.*"];

/// The folder that the guidance at `path` is for.
fn guided_folder(path: &Path) -> PathBuf {
    let is_marker = |name: &str| SETTINGS_FOLDERS.contains(&name) || FILE_NAMES.contains(&name);
    if !path.iter().any(|name| name.to_str().is_some_and(is_marker)) {
        return PathBuf::new();
    }
    path.iter()
        .take_while(|name| !name.to_str().is_some_and(is_marker))
        .collect()
}

impl Checkout {
    pub fn open(
        root: &Path,
        directory: &str,
        trusted: bool,
        tracked: &[PathBuf],
    ) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let directory: PathBuf = Path::new(directory).components().collect();
        let mut ancestors: Vec<_> = directory.ancestors().map(PathBuf::from).collect();
        ancestors.reverse();

        let others: BTreeSet<_> = tracked.iter().map(|path| guided_folder(path)).collect();
        let mut others = Vec::from_iter(others);
        others.retain(|folder| !ancestors.contains(folder));
        others.sort_by_key(|folder| (!folder.starts_with(&directory), folder.iter().count()));
        let first_skipped = others.get(MAX_FOLDERS).cloned();
        others.truncate(MAX_FOLDERS);

        let checkout = Self {
            files: UntrustedFolder::open(&root)?,
            folders: [ancestors.clone(), others].concat(),
            root,
            directory,
            trusted,
            ancestors,
            bytes_left: Cell::new(MAX_TOTAL_BYTES),
            entries_left: Cell::new(MAX_LISTED_ENTRIES),
            left_out: RefCell::default(),
        };
        if let Some(folder) = first_skipped {
            checkout.leave_out(folder, "this and further folders: there are too many");
        }
        Ok(checkout)
    }

    /// From the root down to the CLI's folder.
    pub fn ancestors(&self) -> &[PathBuf] {
        &self.ancestors
    }

    /// The ancestors, and then every other folder that has guidance, nearest first.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// The path without symlinks. `None` if nothing is there, or if it leads outside.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let real = self.root.join(&path).canonicalize().ok()?;
        let Ok(inside) = real.strip_prefix(&self.root) else {
            self.leave_out(path, "it leads outside the repository");
            return None;
        };
        Some(inside.to_owned())
    }

    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        self.resolve(path)
            .is_some_and(|real| self.root.join(real).is_dir())
    }

    /// The size of a regular file.
    pub fn size(&self, path: impl AsRef<Path>) -> Option<u64> {
        let metadata = self.root.join(self.resolve(&path)?).metadata().ok()?;
        if !metadata.is_file() {
            self.leave_out(path, "it is not a regular file");
            return None;
        }
        Some(metadata.len())
    }

    pub fn read_text(&self, path: impl AsRef<Path>) -> Option<String> {
        let path = path.as_ref();
        let limit = MAX_FILE_BYTES.min(self.bytes_left.get());
        if self.size(path)? > limit {
            self.leave_out(path, "it is too large");
            return None;
        }
        // The file may have been replaced since those checks, so opening it repeats them.
        let file = self.files.open_file(&self.root.join(self.resolve(path)?));
        let mut bytes = Vec::new();
        if let Err(error) = file.and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            self.leave_out(path, &error.to_string());
            return None;
        }
        self.bytes_left.update(|left| left - bytes.len() as u64);
        if bytes.contains(&0) {
            self.leave_out(path, "it is not text");
            return None;
        }
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_start_matches('\u{feff}').to_owned())
    }

    pub fn read_json(&self, path: impl AsRef<Path>) -> Option<Value> {
        let json = serde_json::from_str(&self.read_text(&path)?).ok();
        if json.is_none() {
            self.leave_out(path, "it is not valid JSON");
        }
        json
    }

    /// The paths of a folder's entries, in order. Empty for anything but a folder.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let folder = folder.as_ref();
        let real = self.resolve(folder);
        let Some(Ok(entries)) = real.map(|real| self.root.join(real).read_dir()) else {
            return Vec::new();
        };
        let mut paths = Vec::new();
        for entry in entries.flatten() {
            if self.entries_left.get() == 0 {
                self.leave_out(folder, "there are too many files");
                break;
            }
            self.entries_left.update(|left| left - 1);
            paths.push(folder.join(entry.file_name()));
        }
        paths.sort();
        paths
    }

    /// The Markdown files in a folder and its subfolders.
    pub fn find_markdown(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut visited = BTreeSet::new();
        let mut pending = vec![folder.as_ref().to_owned()];
        while let Some(path) = pending.pop() {
            if path.extension().is_some_and(|extension| extension == "md") {
                found.push(path);
            } else if self.resolve(&path).is_some_and(|real| visited.insert(real)) {
                pending.extend(self.list(&path).into_iter().rev());
            }
        }
        found
    }

    /// Records that the CLI does not get `path`, or a part of it. `detail` says which part, or why.
    pub fn leave_out(&self, path: impl AsRef<Path>, detail: &str) {
        let entry = format!("{} ({detail})", path.as_ref().display());
        let entry = truncate(&entry, MAX_OMISSION_BYTES).replace(char::is_control, " ");
        self.left_out.borrow_mut().insert(entry);
    }

    /// Records each of these that is in an ancestor, unless the repository is trusted.
    pub fn leave_out_untrusted(&self, names: &[&str]) {
        for folder in &self.ancestors {
            for path in names.iter().map(|name| folder.join(name)) {
                if !self.trusted && self.exists(&path) {
                    self.leave_out(path, "not trusted");
                }
            }
        }
    }

    /// Records the keys of `settings` other than `used`, unless the repository is trusted.
    pub fn leave_out_keys(&self, path: impl AsRef<Path>, settings: &Value, used: &[&str]) {
        let keys = settings.as_object().into_iter().flatten();
        let unused: Vec<_> = keys
            .map(|(key, _)| key.as_str())
            .filter(|key| *key != "$schema" && !used.contains(key))
            .collect();
        if !self.trusted && !unused.is_empty() {
            self.leave_out(path, &format!("not trusted: {}", unused.join(", ")));
        }
    }

    pub(super) fn describe_left_out(&self) -> Option<String> {
        let left_out = self.left_out.borrow();
        if left_out.is_empty() {
            return None;
        }
        let reported = left_out.iter().take(MAX_REPORTED_OMISSIONS).cloned();
        let mut entries = Vec::from_iter(reported);
        if left_out.len() > entries.len() {
            entries.push(format!("and {} more", left_out.len() - entries.len()));
        }
        let mut text = format!("Left out from the repository: {}.", entries.join("; "));
        if left_out.iter().any(|entry| entry.contains("(not trusted")) {
            text += " The project's `trust_repository` setting loads what is not trusted.";
        }
        Some(text)
    }
}
