//! Content-addressed storage: files beside the database, named by their SHA-256. A shard is a folder
//! named for the first two digits of its hashes. With a bucket, these files are only a cache.

pub mod bucket;
mod reading;
mod staging;

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::ids::TransferId;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock};
use uuid::Uuid;

use self::bucket::Bucket;
use self::reading::VerifiedFiles;
pub use self::staging::{Incoming, PartialUpload, StagedBlob, TempFile};
use crate::Result;

const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Blobs {
    root: PathBuf,
    bucket: Option<Arc<Bucket>>,
    /// One for each shard, so that a deletion from the bucket cannot race with an upload of the same
    /// blob.
    upload_locks: Arc<[Arc<RwLock<()>>]>,
    verified: Arc<VerifiedFiles>,
}

impl Blobs {
    /// Opens the store, and deletes the temporary files that a crash left.
    pub fn open(root: &Path, bucket: Option<Bucket>) -> std::io::Result<Self> {
        let blobs = Self::attach(root, bucket);
        let _ = std::fs::remove_dir_all(blobs.temp_folder());
        std::fs::create_dir_all(blobs.temp_folder())?;
        std::fs::create_dir_all(root.join("transfers"))?;
        Ok(blobs)
    }

    /// Opens a store that a running server may be using, without changing it.
    pub fn attach(root: &Path, bucket: Option<Bucket>) -> Self {
        Self {
            root: root.to_owned(),
            bucket: bucket.map(Arc::new),
            upload_locks: (0..=u8::MAX).map(|_| Arc::default()).collect(),
            verified: Arc::default(),
        }
    }

    fn temp_folder(&self) -> PathBuf {
        self.root.join("incoming")
    }

    /// Where the data folder's copy of a blob is. Use [`Self::read`] to get its content.
    pub fn path(&self, sha256: &str) -> PathBuf {
        self.root.join(&sha256[..2]).join(sha256)
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        self.bucket.as_deref()
    }

    fn upload_lock(&self, sha256: &str) -> Arc<RwLock<()>> {
        self.upload_locks[usize::from_str_radix(&sha256[..2], 16).unwrap_or(0)].clone()
    }

    /// Uploads a blob to the bucket, if there is one. Call it before `db::files::blobs::insert`.
    pub async fn upload_to_bucket(&self, staged: &mut StagedBlob) -> Result<()> {
        let Some(bucket) = self.bucket() else {
            return Ok(());
        };
        staged.upload_lock = Some(self.upload_lock(&staged.sha256).read_owned().await);
        bucket
            .put(&staged.sha256, File::open(staged.path()).await?)
            .await
    }

    /// Blocks uploads of this blob to the bucket. Returns `None` if one may be in progress.
    pub fn try_block_uploads(&self, sha256: &str) -> Option<OwnedRwLockWriteGuard<()>> {
        self.upload_lock(sha256).try_write_owned().ok()
    }

    /// The blobs in the data folder, each with how long it has been there.
    pub fn list_local(&self) -> Result<Vec<(String, Duration)>> {
        let mut found = Vec::new();
        for shard in self.list_shards()? {
            for sha256 in self.list_shard(&shard)? {
                let age = self
                    .path(&sha256)
                    .metadata()?
                    .modified()?
                    .elapsed()
                    .unwrap_or_default();
                found.push((sha256, age));
            }
        }
        Ok(found)
    }

    /// Deletes the data folder's copy of a blob that the bucket has.
    pub async fn evict(&self, sha256: &str) {
        let _ = tokio::fs::remove_file(self.path(sha256)).await;
    }

    /// Moves a staged blob to its final path, and flushes the move to disk.
    pub fn insert(&self, staged: &StagedBlob) -> Result<()> {
        let path = self.path(&staged.sha256);
        let folder = path.parent().expect("a blob is in a folder");
        std::fs::create_dir_all(folder)?;
        std::fs::rename(staged.path(), &path)?;
        for changed in [folder, &self.root] {
            std::fs::File::open(changed)?.sync_all()?;
        }
        Ok(())
    }

    /// Moves a blob, if it exists, to a temporary file.
    pub fn remove(&self, sha256: &str) -> Result<TempFile> {
        let removed = self.new_temp_file();
        match std::fs::rename(self.path(sha256), &removed.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(removed),
        }
    }

    pub fn list_shard(&self, shard: &str) -> Result<Vec<String>> {
        let mut names = match list_file_names(&self.root.join(shard)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        names.retain(|name| is_hex(name, 64) && name.starts_with(shard));
        Ok(names)
    }

    fn new_temp_file(&self) -> TempFile {
        TempFile(self.temp_folder().join(Uuid::new_v4().to_string()))
    }

    pub async fn begin_upload(&self, limit: u64) -> Result<Incoming> {
        Incoming::create(self.new_temp_file(), limit).await
    }

    fn partial_path(&self, id: TransferId) -> PathBuf {
        self.root.join("transfers").join(id.to_string())
    }

    /// Opens a transfer's file, truncated to the `received` bytes that the database has recorded. The
    /// file is shorter if the database was restored without it.
    pub async fn open_partial(&self, id: TransferId, received: u64) -> Result<PartialUpload> {
        PartialUpload::open(self.partial_path(id), received).await
    }

    pub fn list_partials(&self) -> Result<Vec<TransferId>> {
        Ok(list_file_names(&self.root.join("transfers"))?
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect())
    }

    pub async fn discard_partial(&self, id: TransferId) {
        let _ = tokio::fs::remove_file(self.partial_path(id)).await;
    }

    /// Lists the shards that may hold blobs. With a bucket, that is all of them.
    pub fn list_shards(&self) -> Result<Vec<String>> {
        if self.bucket.is_some() {
            return Ok((0..=u8::MAX).map(|shard| format!("{shard:02x}")).collect());
        }
        Ok(list_file_names(&self.root)?
            .into_iter()
            .filter(|name| is_hex(name, 2))
            .collect())
    }
}

fn list_file_names(folder: &Path) -> std::io::Result<Vec<String>> {
    std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// Whether `text` is exactly this many lowercase hexadecimal digits.
pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits
        && text
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn sha256_of(mut bytes: impl Read) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}
