//! Checks a data folder for a lost or damaged database and for damaged blobs, and says how to
//! restore them. It changes nothing, and works whether or not the server is running.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::data_folder;
use crate::Config;
use crate::blob_store::{Blobs, sha256_of};
use crate::db::database_file::{Check, DatabaseFile};
use crate::services::backup_files;
use crate::store::SCHEMA;

/// Whether a server has used the folder, even if its database is gone.
pub fn has_server(folder: &Path) -> bool {
    data_folder::initialized_marker(folder).exists() || folder.join("owner.token").exists()
}

/// Fails if the folder's database is lost or cannot be used. Without this, a server would take a
/// lost database for its first start, and tell each worker that it is unknown, which stops all runs.
pub(crate) fn require_usable_database(config: &Config) -> anyhow::Result<()> {
    let Some(problem) = find_problem(&config.data_dir, Check::Workers)? else {
        return Ok(());
    };
    bail!(
        "{problem}, so the server does not start. {} To start a new server instead, use an empty \
         data folder",
        how_to_restore_database(config)
    )
}

/// Checks the whole database, and describes what is wrong with it.
pub fn check_database(folder: &Path) -> anyhow::Result<Option<String>> {
    find_problem(folder, Check::Everything)
}

pub(crate) fn find_problem(folder: &Path, check: Check) -> anyhow::Result<Option<String>> {
    let path = data_folder::database(folder);
    let describe = |problem: &str| format!("the database {} {problem}", path.display());
    let lost = |problem: &str| {
        describe(&format!(
            "{problem}, although a server has used this folder"
        ))
    };
    // SQLite would delete the write-ahead log of an empty file, so that file must not be opened.
    if !data_folder::has_database(folder) {
        let problem = if path.exists() {
            "is empty"
        } else {
            "is missing"
        };
        return Ok(has_server(folder).then(|| lost(problem)));
    }
    let database = DatabaseFile::open_read_only(&path)?;
    if let Some(damage) = database.find_damage(check)? {
        return Ok(Some(describe(&format!("is damaged ({damage})"))));
    }
    if !has_server(folder) {
        return Ok(None);
    }
    match database.has_organization() {
        Ok(true) => return Ok(None),
        Ok(false) => {}
        Err(error) => {
            let damage = database.find_damage(Check::Pages)?.ok_or(error)?;
            return Ok(Some(describe(&format!("is damaged ({damage})"))));
        }
    }
    // A first start saves the owner's token just before it commits, and may have been killed there.
    let is_first_start_unfinished =
        !data_folder::initialized_marker(folder).exists() && database.schema_version()? == SCHEMA;
    Ok((!is_first_start_unfinished).then(|| lost("holds no data")))
}

pub fn how_to_restore_database(config: &Config) -> String {
    format!(
        "With the server stopped, run `belay restore --force {} --data-dir {}`. Leave the workers \
         running.",
        newest_backup(config),
        shell_word(&config.data_dir)
    )
}

pub fn how_to_restore_blobs(config: &Config) -> String {
    format!(
        "Upload the same files again, or run `tar -xf {} -C {} blobs`. To accept a loss and close \
         its inbox item, delete its file in blobs/damaged.",
        newest_backup(config),
        shell_word(&config.data_dir)
    )
}

fn newest_backup(config: &Config) -> String {
    match backup_files::list(config).pop() {
        Some(backup) => shell_word(&backup.path),
        None => "BACKUP.tar".to_owned(),
    }
}

fn shell_word(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy())
        .expect("a path contains no NUL")
        .into_owned()
}

pub struct BlobReport {
    /// The hashes of the blobs that are damaged or missing.
    pub damaged: BTreeSet<String>,
    pub verified: usize,
    /// The blobs in the data folder for which there was no time.
    pub skipped: usize,
}

/// Lists the blobs that the server has found damaged, and verifies the data folder's other blobs
/// for up to `time_limit`.
pub fn check_blobs(config: &Config, time_limit: Duration) -> anyhow::Result<BlobReport> {
    let started = Instant::now();
    let blobs = Blobs::attach(&data_folder::blobs(&config.data_dir), None);
    let mut report = BlobReport {
        damaged: BTreeSet::new(),
        verified: 0,
        skipped: 0,
    };
    for sha256 in blobs.list_damaged()? {
        if !blobs.path(&sha256).exists() {
            report.damaged.insert(sha256);
        }
    }
    if !data_folder::has_database(&config.data_dir) {
        return Ok(report);
    }
    let database = DatabaseFile::open_read_only(&data_folder::database(&config.data_dir))?;
    if database.schema_version()? == 0 {
        return Ok(report);
    }
    for blob in database.blobs()? {
        let path = blobs.path(&blob.sha256);
        let is_only_in_bucket = config.blobs.url.is_some() && !path.exists();
        if !blob.in_use || is_only_in_bucket {
            continue;
        }
        if !path.exists() {
            report.damaged.insert(blob.sha256);
        } else if started.elapsed() > time_limit {
            report.skipped += 1;
        } else if sha256_of(File::open(path)?)? == blob.sha256 {
            report.verified += 1;
        } else {
            report.damaged.insert(blob.sha256);
        }
    }
    Ok(report)
}
