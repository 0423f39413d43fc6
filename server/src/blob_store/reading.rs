//! Opens blobs, and only those whose content matches their hash.
//!
//! The folder `damaged` has a file for each blob that could not be served: the damaged content, or
//! an empty file if there was none.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{ErrorKind, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use belay_protocol::errors::Code;
use tokio::fs::File;

use super::bucket::Bucket;
use super::{Blobs, is_hex, list_file_names, sha256_of};
use crate::{Error, Result};

/// A larger file is not hashed again for each of the ranges in which a client reads it.
const MAX_ALWAYS_HASHED_BYTES: u64 = 16 << 20;
const VERIFICATION_TTL: Duration = Duration::from_mins(1);

/// Any write to a file changes this.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileVersion {
    inode: u64,
    size: u64,
    changed_at: (i64, i64),
}

impl From<Metadata> for FileVersion {
    fn from(file: Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed_at: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// The large files that were found intact a moment ago.
#[derive(Default)]
pub(super) struct VerifiedFiles(Mutex<HashMap<FileVersion, Instant>>);

impl VerifiedFiles {
    fn current(&self) -> MutexGuard<'_, HashMap<FileVersion, Instant>> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.retain(|_, verified_at| verified_at.elapsed() < VERIFICATION_TTL);
        files
    }
}

impl Blobs {
    /// Opens a blob after verifying all of it. Without an intact copy in the data folder, it fetches
    /// the bucket's.
    pub async fn read(&self, sha256: &str) -> Result<File> {
        if let Some(file) = self.read_local(sha256).await? {
            return Ok(file);
        }
        let message = match self.bucket() {
            Some(bucket) => {
                if let Some(file) = self.fetch(bucket, sha256).await? {
                    return Ok(file);
                }
                "The content is missing from the server's bucket, or is damaged and no longer has its SHA-256."
            }
            None => {
                "The content is missing from the server's data folder, or is damaged and no longer has its SHA-256."
            }
        };
        if let Err(error) = self.record_loss(sha256).await {
            tracing::error!("cannot record that the blob {sha256} is lost: {error}");
        }
        Err(Error::new(Code::Internal, message))
    }

    /// Opens the data folder's copy of a blob, if it is intact. A damaged one is moved aside.
    pub async fn read_local(&self, sha256: &str) -> Result<Option<File>> {
        let path = self.path(sha256);
        let file = match File::open(&path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let version = FileVersion::from(file.metadata().await?);
        if self.verified.current().contains_key(&version) {
            return Ok(Some(file));
        }

        let mut file = file.into_std().await;
        let hashing = tokio::task::spawn_blocking(move || {
            let found = sha256_of(&file)?;
            file.rewind()?;
            std::io::Result::Ok((file, found))
        });
        let (file, found) = hashing.await.map_err(std::io::Error::other)??;
        if found == sha256 {
            if version.size > MAX_ALWAYS_HASHED_BYTES {
                self.verified.current().insert(version, Instant::now());
            }
            return Ok(Some(File::from_std(file)));
        }

        tracing::error!("{} is damaged", path.display());
        // An upload of the same content may have replaced the file meanwhile.
        if path
            .metadata()
            .is_ok_and(|file| file.ino() == version.inode)
        {
            tokio::fs::create_dir_all(self.damaged_folder()).await?;
            let _ = tokio::fs::rename(&path, self.damaged_folder().join(sha256)).await;
        }
        Ok(None)
    }

    async fn fetch(&self, bucket: &Bucket, sha256: &str) -> Result<Option<File>> {
        let fetched = self.new_temp_file();
        if !bucket.get(sha256, &fetched.0).await? {
            return Ok(None);
        }
        let file = File::open(&fetched.0).await?;
        tokio::fs::create_dir_all(self.root.join(&sha256[..2])).await?;
        tokio::fs::rename(&fetched.0, self.path(sha256)).await?;
        Ok(Some(file))
    }

    fn damaged_folder(&self) -> PathBuf {
        self.root.join("damaged")
    }

    async fn record_loss(&self, sha256: &str) -> std::io::Result<()> {
        tokio::fs::create_dir_all(self.damaged_folder()).await?;
        let path = self.damaged_folder().join(sha256);
        File::options().create(true).append(true).open(path).await?;
        Ok(())
    }

    /// The hashes of the blobs that were found damaged or missing. Some may have been replaced since.
    pub fn list_damaged(&self) -> Result<Vec<String>> {
        let mut names = match list_file_names(&self.damaged_folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        names.retain(|name| is_hex(name, 64));
        Ok(names)
    }

    pub async fn forget_damage(&self, sha256: &str) {
        let _ = tokio::fs::remove_file(self.damaged_folder().join(sha256)).await;
    }
}
