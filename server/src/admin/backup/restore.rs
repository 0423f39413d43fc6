//! Restoring a backup. It is unpacked and checked beside the data, which changes only once all of it is sound.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use belay_protocol::time::Time;
use rusqlite::Connection;

use super::files::{blobs_of, blocking, must_be_sound, schema_of, sync_folder};
use super::format::{DATABASE, FORMAT, HEADER, Header, KEYS, SECRET_KEY, SUMS, Summary, blob_name, secret_key_in};
use super::progress::{Metered, Watcher};
use crate::admin::data_folder::{self, DataFolder};
use crate::blob_store::is_hex;
use crate::store;

const BUFFER_BYTES: usize = 1 << 20;
const HEADER_BYTES: u64 = 64 << 10;
/// What belongs to one database, and would harm another. The last is Litestream's.
const DATABASE_FILES: [&str; 4] = [DATABASE, "belay.db-wal", "belay.db-shm", ".belay.db-litestream"];

pub struct Restore {
    pub file: PathBuf,
    pub data_dir: PathBuf,
    /// Lets it set aside a database that is there.
    pub replace: bool,
    /// A folder with the keys that the backup lacks.
    pub keys: Option<PathBuf>,
}

/// Checks a backup as a restore does, and keeps nothing. Only its database is unpacked, into the temporary folder.
pub async fn check(file: PathBuf, watcher: Watcher) -> anyhow::Result<Summary> {
    blocking(move || {
        let folder = tempfile::tempdir()?;
        let checked = unpack(&file, folder.path(), None, &watcher);
        checked.with_context(|| format!("{} cannot be restored", file.display()))
    })
    .await
}

impl Restore {
    /// Also returns the folder that holds what was replaced.
    pub async fn run(self, watcher: Watcher) -> anyhow::Result<(Summary, Option<PathBuf>)> {
        blocking(move || {
            let _lock = DataFolder::hold(&self.data_dir)?;
            let staging = self.data_dir.join("restore.partial");
            let _ = fs::remove_dir_all(&staging);
            let outcome = self.stage(&staging, &watcher).and_then(|summary| {
                let failed = "the restore failed half way, and the server will not start until it is done again";
                Ok((summary, self.swap_in(&staging).context(failed)?))
            });
            let _ = fs::remove_dir_all(&staging);
            outcome
        })
        .await
    }

    fn stage(&self, staging: &Path, watcher: &Watcher) -> anyhow::Result<Summary> {
        ensure!(
            self.replace || !data_folder::has_database(&self.data_dir),
            "{} already holds a server's database; pass --force to set it aside, or choose another --data-dir",
            self.data_dir.display()
        );
        let staged = || {
            private_folder(staging)?;
            let summary = unpack(&self.file, staging, Some(&self.data_dir), watcher)?;
            self.complete_keys(staging, &summary.header)?;
            anyhow::Ok(summary)
        };
        staged().with_context(|| format!("cannot restore {}, and nothing was changed", self.file.display()))
    }

    /// Takes the keys that the backup lacks from `--keys`. Failing that, those of the data folder stay.
    fn complete_keys(&self, staging: &Path, header: &Header) -> anyhow::Result<()> {
        if let Some(folder) = &self.keys {
            for key in KEYS.into_iter().filter(|key| !staging.join(key).exists() && folder.join(key).exists()) {
                write_private(&staging.join(key), File::open(folder.join(key))?)?;
            }
        }
        match secret_key_in(staging).or_else(|| secret_key_in(&self.data_dir)) {
            None => bail!(
                "it was taken without its keys; pass --keys and a folder that holds {}, or, if they are lost, {}",
                KEYS.join(", "),
                data_folder::how_to_replace_key(&self.data_dir)
            ),
            // A key in the data folder may be a deliberate new one, of which the summary's reader is warned.
            Some(key)
                if staging.join(SECRET_KEY).exists() && header.secret_key.as_ref().is_some_and(|it| *it != key) =>
            {
                bail!("that {SECRET_KEY} is another server's, and would open none of this backup's secrets")
            }
            Some(_) => Ok(()),
        }
    }

    fn swap_in(&self, staging: &Path) -> anyhow::Result<Option<PathBuf>> {
        let folder = &self.data_dir;
        // Blobs are named for their bytes, so those that are there can stay.
        for shelf in fs::read_dir(staging.join("blobs")).into_iter().flatten() {
            let shelf = shelf?;
            let to = folder.join("blobs").join(shelf.file_name());
            private_folder(&to)?;
            for blob in fs::read_dir(shelf.path())? {
                let blob = blob?;
                fs::rename(blob.path(), to.join(blob.file_name()))?;
            }
            sync_folder(&to)?;
            sync_folder(&folder.join("blobs"))?;
        }

        let marker = data_folder::restore_marker(folder);
        File::create(&marker)?;
        sync_folder(folder)?;
        let incoming: Vec<_> = KEYS.into_iter().filter(|key| staging.join(key).exists()).collect();
        let mut outgoing = [&DATABASE_FILES[..], &incoming[..]].concat();
        outgoing.retain(|name| folder.join(name).exists());
        let aside = folder.join(Time::now().timestamp().strftime("replaced-%Y%m%dT%H%M%S%.3fZ").to_string());
        for name in &outgoing {
            private_folder(&aside)?;
            fs::rename(folder.join(name), aside.join(name))?;
            sync_folder(&aside)?;
        }
        for name in incoming.into_iter().chain([DATABASE]) {
            fs::rename(staging.join(name), folder.join(name))?;
        }
        sync_folder(folder)?;
        fs::remove_file(marker)?;
        Ok((!outgoing.is_empty()).then_some(aside))
    }
}

