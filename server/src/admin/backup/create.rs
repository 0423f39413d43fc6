//! Creates a backup, whether or not the server is running. The backup file appears atomically.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufReader, BufWriter, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use belay_protocol::disk::DiskSpace;
use belay_protocol::time::Time;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::files::{
    BUFFER_BYTES, create_private_file, create_private_folder, run_blocking, sync_folder,
};
use super::format::{
    CHECKSUMS_FILE, DATABASE_FILE, FORMAT_VERSION, HEADER_FILE, Header, KEY_FILES, Summary,
    blob_path, secret_key_hash,
};
use super::progress::{HashingReader, Progress, Stage};
use crate::admin::data_folder;
use crate::blob_store::bucket::Bucket;
use crate::blob_store::sha256_of;
use crate::db::database_file::{BlobEntry, DatabaseFile};
use crate::{Config, store};

struct BackupJob {
    config: Config,
    file: PathBuf,
    with_keys: bool,
    with_blobs: bool,
    progress: Progress,
}

/// Backs up the server of `config.data_dir` into `file`, which it replaces.
pub async fn create(
    config: &Config,
    file: &Path,
    with_keys: bool,
    progress: Progress,
) -> anyhow::Result<Summary> {
    BackupJob {
        config: config.clone(),
        file: std::path::absolute(file)?,
        with_keys,
        with_blobs: true,
        progress,
    }
    .run()
    .await
}

/// Backs up a database that is about to be migrated. The backup omits blobs and keys, because a
/// migration does not change them.
pub async fn before_migration(config: &Config) -> anyhow::Result<()> {
    let schema =
        DatabaseFile::open_read_only(&data_folder::database(&config.data_dir))?.schema_version()?;
    if schema == 0 || schema >= store::SCHEMA {
        return Ok(());
    }
    let file = config
        .data_dir
        .join(&config.backups.folder)
        .join(format!("before-upgrade-from-schema-{schema}.tar"));
    let progress = Progress::silent(CancellationToken::new());
    let job = BackupJob {
        config: config.clone(),
        file,
        with_keys: false,
        with_blobs: false,
        progress,
    };
    let saved = job
        .run()
        .await
        .context("the database was not migrated, because it could not be backed up first")?;
    tracing::warn!(
        "migrating the database; a backup from before the migration is in {}",
        saved.file.display()
    );
    Ok(())
}

impl BackupJob {
    async fn run(self) -> anyhow::Result<Summary> {
        let file = self.file.clone();
        run_blocking(move || self.write())
            .await
            .with_context(|| format!("cannot back up to {}", file.display()))
    }

    fn write(&self) -> anyhow::Result<Summary> {
        let data_dir = &self.config.data_dir;
        let database = data_folder::database(data_dir);
        ensure!(
            database.exists(),
            "{} has no Belay database",
            data_dir.display()
        );
        let (folder, name) = self
            .file
            .parent()
            .zip(self.file.file_name())
            .context("the path does not name a file")?;

        let source = DatabaseFile::open_snapshot(&database)?;
        let schema = source.schema_version()?;
        let taken_at = Time::now();
        ensure!(
            schema > 0,
            "the server of {} has never finished starting",
            data_dir.display()
        );
        let database_bytes = source.size_bytes()?;
        let blobs = if self.with_blobs {
            source.blobs()?
        } else {
            Vec::new()
        };
        let total_bytes = database_bytes + blobs.iter().map(|blob| blob.size).sum::<u64>();

        create_private_folder(folder)?;
        // The copy of the database and the archive exist at the same time.
        self.require_free_space(folder, database_bytes + total_bytes)?;
        let temp_dir = tempfile::Builder::new()
            .prefix(&format!(".{}.", name.display()))
            .tempdir_in(folder)?;
        let database_copy = temp_dir.path().join(DATABASE_FILE);
        let mut stage = self.progress.stage("Copying the database", database_bytes);
        create_private_file(&database_copy)?;
        source.copy_to(&database_copy, |bytes| stage.advance(bytes))?;

        let header = Header {
            format: FORMAT_VERSION,
            version: belay_protocol::VERSION.to_owned(),
            schema,
            taken_at,
            with_keys: self.with_keys,
            secret_key: secret_key_hash(data_dir),
        };
        let temp_file = temp_dir.path().join("backup");
        let mut archive = Archive {
            tar: tar::Builder::new(BufWriter::with_capacity(
                BUFFER_BYTES,
                create_private_file(&temp_file)?,
            )),
            checksums: String::new(),
            stage: self.progress.stage("Writing the backup", total_bytes),
            taken_at,
        };
        archive.add_text(HEADER_FILE, &serde_json::to_string_pretty(&header)?)?;
        archive.add_file(DATABASE_FILE, File::open(&database_copy)?)?;
        if self.with_keys {
            self.add_keys(&mut archive)?;
        }
        let counts = self.add_blobs(&mut archive, &blobs, temp_dir.path())?;
        let bytes = archive.finish()?;

        std::fs::rename(&temp_file, &self.file)?;
        sync_folder(folder)?;
        Ok(Summary {
            file: self.file.clone(),
            bytes,
            header,
            blobs: counts.included,
            missing_blobs: counts.missing,
        })
    }

