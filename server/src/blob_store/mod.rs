//! Bytes kept in files beside the database, under their SHA-256. With a bucket, those files are only its cache.

pub mod bucket;

use std::io::{ErrorKind, Read, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::TransferId;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use uuid::Uuid;

use self::bucket::Bucket;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Blobs {
    root: PathBuf,
    bucket: Option<Arc<Bucket>>,
    /// One for each shelf. It keeps a deletion from the bucket from crossing a deposit of the same bytes.
    deposits: Arc<[Arc<RwLock<()>>]>,
}

/// Bytes on their way in. They are deleted unless `blobs::keep` takes them.
pub struct Incoming {
    file: BufWriter<File>,
    path: Scratch,
    hasher: Sha256,
    size: u64,
    limit: u64,
}

/// Bytes that are whole and on disk, but not yet in the store.
pub struct Arrived {
    path: Scratch,
    pub sha256: String,
    pub size: u64,
    deposit: Option<OwnedRwLockReadGuard<()>>,
}

/// The bytes of a transfer so far. They outlast the process.
pub struct Partial {
    file: BufWriter<File>,
    path: PathBuf,
    length: u64,
}

/// A file that is deleted when this is dropped.
pub struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Blobs {
    /// Opens the store, and clears away what a crash left half written.
    pub fn open(root: &Path, bucket: Option<Bucket>) -> std::io::Result<Self> {
        let deposits = (0..=u8::MAX).map(|_| Arc::default()).collect();
        let blobs = Self { root: root.to_owned(), bucket: bucket.map(Arc::new), deposits };
        let _ = std::fs::remove_dir_all(blobs.incoming());
        std::fs::create_dir_all(blobs.incoming())?;
        std::fs::create_dir_all(root.join("transfers"))?;
        Ok(blobs)
    }

    fn incoming(&self) -> PathBuf {
        self.root.join("incoming")
    }

    fn path(&self, sha256: &str) -> PathBuf {
        self.root.join(&sha256[..2]).join(sha256)
    }

    pub async fn read(&self, sha256: &str) -> Result<File> {
        let path = self.path(sha256);
        match File::open(&path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            opened => return Ok(opened?),
        }
        let missing = |from| Error::new(Code::Internal, format!("The content is missing from the server's {from}."));
        let (bucket, fetched) = (self.bucket().ok_or_else(|| missing("data folder"))?, self.scratch());
        if !bucket.get(sha256, &fetched.0).await? {
            return Err(missing("bucket, or is damaged there"));
        }
        let file = File::open(&fetched.0).await?;
        tokio::fs::create_dir_all(self.root.join(&sha256[..2])).await?;
        tokio::fs::rename(&fetched.0, path).await?;
        Ok(file)
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        self.bucket.as_deref()
    }

    fn deposits_of(&self, sha256: &str) -> Arc<RwLock<()>> {
        self.deposits[usize::from_str_radix(&sha256[..2], 16).unwrap_or(0)].clone()
    }

    /// Copies bytes to the bucket, if there is one. This comes before `blobs::keep`.
    pub async fn deposit(&self, arrived: &mut Arrived) -> Result<()> {
        let Some(bucket) = self.bucket() else { return Ok(()) };
        arrived.deposit = Some(self.deposits_of(&arrived.sha256).read_owned().await);
        bucket.put(&arrived.sha256, File::open(&arrived.path.0).await?).await
    }

    /// Holds off deposits of these bytes, unless one may be under way.
    pub fn unless_depositing(&self, sha256: &str) -> Option<OwnedRwLockWriteGuard<()>> {
        self.deposits_of(sha256).try_write_owned().ok()
    }

    /// The blobs in the data folder, each with how long it has been there.
    pub fn local(&self) -> Result<Vec<(String, Duration)>> {
        let mut found = Vec::new();
        for shelf in self.shelves()? {
            for sha256 in self.on_shelf(&shelf)? {
                let age = self.path(&sha256).metadata()?.modified()?.elapsed().unwrap_or_default();
                found.push((sha256, age));
            }
        }
        Ok(found)
    }

    /// Deletes the data folder's copy of a blob that the bucket has.
    pub async fn evict(&self, sha256: &str) {
        let _ = tokio::fs::remove_file(self.path(sha256)).await;
    }

    /// Moves bytes to their place, safe from a crash.
    pub fn shelve(&self, arrived: &Arrived) -> Result<()> {
        let path = self.path(&arrived.sha256);
        let folder = path.parent().expect("a blob is in a folder");
        std::fs::create_dir_all(folder)?;
        std::fs::rename(&arrived.path.0, &path)?;
        for changed in [folder, &self.root] {
            std::fs::File::open(changed)?.sync_all()?;
        }
        Ok(())
    }

    /// Moves a blob out of its place, if it is there.
    pub fn unshelve(&self, sha256: &str) -> Result<Scratch> {
        let doomed = self.scratch();
        match std::fs::rename(self.path(sha256), &doomed.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(doomed),
        }
    }

    pub fn on_shelf(&self, shelf: &str) -> Result<Vec<String>> {
        let mut names = match names_in(&self.root.join(shelf)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        names.retain(|name| is_hex(name, 64) && name.starts_with(shelf));
        Ok(names)
    }

    fn scratch(&self) -> Scratch {
        Scratch(self.incoming().join(Uuid::new_v4().to_string()))
    }

    pub async fn receive(&self, limit: u64) -> Result<Incoming> {
        let path = self.scratch();
        let file = BufWriter::with_capacity(BUFFER_BYTES, File::create(&path.0).await?);
        Ok(Incoming { file, path, hasher: Sha256::new(), size: 0, limit })
    }

    fn partial(&self, id: TransferId) -> PathBuf {
        self.root.join("transfers").join(id.to_string())
    }

    /// Keeps at most `trusted` bytes. There are fewer if the database was restored without them.
    pub async fn resume(&self, id: TransferId, trusted: u64) -> Result<Partial> {
        let path = self.partial(id);
        let mut file = File::options().write(true).create(true).truncate(false).open(&path).await?;
        let length = file.metadata().await?.len().min(trusted);
        file.set_len(length).await?;
        file.seek(SeekFrom::Start(length)).await?;
        Ok(Partial { file: BufWriter::with_capacity(BUFFER_BYTES, file), path, length })
    }

    pub fn partials(&self) -> Result<Vec<TransferId>> {
        Ok(names_in(&self.root.join("transfers"))?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    pub async fn discard_partial(&self, id: TransferId) {
        let _ = tokio::fs::remove_file(self.partial(id)).await;
    }

    /// The folders that hold blobs, each named for how their hashes begin.
    pub fn shelves(&self) -> Result<Vec<String>> {
        if self.bucket.is_some() {
            return Ok((0..=u8::MAX).map(|shelf| format!("{shelf:02x}")).collect());
        }
        Ok(names_in(&self.root)?.into_iter().filter(|name| is_hex(name, 2)).collect())
    }
}

fn names_in(folder: &Path) -> std::io::Result<Vec<String>> {
    std::fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

impl Partial {
    pub fn length(&self) -> u64 {
        self.length
    }

    pub async fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).await?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Returns how many bytes are now safe from a crash.
    pub async fn sync(&mut self) -> Result<u64> {
        self.file.flush().await?;
        self.file.get_ref().sync_data().await?;
        // A write that failed may have come to light only after it was counted.
        self.length = self.file.get_ref().metadata().await?.len();
        Ok(self.length)
    }

    /// Hashes what is really on the disk.
    pub async fn finish(self) -> Result<Arrived> {
        let path = self.path.clone();
        let hashing = tokio::task::spawn_blocking(|| sha256_of(std::fs::File::open(path)?));
        let sha256 = hashing.await.map_err(std::io::Error::other)??;
        Ok(Arrived { path: Scratch(self.path), sha256, size: self.length, deposit: None })
    }
}

pub fn sha256_of(mut bytes: impl Read) -> std::io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; BUFFER_BYTES]);
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

impl Arrived {
    /// Lets the bytes lie where they are.
    pub fn leave(mut self) {
        self.path.0.clear();
    }

    /// Enough of the first bytes to tell a format by.
    pub fn beginning(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(&self.path.0)?.take(16).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Incoming {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if self.size > self.limit {
            return Err(Error::new(Code::LimitExceeded, format!("The limit is {} bytes.", self.limit)));
        }
        self.hasher.update(bytes);
        Ok(self.file.write_all(bytes).await?)
    }

    pub async fn finish(mut self) -> Result<Arrived> {
        self.file.flush().await?;
        self.file.get_ref().sync_all().await?;
        Ok(Arrived { path: self.path, sha256: hex::encode(self.hasher.finalize()), size: self.size, deposit: None })
    }
}
