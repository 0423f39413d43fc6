//! Content on its way into the blob store.

use std::io::{Read, SeekFrom};
use std::path::{Path, PathBuf};

use belay_protocol::errors::Code;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::sync::OwnedRwLockReadGuard;

use super::{BUFFER_BYTES, sha256_of};
use crate::{Error, Result};

/// A file that is deleted when this value is dropped.
pub struct TempFile(pub(super) PathBuf);

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A blob that is being received in one request. Dropping it deletes the content.
pub struct Incoming {
    writer: BufWriter<File>,
    file: TempFile,
    hasher: Sha256,
    size: u64,
    max_size: u64,
}

impl Incoming {
    pub(super) async fn create(file: TempFile, max_size: u64) -> Result<Self> {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, File::create(&file.0).await?);
        Ok(Self {
            writer,
            file,
            hasher: Sha256::new(),
            size: 0,
            max_size,
        })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if self.size > self.max_size {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("The limit is {} bytes.", self.max_size),
            ));
        }
        self.hasher.update(bytes);
        Ok(self.writer.write_all(bytes).await?)
    }

    pub async fn finish(mut self) -> Result<StagedBlob> {
        self.writer.flush().await?;
        self.writer.get_ref().sync_all().await?;
        let sha256 = hex::encode(self.hasher.finalize());
        Ok(StagedBlob {
            file: self.file,
            sha256,
            size: self.size,
            upload_lock: None,
        })
    }
}

/// The content that a resumable transfer has received so far. It survives a restart.
pub struct PartialUpload {
    writer: BufWriter<File>,
    path: PathBuf,
    length: u64,
}

impl PartialUpload {
    pub(super) async fn open(path: PathBuf, max_length: u64) -> Result<Self> {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .await?;
        let length = file.metadata().await?.len().min(max_length);
        file.set_len(length).await?;
        file.seek(SeekFrom::Start(length)).await?;
        Ok(Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            path,
            length,
        })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub async fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).await?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Flushes to disk, and returns how many bytes would now survive a crash.
    pub async fn sync(&mut self) -> Result<u64> {
        self.writer.flush().await?;
        self.writer.get_ref().sync_data().await?;
        // A buffered write can fail after `append` has counted its bytes.
        self.length = self.writer.get_ref().metadata().await?.len();
        Ok(self.length)
    }

    /// Hashes the content as it is on disk.
    pub async fn finish(self) -> Result<StagedBlob> {
        let path = self.path.clone();
        let hashing = tokio::task::spawn_blocking(|| sha256_of(std::fs::File::open(path)?));
        let sha256 = hashing.await.map_err(std::io::Error::other)??;
        Ok(StagedBlob {
            file: TempFile(self.path),
            sha256,
            size: self.length,
            upload_lock: None,
        })
    }
}

/// A blob that is complete and on disk, but not yet in the store. Dropping it deletes the content,
/// unless it has been inserted.
pub struct StagedBlob {
    file: TempFile,
    pub sha256: String,
    pub size: u64,
    /// Held from the start of the upload to the bucket until this value is dropped.
    pub(super) upload_lock: Option<OwnedRwLockReadGuard<()>>,
}

impl StagedBlob {
    pub(super) fn path(&self) -> &Path {
        &self.file.0
    }

    /// Drops this value without deleting its file.
    pub fn leave_on_disk(mut self) {
        self.file.0.clear();
    }

    /// Reads enough of the first bytes to detect the format.
    pub fn read_header(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(self.path())?
            .take(16)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
