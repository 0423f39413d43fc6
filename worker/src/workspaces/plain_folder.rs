//! Notices and undoes changes in a folder that has no repository, as git does in a checkout.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use sha2::{Digest, Sha256};

use super::context::{WorkspaceContext, list_files, remove_path};
use crate::data_dir::{DataDir, Durability, create_private_folder, write_private};
use crate::environment::Environment;

/// The extension of the state file that holds a baseline's fingerprint and name, on a line each.
pub const BASELINE_FILE: &str = "baseline";

/// Undoes a read-only run that was killed, and records the launch's baseline if that is a new one.
pub fn prepare_plain_folder(
    data_dir: DataDir,
    folder: &str,
    baseline: Option<String>,
) -> io::Result<()> {
    let context = WorkspaceContext::new(data_dir, folder, Environment::new());
    restore(&context)?;
    let Some(name) = baseline else { return Ok(()) };
    let file = context.state_file(BASELINE_FILE);
    if fs::read_to_string(&file).is_ok_and(|saved| saved.lines().nth(1) == Some(&name)) {
        return Ok(());
    }
    create_private_folder(file.parent().expect("a state file is in a folder"))?;
    let content = format!("{}\n{name}\n", fingerprint(&context));
    write_private(&file, content.as_bytes(), Durability::Crash)
}

pub fn differs_from_baseline(context: &WorkspaceContext) -> io::Result<bool> {
    let saved = fs::read_to_string(context.state_file(BASELINE_FILE))?;
    Ok(saved.lines().next() != Some(&fingerprint(context)))
}

/// A hash of the files' names, sizes, modes and times. It opens none of them.
fn fingerprint(context: &WorkspaceContext) -> String {
    let mut paths = list_files(&context.folder()).unwrap_or_default();
    paths.sort();
    let mut hash = Sha256::new();
    for path in paths {
        hash.update(path.as_os_str().as_bytes());
        if let Ok(file) = path.symlink_metadata() {
            let state = (file.len(), file.mode(), file.mtime(), file.mtime_nsec());
            hash.update(format!("\0{state:?}"));
        }
    }
    hex::encode(hash.finalize())
}

/// Beside the folder, so that a rename can put it in the folder's place.
fn backup_path(context: &WorkspaceContext) -> PathBuf {
    context.folder().with_extension("backup")
}

pub fn back_up(context: &WorkspaceContext) -> io::Result<()> {
    let partial = context.folder().with_extension("partial");
    remove_path(&partial)?;
    if context.has_files() {
        let mut copy = Command::new("cp");
        let output = copy
            .arg("-RPp")
            .arg(context.folder())
            .arg(&partial)
            .output()?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
    } else {
        create_private_folder(&partial)?;
    }
    fs::rename(partial, backup_path(context))
}

/// Replaces the folder with its backup, if it has one.
pub fn restore(context: &WorkspaceContext) -> io::Result<()> {
    let backup = backup_path(context);
    match backup.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    remove_path(&context.folder())?;
    fs::rename(backup, context.folder())
}
