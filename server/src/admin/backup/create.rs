//! Taking a backup, whether or not the server runs. The file appears whole or not at all.

use std::fmt::Write as _;
use std::fs::{DirBuilder, File};
use std::io::{BufReader, BufWriter, ErrorKind, Read, Seek};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use belay_protocol::disk::Space;
use belay_protocol::time::Time;
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::files::{blobs_of, blocking, must_be_sound, read_only, schema_of, sync_folder};
use super::format::{DATABASE, FORMAT, HEADER, Header, KEYS, SUMS, Summary, blob_name, secret_key_in};
use super::progress::{Metered, Stage, Watcher};
use crate::admin::data_folder;
use crate::blob_store::bucket::Bucket;
use crate::blob_store::sha256_of;
use crate::{Config, store};

const PAGES_PER_STEP: i32 = 1024;
const BUFFER_BYTES: usize = 1 << 20;

struct Job {
    config: Config,
    file: PathBuf,
    with_keys: bool,
    with_blobs: bool,
    watcher: Watcher,
}

/// Backs up the server of `config.data_dir` into `file`, which it replaces.
pub async fn take(config: &Config, file: &Path, with_keys: bool, watcher: Watcher) -> anyhow::Result<Summary> {
    Job { config: config.clone(), file: std::path::absolute(file)?, with_keys, with_blobs: true, watcher }.run().await
}

/// Saves a database that is about to be migrated. A migration touches neither blobs nor keys, so they stay out.
pub async fn before_migration(config: &Config) -> anyhow::Result<()> {
    let schema = schema_of(&read_only(&data_folder::database(&config.data_dir))?)?;
    if schema == 0 || schema >= store::SCHEMA {
        return Ok(());
    }
    let file = config.data_dir.join(&config.backups.folder).join(format!("before-upgrade-from-schema-{schema}.tar"));
    let watcher = Watcher::silent(CancellationToken::new());
    let job = Job { config: config.clone(), file, with_keys: false, with_blobs: false, watcher };
    let saved = job.run().await.context("the database was not migrated, because it could not be backed up first")?;
    tracing::warn!("migrating the database; it is saved as it was in {}", saved.file.display());
    Ok(())
}

impl Job {
    async fn run(self) -> anyhow::Result<Summary> {
        let file = self.file.clone();
        blocking(move || self.write()).await.with_context(|| format!("cannot back up to {}", file.display()))
    }

    fn write(&self) -> anyhow::Result<Summary> {
        let (data_dir, database) = (&self.config.data_dir, data_folder::database(&self.config.data_dir));
        ensure!(database.exists(), "{} holds no server's database", data_dir.display());
        let (folder, name) = self.file.parent().zip(self.file.file_name()).context("that is not a file's path")?;

        // One transaction, so that every page comes from the same moment, and no write waits or restarts the copy.
        let source = read_only(&database)?;
        source.execute_batch("BEGIN")?;
        let (schema, taken_at) = (schema_of(&source)?, Time::now());
        ensure!(schema > 0, "the server of {} has never finished starting", data_dir.display());
        let number = |pragma| source.query_row(pragma, [], |row| row.get::<_, u32>(0).map(u64::from));
        let page_bytes = number("PRAGMA page_size")?;
        let database_bytes = page_bytes * number("PRAGMA page_count")?;
        let blobs = if self.with_blobs { blobs_of(&source)? } else { Vec::new() };
        let bytes = database_bytes + blobs.iter().map(|(_, size, _)| size).sum::<u64>();

        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (space, needed) = (Space::of(folder)?, database_bytes + bytes);
        ensure!(
            space.has_room_for(needed, self.config.min_free_mib),
            "it needs {} MiB, and that disk has {} MiB free, of which {} are kept in reserve",
            needed.div_ceil(1 << 20),
            space.free >> 20,
            space.reserve(self.config.min_free_mib) >> 20
        );
        let drafts = tempfile::Builder::new().prefix(&format!(".{}.", name.display())).tempdir_in(folder)?;
        let (copy, draft) = (drafts.path().join(DATABASE), drafts.path().join("backup"));
        snapshot(source, &copy, page_bytes, self.watcher.stage("Copying the database", database_bytes))?;

        let (version, secret_key) = (belay_protocol::VERSION.to_owned(), secret_key_in(data_dir));
        let header = Header { format: FORMAT, version, schema, taken_at, with_keys: self.with_keys, secret_key };
        let mut archive = Archive {
            tar: tar::Builder::new(BufWriter::with_capacity(BUFFER_BYTES, private_file(&draft)?)),
            sums: String::new(),
            stage: self.watcher.stage("Writing the backup", bytes),
            taken_at,
        };
        archive.add_text(HEADER, &serde_json::to_string_pretty(&header)?)?;
        archive.add_file(DATABASE, File::open(&copy)?)?;
        for key in KEYS.into_iter().filter(|key| self.with_keys && data_dir.join(key).exists()) {
            archive.add_file(key, File::open(data_dir.join(key)).with_context(|| format!("cannot read {key}"))?)?;
        }
        let (mut included, mut missing_blobs) = (0, 0);
        let bucket = if self.with_blobs { Bucket::open(&self.config.blobs)? } else { None };
        for (sha256, _, wanted) in blobs {
            match self.blob(&sha256, bucket.as_ref(), drafts.path())? {
                Some(file) => archive.add_file(&blob_name(&sha256), file).map(|()| included += 1)?,
                None => missing_blobs += u64::from(wanted),
            }
        }
        let sums = archive.sums.clone();
        archive.add_text(SUMS, &sums)?;

        let written = archive.tar.into_inner()?.into_inner().map_err(|error| error.into_error())?;
        written.sync_all()?;
        std::fs::rename(&draft, &self.file)?;
        sync_folder(folder)?;
        Ok(Summary {
            file: self.file.clone(),
            bytes: written.metadata()?.len(),
            header,
            blobs: included,
            missing_blobs,
        })
    }

