//! Tells the agent's uncommitted changes from *generated files*: those that only the set-up, a
//! check or the checkout itself has made.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::WorkingCopy;
use super::record::{load_state, save_state};
use crate::untrusted_folder::UntrustedFolder;
use crate::workspaces::git::Git;
use crate::workspaces::outcome::Result;

/// A path whose file differs from the index.
pub struct ChangedFile {
    /// Relative to the folder. It ends in a slash for a repository that git does not track.
    pub path: OsString,
    pub is_deleted: bool,
    /// The submodule that it is in, if any.
    pub submodule: Option<String>,
    fingerprint: String,
}

impl ChangedFile {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }
}

/// Fingerprints by path.
pub(super) type Snapshot = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct GeneratedFiles {
    files: Snapshot,
    /// The untracked files and folders that hold them. `git add -A` is told to skip these.
    excluded: BTreeSet<String>,
    /// Files that the worker's configuration copied in. They are never committed.
    copied: BTreeSet<String>,
    /// The agent's changes when the set-up started, until the set-up has ended.
    before_setup: Option<Snapshot>,
}

/// A tracked file is compared by content, because git rewrites it on a stash or a checkout. There
/// may be a whole `node_modules` of untracked ones, so those are compared by size and time.
fn fingerprint(folder: &UntrustedFolder, path: &Path, is_tracked: bool) -> String {
    let Ok(metadata) = path.symlink_metadata() else {
        return "missing".to_owned();
    };
    if is_tracked
        && metadata.is_file()
        && let Ok(content) = folder.read(path)
    {
        return format!(
            "{:o} {}",
            metadata.mode(),
            hex::encode(Sha256::digest(content))
        );
    }
    let (seconds, nanoseconds) = (metadata.mtime(), metadata.mtime_nsec());
    format!("{} {seconds}.{nanoseconds}", metadata.len())
}

/// The two status letters and the path of each entry. Git is kept out of nested repositories,
/// whose configuration is not trusted.
fn read_status(git: &Git, untracked: &str) -> Result<Vec<([u8; 2], OsString)>> {
    let arguments = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignore-submodules=dirty",
        untracked,
    ];
    let mut entries = Vec::new();
    for field in git.fields(&arguments, None)? {
        if let [index, file, _, path @ ..] = field.as_bytes() {
            entries.push(([*index, *file], OsStr::from_bytes(path).to_owned()));
        }
    }
    Ok(entries)
}

pub(super) fn snapshot(files: &[ChangedFile]) -> Snapshot {
    let entries = files.iter();
    entries
        .map(|file| (file.name(), file.fingerprint.clone()))
        .collect()
}

impl WorkingCopy<'_> {
    fn load_generated(&self) -> Result<GeneratedFiles> {
        Ok(load_state(&self.context.state_file("generated"))?.unwrap_or_default())
    }

    fn save_generated(&self, generated: &GeneratedFiles) -> Result<()> {
        save_state(&self.context.state_file("generated"), generated)?;
        self.write_excludes(generated.copied.iter().chain(&generated.excluded))
    }

    pub(super) fn exclude_generated_files(&self) -> Result<()> {
        self.save_generated(&self.load_generated()?)
    }

    pub(super) fn forget_generated_files(&self) -> Result<()> {
        self.save_generated(&GeneratedFiles::default())
    }

    pub(super) fn mark_as_copied(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let mut generated = self.load_generated()?;
        generated.copied.extend(paths);
        self.save_generated(&generated)
    }

    /// Every changed file, generated or not. In a submodule, staged changes count too.
    fn list_changed_files(&self, generated: &GeneratedFiles) -> Result<Vec<ChangedFile>> {
        self.write_excludes(&generated.copied)?;
        let mut repositories = vec![(None, self.git.clone())];
        for (path, git) in self.open_submodules()? {
            repositories.push((Some(path), git));
        }
        let folder = self.context.files()?;
        let mut files = Vec::new();
        for (submodule, git) in repositories {
            for ([_, state], path) in read_status(&git, "--untracked-files=all")? {
                if state == b' ' && submodule.is_none() {
                    continue;
                }
                let path = Path::new(submodule.as_deref().unwrap_or_default()).join(path);
                let is_tracked = state != b'?';
                files.push(ChangedFile {
                    fingerprint: fingerprint(
                        &folder,
                        &self.context.folder().join(&path),
                        is_tracked,
                    ),
                    path: path.into(),
                    is_deleted: state == b'D',
                    submodule: submodule.clone(),
                });
            }
        }
        self.write_excludes(generated.copied.iter().chain(&generated.excluded))?;
        Ok(files)
    }

    /// The paths of the generated files, tracked or not.
    pub(super) fn list_generated_files(&self) -> Result<Vec<String>> {
        Ok(self.load_generated()?.files.into_keys().collect())
    }

    /// The changes that are neither staged nor generated.
    pub fn list_unstaged_work(&self) -> Result<Vec<ChangedFile>> {
        let generated = self.load_generated()?;
        let mut files = self.list_changed_files(&generated)?;
        files.retain(|file| generated.files.get(&file.name()) != Some(&file.fingerprint));
        Ok(files)
    }

    pub fn has_staged_changes(&self) -> Result<bool> {
        let arguments = [
            "diff",
            "--cached",
            "--quiet",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=dirty",
        ];
        Ok(self.git.ask(&arguments, None)?.is_none())
    }

    /// Call it when none of the folder's changes are the agent's.
    pub(super) fn mark_changes_as_generated(&mut self) -> Result<()> {
        let mut generated = self.load_generated()?;
        let earlier = std::mem::take(&mut generated.files);
        generated.files = snapshot(&self.list_changed_files(&generated)?);
        generated.before_setup = None;
        if earlier
            .keys()
            .any(|path| !generated.files.contains_key(path))
        {
            self.record.setup_inputs = None;
        }
        self.save_generated(&generated)
    }

    /// Call it before the set-up runs. If an earlier set-up was killed, its start still counts.
    pub(super) fn record_changes_before_setup(&self) -> Result<()> {
        let mut generated = self.load_generated()?;
        if generated.before_setup.is_none() {
            generated.before_setup = Some(snapshot(&self.list_unstaged_work()?));
        }
        self.save_generated(&generated)
    }

    /// Marks every change as generated, except those that the agent had made before the set-up.
    pub(super) fn record_changes_after_setup(&self) -> Result<()> {
        let mut generated = self.load_generated()?;
        let work = generated.before_setup.take().unwrap_or_default();
        generated.files = snapshot(&self.list_changed_files(&generated)?);
        generated.files.retain(|path, _| !work.contains_key(path));

        self.write_excludes(&generated.copied)?;
        generated.excluded.clear();
        for (state, path) in read_status(&self.git, "--untracked-files=normal")? {
            let path = path.display().to_string();
            let is_in_folder = |file: &String| path.ends_with('/') && file.starts_with(&path);
            let holds =
                |files: &Snapshot| files.contains_key(&path) || files.keys().any(is_in_folder);
            if state == *b"??" && holds(&generated.files) && !holds(&work) {
                generated.excluded.insert(path);
            }
        }
        self.save_generated(&generated)
    }
}
