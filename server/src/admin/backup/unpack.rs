//! Unpacks a backup file, and verifies its header, its checksums and its database.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read};
use std::path::Path;

use anyhow::{anyhow, ensure};

use super::files::{BUFFER_BYTES, create_private_file, create_private_folder};
use super::format::{
    CHECKSUMS_FILE, DATABASE_FILE, FORMAT_VERSION, HEADER_FILE, Header, KEY_FILES, Summary,
    blob_path,
};
use super::progress::{HashingReader, Progress};
use crate::blob_store::is_hex;
use crate::db::database_file::DatabaseFile;
use crate::store;

const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Unpacks the backup into `folder` and checks it. If there is no `data_dir` to restore to, only
/// the database is written.
pub(super) fn unpack(
    file: &Path,
    folder: &Path,
    data_dir: Option<&Path>,
    progress: &Progress,
) -> anyhow::Result<Summary> {
    let source = File::open(file)?;
    let bytes = source.metadata()?.len();
    let mut stage = progress.stage("Reading the backup", bytes);
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER_BYTES, source));
    let mut header = None;
    let mut listed = None;
    let mut checksums = BTreeMap::new();
    for entry in archive.entries()? {
        let entry = entry.map_err(|error| {
            if header.is_some() {
                damaged(error)
            } else {
                not_a_backup()
            }
        })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let blob = name
            .rsplit_once('/')
            .map(|(_, hash)| hash)
            .filter(|hash| is_hex(hash, 64) && blob_path(hash) == name);
        let mut content = HashingReader::new(entry, &mut stage);
        match name.as_str() {
            HEADER_FILE if header.is_none() => header = Some(read_header(&mut content)?),
            _ if header.is_none() => return Err(not_a_backup()),
            _ if checksums.contains_key(&name) => {
                return Err(damaged(format!("it contains {name} twice")));
            }
            CHECKSUMS_FILE => {
                listed = Some(io::read_to_string(content).map_err(damaged)?);
                continue;
            }
            // Only expected names are used as paths, so an entry cannot be written outside
            // `folder`.
            other if other != DATABASE_FILE && !KEY_FILES.contains(&other) && blob.is_none() => {
                return Err(damaged(format!(
                    "it contains the unexpected file {other:?}"
                )));
            }
            known if known == DATABASE_FILE || data_dir.is_some() => {
                write_private_file(&folder.join(known), &mut content)?
            }
            _ => {
                io::copy(&mut content, &mut io::sink())?;
            }
        }
        let sha256 = content.sha256();
        if blob.is_some_and(|blob| blob != sha256) {
            return Err(damaged(format!("{name} does not match its checksum")));
        }
        checksums.insert(name, sha256);
    }
    let header = header.ok_or_else(not_a_backup)?;
    verify_checksums(
        &checksums,
        &listed.ok_or_else(|| damaged("it is truncated"))?,
    )?;
    ensure!(
        checksums.contains_key(DATABASE_FILE),
        damaged("it contains no database")
    );

    progress.stage("Checking the database", 0);
    let database = DatabaseFile::open(&folder.join(DATABASE_FILE))?;
    database.check_integrity()?;
    ensure!(
        database.schema_version()? == header.schema,
        damaged("its database's schema version does not match its header")
    );
    let is_available = |name: String| {
        checksums.contains_key(&name) || data_dir.is_some_and(|folder| folder.join(name).exists())
    };
    let missing_blobs = database
        .blobs()?
        .iter()
        .filter(|blob| blob.in_use && !is_available(blob_path(&blob.sha256)))
        .count() as u64;
    let blobs = checksums.keys().filter(|name| name.contains('/')).count() as u64;
    database.close()?;
    Ok(Summary {
        file: file.to_owned(),
        bytes,
        header,
        blobs,
        missing_blobs,
    })
}

fn read_header(content: impl Read) -> anyhow::Result<Header> {
    let header: serde_json::Value =
        serde_json::from_reader(content.take(MAX_HEADER_BYTES)).map_err(damaged)?;
    let newer = |field: &str, known: u32| {
        header[field]
            .as_u64()
            .is_some_and(|found| found > u64::from(known))
    };
    ensure!(
        !newer("format", FORMAT_VERSION) && !newer("schema", store::SCHEMA),
        "the backup is from a newer release of Belay than this one; restore it with {} or later",
        header["version"].as_str().unwrap_or("that one")
    );
    serde_json::from_value(header).map_err(damaged)
}

fn verify_checksums(checksums: &BTreeMap<String, String>, listed: &str) -> anyhow::Result<()> {
    let listed: BTreeMap<_, _> = listed
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(sha256, name)| (name, sha256))
        .collect();
    let mut names = checksums
        .keys()
        .map(String::as_str)
        .chain(listed.keys().copied());
    match names.find(|name| checksums.get(*name).map(String::as_str) != listed.get(name).copied()) {
        Some(name) => Err(damaged(format!("{name} does not match its checksum"))),
        None => Ok(()),
    }
}

fn not_a_backup() -> anyhow::Error {
    anyhow!("the file is not a Belay backup")
}

fn damaged(reason: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the backup is damaged: {reason}")
}

pub(super) fn write_private_file(path: &Path, mut bytes: impl Read) -> io::Result<()> {
    create_private_folder(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
    let file = create_private_file(path)?;
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
    io::copy(&mut bytes, &mut file)?;
    file.into_inner()?.sync_all()
}