    fn require_free_space(&self, folder: &Path, needed: u64) -> anyhow::Result<()> {
        let space = DiskSpace::measure(folder)?;
        ensure!(
            space.has_room_for(needed, self.config.min_free_mib),
            "the backup needs {} MiB, and that disk has {} MiB free, of which {} are kept in reserve",
            needed.div_ceil(1 << 20),
            space.free >> 20,
            space.reserve(self.config.min_free_mib) >> 20
        );
        Ok(())
    }

    fn add_keys(&self, archive: &mut Archive) -> anyhow::Result<()> {
        for name in KEY_FILES {
            let path = self.config.data_dir.join(name);
            if path.exists() {
                let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
                archive.add_file(name, file)?;
            }
        }
        Ok(())
    }

    fn add_blobs(
        &self,
        archive: &mut Archive,
        blobs: &[BlobEntry],
        temp_dir: &Path,
    ) -> anyhow::Result<BlobCounts> {
        let bucket = if self.with_blobs {
            Bucket::open(&self.config.blobs)?
        } else {
            None
        };
        let mut counts = BlobCounts::default();
        for blob in blobs {
            if let Some(file) = self.open_blob(&blob.sha256, bucket.as_ref(), temp_dir)? {
                archive.add_file(&blob_path(&blob.sha256), file)?;
                counts.included += 1;
            } else if blob.in_use {
                counts.missing += 1;
            }
        }
        Ok(counts)
    }

    /// Opens a blob from the data folder, or else from the bucket. A corrupt blob counts as
    /// missing, so that it does not make the whole backup fail its check.
    fn open_blob(
        &self,
        sha256: &str,
        bucket: Option<&Bucket>,
        temp_dir: &Path,
    ) -> anyhow::Result<Option<File>> {
        match File::open(self.config.data_dir.join(blob_path(sha256))) {
            Ok(mut file) if sha256_of(&file)? == sha256 => {
                file.rewind()?;
                return Ok(Some(file));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => {
                bail!("cannot read the blob {sha256}: {error}")
            }
            _ => {}
        }
        let Some(bucket) = bucket else {
            return Ok(None);
        };
        let download = temp_dir.join("blob");
        let found = Handle::current().block_on(bucket.get(sha256, &download))?;
        if found {
            Ok(Some(File::open(download)?))
        } else {
            Ok(None)
        }
    }
}

#[derive(Default)]
struct BlobCounts {
    included: u64,
    missing: u64,
}

struct Archive<'a> {
    tar: tar::Builder<BufWriter<File>>,
    /// One line for each entry, in the format that `sha256sum --check` reads.
    checksums: String,
    stage: Stage<'a>,
    taken_at: Time,
}

impl Archive<'_> {
    fn add_text(&mut self, name: &str, text: &str) -> anyhow::Result<()> {
        self.add(name, text.len() as u64, text.as_bytes())
    }

    fn add_file(&mut self, name: &str, file: File) -> anyhow::Result<()> {
        let size = file.metadata()?.len();
        self.add(
            name,
            size,
            BufReader::with_capacity(BUFFER_BYTES, file.take(size)),
        )
    }

    /// Writes the checksums, syncs the file, and returns its size.
    fn finish(mut self) -> anyhow::Result<u64> {
        let checksums = self.checksums.clone();
        self.add_text(CHECKSUMS_FILE, &checksums)?;
        let file = self
            .tar
            .into_inner()?
            .into_inner()
            .map_err(|error| error.into_error())?;
        file.sync_all()?;
        Ok(file.metadata()?.len())
    }

    fn add(&mut self, name: &str, size: u64, bytes: impl Read) -> anyhow::Result<()> {
        let mut entry = tar::Header::new_gnu();
        entry.set_size(size);
        entry.set_mode(0o600);
        entry.set_uid(0);
        entry.set_gid(0);
        entry.set_mtime(self.taken_at.millis().cast_unsigned() / 1000);
        let mut bytes = HashingReader::new(bytes, &mut self.stage);
        self.tar.append_data(&mut entry, name, &mut bytes)?;
        Ok(writeln!(self.checksums, "{}  {name}", bytes.sha256())?)
    }
}
