//! Passes one HTTP request on, and streams both bodies. It never follows a redirect.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{
    CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, UPGRADE,
};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::TlsConnector;

use super::refusal::Refusal;
use super::upstream::{self, CONNECT_TIMEOUT, Upstream};
use crate::sandbox::cli_state::Origin;

/// Bounds the head of a message, and what is buffered of its body.
pub const MAX_BUFFER_BYTES: usize = 64 * 1024;

pub type Body = Either<Incoming, Full<Bytes>>;

/// One connection from the sandbox. It counts against its listener's limit until this is dropped.
pub struct Client {
    _slot: OwnedSemaphorePermit,
    /// The connection that carried its last request.
    kept: Mutex<Option<(Origin, SendRequest<Incoming>)>>,
}

pub struct Destination<'a> {
    pub origin: &'a Origin,
    /// The addresses that were checked. `None` if the origin is trusted with any address.
    pub addresses: Option<Vec<SocketAddr>>,
    /// Replaces the usual verification of the origin's certificate.
    pub tls: Option<Arc<ClientConfig>>,
}

impl Client {
    pub fn new(slot: OwnedSemaphorePermit) -> Arc<Self> {
        Arc::new(Self {
            _slot: slot,
            kept: Mutex::default(),
        })
    }

    pub async fn forward(
        self: Arc<Self>,
        upstream: &Upstream,
        destination: Destination<'_>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let origin = destination.origin;
        address_request(&mut request, origin, upstream)
            .map_err(|error| Refusal::unreachable(origin, error))?;
        let client_upgrade = hyper::upgrade::on(&mut request);
        let mut sender = match self.take_kept(origin).await {
            Some(sender) => sender,
            None => open(upstream, destination).await?,
        };
        let response = sender.send_request(request).await;
        let mut response = response.map_err(|error| Refusal::unreachable(origin, error))?;

        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let server_upgrade = hyper::upgrade::on(&mut response);
            tokio::spawn(self.join_upgraded(client_upgrade, server_upgrade));
        } else {
            remove_hop_headers(response.headers_mut());
            *self.kept.lock().expect("no panic holds the lock") = Some((origin.clone(), sender));
        }
        Ok(response.map(Either::Left))
    }

    async fn take_kept(&self, origin: &Origin) -> Option<SendRequest<Incoming>> {
        let (kept_origin, mut sender) =
            self.kept.lock().expect("no panic holds the lock").take()?;
        if kept_origin != *origin {
            return None;
        }
        sender.ready().await.ok()?;
        Some(sender)
    }

    async fn join_upgraded(self: Arc<Self>, client: OnUpgrade, server: OnUpgrade) {
        if let Ok((client, server)) = tokio::try_join!(client, server) {
            join(TokioIo::new(client), TokioIo::new(server)).await;
        }
    }
}

/// Copies in both directions until both have ended, or one has failed.
pub async fn join(
    mut one: impl AsyncRead + AsyncWrite + Unpin,
    mut other: impl AsyncRead + AsyncWrite + Unpin,
) {
    let _ = tokio::io::copy_bidirectional(&mut one, &mut other).await;
}

/// Makes the request name `origin` and nothing else, so that a server which hosts several sites
/// cannot be asked for another one.
fn address_request(
    request: &mut Request<Incoming>,
    origin: &Origin,
    upstream: &Upstream,
) -> anyhow::Result<()> {
    let path = request.uri().path_and_query();
    let mut target = path.map_or("/", |path| path.as_str()).to_owned();
    let headers = request.headers_mut();
    let is_websocket = headers
        .get(UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    remove_hop_headers(headers);
    if is_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    headers.insert(HOST, origin.host_header().parse()?);

    if !origin.is_tls
        && let Some(proxy) = upstream.proxy_for(origin)
    {
        anyhow::ensure!(target.starts_with('/'), "the request has no path");
        target = format!("http://{}{target}", origin.host_header());
        if let Some(authorization) = proxy.basic_auth() {
            headers.insert(PROXY_AUTHORIZATION, authorization.clone());
        }
    }
    *request.uri_mut() = target.parse()?;
    *request.version_mut() = Version::HTTP_11;
    Ok(())
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in [
        CONNECTION,
        PROXY_AUTHENTICATE,
        PROXY_AUTHORIZATION,
        TE,
        UPGRADE,
    ] {
        headers.remove(name);
    }
    headers.remove("keep-alive");
    headers.remove("proxy-connection");
}

async fn open(
    upstream: &Upstream,
    destination: Destination<'_>,
) -> Result<SendRequest<Incoming>, Refusal> {
    let origin = destination.origin;
    let stream = match (upstream.proxy_for(origin), destination.addresses) {
        (Some(proxy), _) if !origin.is_tls => upstream::connect_to_proxy(&proxy, origin).await?,
        (Some(_), _) => upstream.connect(origin, &[]).await?,
        (None, Some(addresses)) => upstream.connect(origin, &addresses).await?,
        (None, None) => {
            let addresses = upstream.resolve(origin).await?;
            upstream.connect(origin, &addresses).await?
        }
    };
    let handshakes = async {
        if !origin.is_tls {
            return start_http(stream).await;
        }
        let config = match destination.tls {
            Some(config) => config,
            None => upstream.tls_config()?,
        };
        let name = ServerName::try_from(origin.bare_host())?;
        let connecting = TlsConnector::from(config).connect(name, stream);
        start_http(tokio::time::timeout(CONNECT_TIMEOUT, connecting).await??).await
    };
    let sender = handshakes.await;
    sender.map_err(|error| Refusal::unreachable(origin, error))
}

async fn start_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> anyhow::Result<SendRequest<Incoming>> {
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(MAX_BUFFER_BYTES)
        .handshake(TokioIo::new(stream))
        .await?;
    // It ends when the sender and the last response have been dropped.
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
