//! The server's own executable, which a machine can download when it enrolls as a worker. The file
//! is held open from startup, so the download stays the running release even if a newer file
//! replaces it on disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::sync::LazyLock;

use futures_util::{Stream, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

const CHUNK_BYTES: usize = 256 << 10;

pub struct SelfBinary {
    file: File,
    pub size: u64,
    sha256: OnceCell<String>,
}

/// Opens the executable at the first call. `None` if the file may be executed but not read.
pub fn get() -> Option<&'static SelfBinary> {
    static EXECUTABLE: LazyLock<Option<SelfBinary>> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(File::open).ok()?;
        Some(SelfBinary {
            size: file.metadata().ok()?.len(),
            file,
            sha256: OnceCell::new(),
        })
    });
    EXECUTABLE.as_ref()
}

impl SelfBinary {
    pub fn bytes(&'static self) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static {
        stream::try_unfold(0, move |offset| self.read_chunk(offset))
    }

    /// The chunk at `offset` and the offset of the next one, or `None` at the end of the file.
    async fn read_chunk(&'static self, offset: u64) -> io::Result<Option<(Vec<u8>, u64)>> {
        let read = move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            let count = self.file.read_at(&mut chunk, offset)?;
            chunk.truncate(count);
            Ok((count > 0).then_some((chunk, offset + count as u64)))
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// The file's hash in hex, computed at the first call.
    pub async fn sha256(&'static self) -> io::Result<&'static String> {
        let hash = || async {
            let mut hasher = Sha256::new();
            let mut chunks = pin!(self.bytes());
            while let Some(chunk) = chunks.try_next().await? {
                hasher.update(&chunk);
            }
            Ok(hex::encode(hasher.finalize()))
        };
        self.sha256.get_or_try_init(hash).await
    }
}
