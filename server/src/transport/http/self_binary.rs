//! The binary that this process runs, which a joining machine fetches. It is held open from the start, so that it
//! stays the server's own release when a newer file is put in its place.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::sync::LazyLock;

use futures_util::{Stream, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

const CHUNK_BYTES: usize = 256 << 10;

pub struct Program {
    file: File,
    pub size: u64,
    sha256: OnceCell<String>,
}

/// `None` if the file may be run but not read.
pub fn own() -> Option<&'static Program> {
    static OWN: LazyLock<Option<Program>> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(File::open).ok()?;
        Some(Program { size: file.metadata().ok()?.len(), file, sha256: OnceCell::new() })
    });
    OWN.as_ref()
}

impl Program {
    pub fn bytes(&'static self) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static {
        stream::try_unfold(0, move |offset| self.chunk_at(offset))
    }

    /// The chunk, with where the next begins.
    async fn chunk_at(&'static self, offset: u64) -> io::Result<Option<(Vec<u8>, u64)>> {
        let read = move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            let count = self.file.read_at(&mut chunk, offset)?;
            chunk.truncate(count);
            Ok((count > 0).then_some((chunk, offset + count as u64)))
        };
        tokio::task::spawn_blocking(read).await?
    }

    pub async fn sha256(&'static self) -> io::Result<&'static String> {
        let hash = || async {
            let (mut hasher, mut chunks) = (Sha256::new(), pin!(self.bytes()));
            while let Some(chunk) = chunks.try_next().await? {
                hasher.update(&chunk);
            }
            Ok(hex::encode(hasher.finalize()))
        };
        self.sha256.get_or_try_init(hash).await
    }
}
