//! Streaming file downloads, which resume after an outage and are verified by checksum.

use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belay_protocol::api::{File, FileName, GetFileContent, Operation};
use belay_protocol::errors::{Code, Problem};
use belay_worker::workspaces::exclude_attachment;
use indicatif::ProgressBar;
use reqwest::{Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::time::timeout;

use super::retry::{AttemptError, MAX_BACKOFF, clone_request};
use super::{
    Client, FILE_BUFFER_BYTES, RESPONSE_TIMEOUT, TRANSFER_RETRY_TIMEOUT, path_error, sha256_hex,
    to_json_object,
};

/// After this many consecutive responses with no data, the server's copy is considered damaged.
const MAX_EMPTY_RESPONSES: u32 = 5;

/// What a download does if its destination already exists.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExists {
    Replace,
    /// Succeed if the existing file has the same content, and fail otherwise.
    Keep,
}

impl Client {
    /// Downloads a file to `path`. The file appears there only once it is complete and verified.
    pub async fn download_to_path(
        &self,
        file: &File,
        path: &Path,
        if_exists: IfExists,
        progress: &ProgressBar,
    ) -> Result<(), Problem> {
        if if_exists == IfExists::Keep
            && let Ok(metadata) = tokio::fs::symlink_metadata(path).await
        {
            let is_same = has_same_content(file, path, &metadata)
                .await
                .map_err(|error| path_error(path, error))?;
            if is_same {
                return Ok(());
            }
            return Err(Code::Conflict
                .with_detail(format!("{} exists. Choose another path.", path.display())));
        }

        let folder = path
            .parent()
            .filter(|folder| *folder != "")
            .unwrap_or(Path::new("."));
        let folder_error = |error| path_error(folder, error);
        tokio::fs::create_dir_all(folder)
            .await
            .map_err(folder_error)?;
        let (temp_file, temp_path) = tempfile::Builder::new()
            .prefix(".belay-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .map_err(folder_error)?
            .into_parts();
        self.download_to_writer(file, tokio::fs::File::from_std(temp_file), progress)
            .await?;
        let persisted = match if_exists {
            IfExists::Replace => temp_path.persist(path),
            IfExists::Keep => temp_path.persist_noclobber(path),
        };
        persisted.map_err(|failure| path_error(path, failure.error))?;
        exclude_attachment(path).map_err(|error| path_error(path, error))
    }

    pub async fn download_to_writer(
        &self,
        file: &File,
        writer: impl AsyncWrite + Unpin,
        progress: &ProgressBar,
    ) -> Result<(), Problem> {
        let write_error =
            |error| Code::InvalidInput.with_detail(format!("Cannot write {}: {error}.", file.name));
        let client = self.with_min_retry_timeout(TRANSFER_RETRY_TIMEOUT);
        let mut writer = BufWriter::with_capacity(FILE_BUFFER_BYTES, writer);
        let mut hasher = Sha256::new();
        let mut received = 0;
        let mut empty_responses = 0;
        while received < file.size {
            let offset = received;
            let mut response = client.request_content(file, offset).await?;
            while let Ok(Ok(Some(bytes))) = timeout(RESPONSE_TIMEOUT, response.chunk()).await {
                writer.write_all(&bytes).await.map_err(write_error)?;
                hasher.update(&bytes);
                received += bytes.len() as u64;
                progress.set_position(received);
            }
            if received > offset {
                empty_responses = 0;
                continue;
            }
            empty_responses += 1;
            if empty_responses == MAX_EMPTY_RESPONSES {
                break;
            }
            tokio::time::sleep(MAX_BACKOFF).await;
        }
        writer.flush().await.map_err(write_error)?;
        if hex::encode(hasher.finalize()) != file.sha256 {
            return Err(Code::ChecksumMismatch.with_detail(format!(
                "The download of {} is damaged: its SHA-256 differs. Upload the file again.",
                file.name
            )));
        }
        Ok(())
    }

    /// Requests the file's content from `offset` to its end.
    async fn request_content(&self, file: &File, offset: u64) -> Result<Response, Problem> {
        let input = to_json_object(&FileName { file: file.id });
        let request = self
            .build_request(&GetFileContent::DECLARATION, input)?
            .header("Range", format!("bytes={offset}-"));
        let attempt = || async {
            match timeout(RESPONSE_TIMEOUT, self.send_once(clone_request(&request)?)).await {
                Ok(result) => result,
                Err(_) => {
                    let detail = format!("{} did not respond in time.", self.url());
                    Err(AttemptError::Transient(
                        Code::Unavailable.with_detail(detail),
                    ))
                }
            }
        };
        let response = self.retry(attempt).await?;
        if offset > 0 && response.status() != StatusCode::PARTIAL_CONTENT {
            return Err(self.unexpected_response("the whole file instead of the requested range"));
        }
        Ok(response)
    }
}

/// Returns where to save a download: `path` itself, or the file's own name inside `path` if that
/// is a folder. The uploader chose that name, so hidden names and names with a `/` are rejected.
pub fn download_path(file: &File, path: &Path) -> Result<PathBuf, Problem> {
    let is_folder = path == "" || path.is_dir() || path.to_string_lossy().ends_with('/');
    if !is_folder {
        return Ok(path.to_owned());
    }
    if file.name.starts_with('.') || file.name.contains('/') {
        return Err(Code::InvalidInput.with_detail(format!(
            "The file name `{}` starts with a dot or contains a slash. Give the full path to save \
             it as.",
            file.name
        )));
    }
    Ok(path.join(&file.name))
}

async fn has_same_content(file: &File, path: &Path, metadata: &Metadata) -> io::Result<bool> {
    if !metadata.is_file() || metadata.len() != file.size {
        return Ok(false);
    }
    let existing = tokio::fs::File::open(path).await?;
    Ok(sha256_hex(existing).await? == file.sha256)
}