    /// The blob, if it is sound. One that has rotted must not make the whole backup fail its check.
    fn blob(&self, sha256: &str, bucket: Option<&Bucket>, drafts: &Path) -> anyhow::Result<Option<File>> {
        match File::open(self.config.data_dir.join(blob_name(sha256))) {
            Ok(mut file) if sha256_of(&file)? == sha256 => return Ok(file.rewind().map(|()| Some(file))?),
            Err(error) if error.kind() != ErrorKind::NotFound => bail!("cannot read the blob {sha256}: {error}"),
            _ => {}
        }
        let (Some(bucket), fetched) = (bucket, drafts.join("blob")) else { return Ok(None) };
        let found = Handle::current().block_on(bucket.get(sha256, &fetched))?;
        Ok(found.then(|| File::open(fetched)).transpose()?)
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn snapshot(source: Connection, to: &Path, page_bytes: u64, mut stage: Stage) -> anyhow::Result<()> {
    private_file(to)?;
    let mut copy = Connection::open(to)?;
    copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let backup = Backup::new(&source, &mut copy)?;
    loop {
        match backup.step(PAGES_PER_STEP)? {
            StepResult::Done => break,
            StepResult::More => stage.advance(PAGES_PER_STEP as u64 * page_bytes)?,
            _ => bail!("the database is locked"),
        }
    }
    drop(backup);
    // The server's log cannot be folded into its database while this reader lives.
    drop((source, copy));
    must_be_sound(&Connection::open(to)?, "quick_check")
}

struct Archive<'a> {
    tar: tar::Builder<BufWriter<File>>,
    /// As `sha256sum --check` reads them.
    sums: String,
    stage: Stage<'a>,
    taken_at: Time,
}

impl Archive<'_> {
    fn add_text(&mut self, name: &str, text: &str) -> anyhow::Result<()> {
        self.add(name, text.len() as u64, text.as_bytes())
    }

    fn add_file(&mut self, name: &str, file: File) -> anyhow::Result<()> {
        let size = file.metadata()?.len();
        self.add(name, size, BufReader::with_capacity(BUFFER_BYTES, file.take(size)))
    }

    fn add(&mut self, name: &str, size: u64, bytes: impl Read) -> anyhow::Result<()> {
        let mut entry = tar::Header::new_gnu();
        entry.set_size(size);
        entry.set_mode(0o600);
        entry.set_uid(0);
        entry.set_gid(0);
        entry.set_mtime(self.taken_at.millis().cast_unsigned() / 1000);
        let mut bytes = Metered::new(bytes, &mut self.stage);
        self.tar.append_data(&mut entry, name, &mut bytes)?;
        Ok(writeln!(self.sums, "{}  {name}", bytes.sha256())?)
    }
}
