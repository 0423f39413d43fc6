//! The HTTP client for Belay's API. It builds requests from the operations' declarations, so a new
//! operation needs no code here.

pub mod cookie_mask;
mod credentials;
mod download;
pub mod events;
mod request;
mod retry;
pub mod tunnel;
mod upload;

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use belay_protocol::api::{BINARY_ROUTE, Declaration, Operation};
use belay_protocol::errors::{Code, Problem};
use belay_protocol::tls;
use reqwest::{Response, Url, Version};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};

pub use self::credentials::Credentials;
pub use self::download::{IfExists, download_path};
use self::retry::{AttemptError, clone_request};
use crate::local::is_inside_run;

/// A response that takes longer is treated as lost, and the request is retried.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a person's command retries while the server is unavailable.
const INTERACTIVE_RETRY_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a file transfer retries, which is long enough for the server to restart.
const TRANSFER_RETRY_TIMEOUT: Duration = Duration::from_secs(120);
const FILE_BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
    fingerprint: Option<String>,
    /// How long a call keeps retrying while the server is unavailable.
    retry_timeout: Duration,
}

impl Client {
    /// Inside an agent's run, calls retry until the server is back. Otherwise they fail quickly.
    pub fn new(credentials: &Credentials) -> anyhow::Result<Self> {
        let url = Url::parse(&credentials.url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .with_context(|| {
                format!(
                    "`{}` is not a URL such as https://host:7420",
                    credentials.url
                )
            })?;
        let _ = tls::provider().as_ref().clone().install_default();

        let retry_timeout = if is_inside_run() {
            Duration::MAX
        } else {
            INTERACTIVE_RETRY_TIMEOUT
        };
        Ok(Self {
            http: build_http(&url, credentials.fingerprint.as_deref(), Version::HTTP_2)?,
            fingerprint: credentials.fingerprint.clone(),
            url,
            token: credentials.token.clone(),
            retry_timeout,
        })
    }

    /// Returns a client that retries for at least `timeout` while the server is unavailable.
    pub fn with_min_retry_timeout(&self, timeout: Duration) -> Self {
        Self {
            retry_timeout: timeout.max(self.retry_timeout),
            ..self.clone()
        }
    }

    /// Returns a client that retries until the server is back.
    pub fn with_unlimited_retries(&self) -> Self {
        self.with_min_retry_timeout(Duration::MAX)
    }

    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub async fn call<O: Operation>(&self, input: O::Input) -> Result<O::Output, Problem> {
        let response = self
            .call_json(&O::DECLARATION, to_json_object(&input))
            .await?;
        decode_response(response)
    }

    /// Calls an operation with untyped input. Every attempt has the same idempotency key, so the
    /// operation takes effect once.
    pub async fn call_json(
        &self,
        operation: &Declaration,
        input: Map<String, Value>,
    ) -> Result<Value, Problem> {
        let request = self
            .build_request(operation, input)?
            .timeout(RESPONSE_TIMEOUT);
        let attempt = || async {
            let response = self.send_once(clone_request(&request)?).await?;
            response
                .bytes()
                .await
                .map_err(|error| self.connection_error(&error))
        };
        let body = self.retry(attempt).await?;
        serde_json::from_slice(&body)
            .map_err(|_| self.unexpected_response("a body that is not JSON"))
    }

    /// Calls an operation whose response is a stream of bytes.
    pub async fn call_streaming(
        &self,
        operation: &Declaration,
        input: Map<String, Value>,
    ) -> Result<Response, Problem> {
        let request = self.build_request(operation, input)?;
        self.retry(|| async { self.send_once(clone_request(&request)?).await })
            .await
    }

    /// Calls an operation whose request is a stream of bytes. A stream can be sent only once, so
    /// the call is not retried.
    pub async fn call_with_body(
        &self,
        operation: &Declaration,
        input: Map<String, Value>,
        body: reqwest::Body,
    ) -> Result<Value, Problem> {
        let request = self.build_request(operation, input)?.body(body);
        let response = self
            .send_once(request)
            .await
            .map_err(AttemptError::into_problem)?;
        response
            .json()
            .await
            .map_err(|_| self.unexpected_response("a body that is not JSON"))
    }

    /// Requests the `belay` binary that the server runs.
    pub async fn download_server_binary(&self) -> Result<Response, Problem> {
        let request = self.http.get(format!("{}{BINARY_ROUTE}", self.url()));
        self.retry(|| async { self.send_once(clone_request(&request)?).await })
            .await
    }
}

fn build_http(
    url: &Url,
    fingerprint: Option<&str>,
    max_version: Version,
) -> anyhow::Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    let is_http1_only = max_version < Version::HTTP_2;
    if is_http1_only {
        builder = builder.http1_only();
    }
    if let Some(fingerprint) = fingerprint {
        let mut config = tls::pinned(fingerprint.parse().map_err(anyhow::Error::msg)?);
        if is_http1_only {
            config.alpn_protocols.retain(|protocol| protocol != b"h2");
        }
        builder = builder.tls_backend_preconfigured(config);
    } else if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?)
}

pub fn to_json_object(value: &impl serde::Serialize) -> Map<String, Value> {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("API inputs and outputs are structs"),
    }
}

pub fn decode_response<T: serde::de::DeserializeOwned>(response: Value) -> Result<T, Problem> {
    serde_json::from_value(response).map_err(|error| {
        Code::Internal.with_detail(format!(
            "Cannot read the server's response ({error}). The server may be newer than this binary."
        ))
    })
}

/// Converts an I/O error on a local file into the error that the caller sees.
pub fn path_error(path: &Path, error: io::Error) -> Problem {
    Code::InvalidInput.with_detail(format!("Cannot use {}: {error}.", path.display()))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

async fn sha256_hex(mut reader: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; FILE_BUFFER_BYTES];
    loop {
        let count = reader.read(&mut buffer).await?;
        if count == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(&buffer[..count]);
    }
}
