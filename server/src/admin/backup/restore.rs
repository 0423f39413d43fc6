//! Restores a backup. The backup is first unpacked into a staging folder and checked, and the
//! existing data changes only if every check passes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use belay_protocol::time::Time;

use super::files::{create_private_folder, run_blocking, sync_folder};
use super::format::{DATABASE_FILE, Header, KEY_FILES, SECRET_KEY_FILE, Summary, secret_key_hash};
use super::progress::Progress;
use super::unpack::{unpack, write_private_file};
use crate::admin::data_folder::{self, DataFolder};

/// The files that belong to one database, and would corrupt another. The last is Litestream's.
const DATABASE_FILES: [&str; 4] = [
    DATABASE_FILE,
    "belay.db-wal",
    "belay.db-shm",
    ".belay.db-litestream",
];

pub struct Restore {
    pub file: PathBuf,
    pub data_dir: PathBuf,
    /// Allows moving an existing database aside.
    pub replace: bool,
    /// A folder with the keys that the backup lacks.
    pub keys: Option<PathBuf>,
}

/// Runs the checks of a restore without restoring. Only the database is unpacked, into a temporary
/// folder.
pub async fn check(file: PathBuf, progress: Progress) -> anyhow::Result<Summary> {
    run_blocking(move || {
        let folder = tempfile::tempdir()?;
        let checked = unpack(&file, folder.path(), None, &progress);
        checked.with_context(|| format!("{} cannot be restored", file.display()))
    })
    .await
}

impl Restore {
    /// Returns the backup's summary, and the folder that the replaced files were moved to, if any.
    pub async fn run(self, progress: Progress) -> anyhow::Result<(Summary, Option<PathBuf>)> {
        run_blocking(move || {
            let _lock = DataFolder::lock_only(&self.data_dir)?;
            let staging = self.data_dir.join("restore.partial");
            let _ = fs::remove_dir_all(&staging);
            let outcome = self.stage(&staging, &progress).and_then(|summary| {
                let message = "the restore failed partway, and the server will not start until a restore succeeds";
                Ok((summary, self.swap_in(&staging).context(message)?))
            });
            let _ = fs::remove_dir_all(&staging);
            outcome
        })
        .await
    }

    fn stage(&self, staging: &Path, progress: &Progress) -> anyhow::Result<Summary> {
        ensure!(
            self.replace || !data_folder::has_database(&self.data_dir),
            "{} already holds a server's database; pass --force to set it aside, or choose \
             another --data-dir",
            self.data_dir.display()
        );
        let staged = || {
            create_private_folder(staging)?;
            let summary = unpack(&self.file, staging, Some(&self.data_dir), progress)?;
            self.add_missing_keys(staging, &summary.header)?;
            anyhow::Ok(summary)
        };
        staged().with_context(|| {
            format!(
                "cannot restore {}, and nothing was changed",
                self.file.display()
            )
        })
    }

    /// Copies the keys that the backup lacks from `--keys`. For a key that is in neither place, the
    /// data folder's own file stays.
    fn add_missing_keys(&self, staging: &Path, header: &Header) -> anyhow::Result<()> {
        if let Some(folder) = &self.keys {
            for key in KEY_FILES
                .into_iter()
                .filter(|key| !staging.join(key).exists() && folder.join(key).exists())
            {
                write_private_file(&staging.join(key), File::open(folder.join(key))?)?;
            }
        }
        match secret_key_hash(staging).or_else(|| secret_key_hash(&self.data_dir)) {
            None => bail!(
                "the backup was taken without its keys; pass --keys and a folder that holds {}, or, \
                 if they are lost, {}",
                KEY_FILES.join(", "),
                data_folder::how_to_replace_key(&self.data_dir)
            ),
            // A different key in the data folder may be a deliberate replacement, so the CLI only
            // warns about it.
            Some(key)
                if staging.join(SECRET_KEY_FILE).exists()
                    && header
                        .secret_key
                        .as_ref()
                        .is_some_and(|expected| *expected != key) =>
            {
                bail!(
                    "that {SECRET_KEY_FILE} belongs to another server, and cannot decrypt this backup's secrets"
                )
            }
            Some(_) => Ok(()),
        }
    }

    fn swap_in(&self, staging: &Path) -> anyhow::Result<Option<PathBuf>> {
        let folder = &self.data_dir;
        move_blobs(staging, folder)?;

        let marker = data_folder::restore_marker(folder);
        File::create(&marker)?;
        sync_folder(folder)?;
        let incoming: Vec<_> = KEY_FILES
            .into_iter()
            .filter(|key| staging.join(key).exists())
            .collect();
        let mut outgoing = [&DATABASE_FILES[..], &incoming[..]].concat();
        outgoing.retain(|name| folder.join(name).exists());
        let replaced_folder = folder.join(
            Time::now()
                .timestamp()
                .strftime("replaced-%Y%m%dT%H%M%S%.3fZ")
                .to_string(),
        );
        for name in &outgoing {
            create_private_folder(&replaced_folder)?;
            fs::rename(folder.join(name), replaced_folder.join(name))?;
            sync_folder(&replaced_folder)?;
        }
        for name in incoming.into_iter().chain([DATABASE_FILE]) {
            fs::rename(staging.join(name), folder.join(name))?;
        }
        sync_folder(folder)?;
        fs::remove_file(marker)?;
        if outgoing.is_empty() {
            Ok(None)
        } else {
            Ok(Some(replaced_folder))
        }
    }
}

/// Moves the staged blobs into the data folder. Blobs are named by their hash, so existing ones
/// can stay.
fn move_blobs(staging: &Path, folder: &Path) -> io::Result<()> {
    for shard in fs::read_dir(staging.join("blobs")).into_iter().flatten() {
        let shard = shard?;
        let destination = folder.join("blobs").join(shard.file_name());
        create_private_folder(&destination)?;
        for blob in fs::read_dir(shard.path())? {
            let blob = blob?;
            fs::rename(blob.path(), destination.join(blob.file_name()))?;
        }
        sync_folder(&destination)?;
        sync_folder(&folder.join("blobs"))?;
    }
    Ok(())
}