impl Header {
    /// Whether the data folder has the key that this backup's secrets are sealed under.
    pub fn opens_in(&self, data_dir: &Path) -> bool {
        self.secret_key.is_none() || self.secret_key == secret_key_in(data_dir)
    }
}

/// Reads the whole backup into `folder`, and checks it. Without a `data_dir` to restore to, only the database is kept.
fn unpack(file: &Path, folder: &Path, data_dir: Option<&Path>, watcher: &Watcher) -> anyhow::Result<Summary> {
    let source = File::open(file)?;
    let bytes = source.metadata()?.len();
    let mut stage = watcher.stage("Reading the backup", bytes);
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER_BYTES, source));
    let (mut header, mut listed, mut sums) = (None, None, BTreeMap::new());
    for entry in archive.entries()? {
        let entry = entry.map_err(|error| if header.is_some() { damaged(error) } else { foreign() })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let blob = name.rsplit_once('/').map(|(_, hash)| hash).filter(|it| is_hex(it, 64) && blob_name(it) == name);
        let mut content = Metered::new(entry, &mut stage);
        match name.as_str() {
            HEADER if header.is_none() => header = Some(read_header(&mut content)?),
            _ if header.is_none() => return Err(foreign()),
            _ if sums.contains_key(&name) => return Err(damaged(format!("it holds {name} twice"))),
            SUMS => {
                listed = Some(io::read_to_string(content).map_err(damaged)?);
                continue;
            }
            // Only names that are known here become paths.
            known if known != DATABASE && !KEYS.contains(&known) && blob.is_none() => {
                return Err(damaged(format!("it holds a strange file, {known:?}")));
            }
            known if known == DATABASE || data_dir.is_some() => write_private(&folder.join(known), &mut content)?,
            _ => _ = io::copy(&mut content, &mut io::sink())?,
        }
        let sha256 = content.sha256();
        if blob.is_some_and(|blob| blob != sha256) {
            return Err(damaged(format!("{name} does not match its checksum")));
        }
        sums.insert(name, sha256);
    }
    let header = header.ok_or_else(foreign)?;
    compare(&sums, &listed.ok_or_else(|| damaged("it is cut short"))?)?;
    ensure!(sums.contains_key(DATABASE), damaged("it holds no database"));

    watcher.stage("Checking the database", 0);
    let database = Connection::open(folder.join(DATABASE))?;
    must_be_sound(&database, "integrity_check")?;
    ensure!(!database.prepare("PRAGMA foreign_key_check")?.exists([])?, "its database refers to rows that it lacks");
    ensure!(schema_of(&database)? == header.schema, damaged("its database is not the one that it announces"));
    let there = |name: String| sums.contains_key(&name) || data_dir.is_some_and(|folder| folder.join(name).exists());
    let missing = blobs_of(&database)?.into_iter().filter(|(sha256, _, wanted)| *wanted && !there(blob_name(sha256)));
    let (missing_blobs, blobs) = (missing.count() as u64, sums.keys().filter(|name| name.contains('/')).count() as u64);
    database.close().map_err(|(_, error)| error)?;
    Ok(Summary { file: file.to_owned(), bytes, header, blobs, missing_blobs })
}

fn read_header(content: impl Read) -> anyhow::Result<Header> {
    let header: serde_json::Value = serde_json::from_reader(content.take(HEADER_BYTES)).map_err(damaged)?;
    let newer = |field: &str, known: u32| header[field].as_u64().is_some_and(|found| found > u64::from(known));
    ensure!(
        !newer("format", FORMAT) && !newer("schema", store::SCHEMA),
        "it is from a newer release of Belay than this one; restore it with {} or later",
        header["version"].as_str().unwrap_or("that one")
    );
    serde_json::from_value(header).map_err(damaged)
}

fn compare(sums: &BTreeMap<String, String>, listed: &str) -> anyhow::Result<()> {
    let listed: BTreeMap<_, _> = listed.lines().filter_map(|line| line.split_once("  ")).map(|(a, b)| (b, a)).collect();
    let mut names = sums.keys().map(String::as_str).chain(listed.keys().copied());
    match names.find(|name| sums.get(*name).map(String::as_str) != listed.get(name).copied()) {
        Some(name) => Err(damaged(format!("{name} does not match its checksum"))),
        None => Ok(()),
    }
}

fn foreign() -> anyhow::Error {
    anyhow!("it is not a file that `belay backup` wrote")
}

fn damaged(why: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("it is damaged: {why}")
}

fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn write_private(path: &Path, mut bytes: impl Read) -> io::Result<()> {
    private_folder(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
    io::copy(&mut bytes, &mut file)?;
    file.into_inner()?.sync_all()
}
