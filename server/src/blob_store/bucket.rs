//! An S3-compatible bucket that holds the blobs, each under its SHA-256.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use belay_protocol::errors::Code;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ClientOptions, MultipartUpload, ObjectStoreExt, RetryConfig};
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};

use crate::{Error, Result, config};

/// A larger blob is uploaded in parts of this size, which bounds memory use.
const PART_BYTES: u64 = 8 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Bucket {
    store: AmazonS3,
    prefix: String,
}

impl Bucket {
    /// Returns `None` if no bucket is configured. It sends no request, so the server can start while
    /// the bucket is down.
    pub fn open(settings: &config::Bucket) -> anyhow::Result<Option<Self>> {
        let Some(url) = &settings.url else {
            return Ok(None);
        };
        let url = url::Url::parse(url)?;
        // Without both, the library would look for credentials at a cloud's metadata address.
        let credentials = settings.key_id.as_ref().zip(settings.secret.as_ref());
        let (key_id, secret) =
            credentials.context("`blobs.url` needs `blobs.key_id` and `blobs.secret` too")?;
        let is_plain_http = settings
            .endpoint
            .as_ref()
            .is_some_and(|endpoint| endpoint.starts_with("http:"));
        let client = ClientOptions::new()
            .with_allow_http(is_plain_http)
            .with_no_system_certificates(is_plain_http);
        let mut store = AmazonS3Builder::new()
            .with_client_options(
                client
                    .with_timeout_disabled()
                    .with_read_timeout(READ_TIMEOUT),
            )
            .with_retry(RetryConfig {
                max_retries: 3,
                ..RetryConfig::default()
            })
            .with_disable_bulk_delete(true)
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_region(settings.region.as_deref().unwrap_or("us-east-1"))
            .with_access_key_id(key_id)
            .with_secret_access_key(secret);
        if let Some(endpoint) = &settings.endpoint {
            store = store.with_endpoint(endpoint);
        }
        let _ = belay_protocol::tls::provider()
            .as_ref()
            .clone()
            .install_default();
        let prefix = percent_encoding::percent_decode_str(url.path())
            .decode_utf8_lossy()
            .into_owned();
        Ok(Some(Self {
            store: store.build().context("cannot use the blobs' bucket")?,
            prefix,
        }))
    }

    fn key(&self, sha256: &str) -> Key {
        Key::from(format!("{}/{sha256}", self.prefix))
    }

    pub async fn contains(&self, sha256: &str) -> Result<bool> {
        Ok(none_if_missing(self.store.head(&self.key(sha256)).await)?.is_some())
    }

    pub async fn put(&self, sha256: &str, mut file: File) -> Result<()> {
        let key = self.key(sha256);
        if file.metadata().await?.len() <= PART_BYTES {
            let content = read_part(&mut file).await?;
            self.store
                .put(&key, content.into())
                .await
                .map_err(unavailable)?;
            return Ok(());
        }
        let mut upload = self.store.put_multipart(&key).await.map_err(unavailable)?;
        let sent = send_parts(&mut *upload, file).await;
        if sent.is_err() {
            let _ = upload.abort().await;
        }
        sent
    }

    /// Downloads a blob to `path`. Returns false if it is missing, or its content has another hash.
    pub async fn get(&self, sha256: &str, path: &Path) -> Result<bool> {
        let mut file = BufWriter::with_capacity(1 << 20, File::create(path).await?);
        let is_intact = self.download(sha256, &mut file).await?;
        file.flush().await?;
        file.get_ref().sync_all().await?;
        Ok(is_intact)
    }

    /// Reads the whole blob, and returns whether it matches its hash.
    pub async fn has_intact_copy(&self, sha256: &str) -> Result<bool> {
        self.download(sha256, &mut tokio::io::sink()).await
    }

    async fn download(&self, sha256: &str, to: &mut (impl AsyncWrite + Unpin)) -> Result<bool> {
        let Some(object) = none_if_missing(self.store.get(&self.key(sha256)).await)? else {
            return Ok(false);
        };
        let mut chunks = object.into_stream();
        let mut hasher = Sha256::new();
        while let Some(chunk) = chunks.try_next().await.map_err(unavailable)? {
            hasher.update(&chunk);
            to.write_all(&chunk).await?;
        }
        Ok(hex::encode(hasher.finalize()) == sha256)
    }

    pub async fn delete(&self, sha256: &str) -> Result<()> {
        none_if_missing(self.store.delete(&self.key(sha256)).await)?;
        Ok(())
    }
}

async fn read_part(file: &mut File) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    file.take(PART_BYTES).read_to_end(&mut part).await?;
    Ok(part)
}

async fn send_parts(upload: &mut dyn MultipartUpload, mut file: File) -> Result<()> {
    loop {
        let part = read_part(&mut file).await?;
        if part.is_empty() {
            upload.complete().await.map_err(unavailable)?;
            return Ok(());
        }
        upload.put_part(part.into()).await.map_err(unavailable)?;
    }
}

fn none_if_missing<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some).map_err(unavailable),
    }
}

/// The cause includes the bucket's address and may include its key id, so only the log shows it.
fn unavailable(error: object_store::Error) -> Error {
    tracing::error!("the blobs' bucket failed: {error}");
    Error::new(
        Code::Unavailable,
        "The bucket that holds the server's files is unavailable. See the server's log.",
    )
}
