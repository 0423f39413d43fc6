//! Resumable file uploads. A file is sent in chunks, so memory use does not depend on its size.

use std::io::{self, SeekFrom};
use std::path::Path;
use std::time::Duration;

use belay_protocol::api::{
    CreateTransfer, File, GetTransfer, NewTransfer, Operation, Transfer, TransferChunk,
    TransferName, WriteTransfer,
};
use belay_protocol::errors::{Code, Problem};
use belay_protocol::limits::MAX_FILE_BYTES;
use indicatif::ProgressBar;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::retry::{AttemptError, clone_request};
use super::{Client, TRANSFER_RETRY_TIMEOUT, path_error, sha256_hex, to_json_object};

const CHUNK_BYTES: u64 = 8 << 20;
/// A chunk that takes longer is treated as lost. The server keeps the part that it received.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(300);

impl Client {
    /// Uploads a file. If an earlier upload of the same file was interrupted, even in another
    /// process, only the missing part is sent.
    pub async fn upload_file(
        &self,
        path: &Path,
        name: Option<String>,
        conversation: Option<String>,
        progress: &ProgressBar,
    ) -> Result<File, Problem> {
        let read_error = |error| path_error(path, error);
        let metadata = tokio::fs::metadata(path).await.map_err(read_error)?;
        if !metadata.is_file() {
            let reason = "it is not a regular file; pack a folder into an archive first";
            return Err(read_error(io::Error::other(reason)));
        }
        let size = metadata.len();
        let mut source = tokio::fs::File::open(path).await.map_err(read_error)?;
        progress.set_length(size);

        // The server will reject a file that is too large, so do not spend time hashing it.
        let sha256 = if size <= MAX_FILE_BYTES {
            Some(
                sha256_hex((&mut source).take(size))
                    .await
                    .map_err(read_error)?,
            )
        } else {
            None
        };
        let name = name.unwrap_or_else(|| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        });
        let mut transfer = self
            .call::<CreateTransfer>(NewTransfer {
                name,
                size,
                sha256,
                conversation,
            })
            .await?;

        let client = self.with_min_retry_timeout(TRANSFER_RETRY_TIMEOUT);
        loop {
            progress.set_position(transfer.received);
            if let Some(file) = transfer.file {
                return Ok(file);
            }
            let mut chunk = vec![0; CHUNK_BYTES.min(size - transfer.received) as usize];
            source
                .seek(SeekFrom::Start(transfer.received))
                .await
                .map_err(read_error)?;
            source.read_exact(&mut chunk).await.map_err(read_error)?;
            transfer = client.send_chunk(&transfer, chunk).await?;
        }
    }

    /// Sends one chunk and returns the transfer's new state, which says where to continue.
    async fn send_chunk(&self, transfer: &Transfer, chunk: Vec<u8>) -> Result<Transfer, Problem> {
        let input = to_json_object(&TransferChunk {
            transfer: transfer.id,
            offset: transfer.received,
        });
        let request = self
            .build_request(&WriteTransfer::DECLARATION, input)?
            .timeout(CHUNK_TIMEOUT)
            .body(chunk);
        let fetch_state = || {
            self.call::<GetTransfer>(TransferName {
                transfer: transfer.id,
            })
        };
        let attempt = || async {
            match self.send_once(clone_request(&request)?).await {
                Ok(response) => response
                    .json()
                    .await
                    .map(Some)
                    .map_err(|error| self.connection_error(&error)),
                // The offset is wrong: the server has lost data, or an earlier attempt on a slow
                // link delivered part of the chunk.
                Err(AttemptError::Permanent(problem)) if problem.code == Code::Conflict => Ok(None),
                Err(error @ AttemptError::Permanent(_)) => Err(error),
                Err(transient) => match fetch_state().await {
                    Ok(current) if current.received != transfer.received => Ok(Some(current)),
                    Ok(_) => Err(transient),
                    Err(problem) => Err(AttemptError::Permanent(problem)),
                },
            }
        };
        match self.retry(attempt).await? {
            Some(updated) => Ok(updated),
            None => fetch_state().await,
        }
    }
}
