//! Opens one connection to the server: TLS, through a proxy if the environment names one, or plain
//! HTTP to loopback.

use std::sync::Arc;
use std::task::{self, Poll};

use anyhow::{Context, anyhow, bail, ensure};
use belay_protocol::limits::MAX_LAUNCH_FRAME_BYTES;
use belay_protocol::tokens::Fingerprint;
use belay_protocol::worker::DUPLICATE_METADATA_KEY;
use belay_protocol::worker::workers_client::WorkersClient;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::Code;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, StdError, http};
use tonic::transport::{Channel, Endpoint};
use tower::{Service, ServiceExt};
use url::{Host, Url};

const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);

/// Advice for when something between the worker and the server does not pass gRPC.
pub const GRPC_PROXY_ADVICE: &str = "a reverse proxy must take HTTP/2 and pass /belay.worker.Workers/ on as \
     gRPC, unbuffered";

pub type Client = WorkersClient<GrpcOnlyChannel>;

/// A connection failure with a more specific cause than an unreachable server.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{0}")]
    Proxy(String),
    #[error("{0}")]
    Certificate(String),
}

/// A rejection by the server that reconnecting would not change.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    Credential(String),
    #[error("{0}")]
    Protocol(String),
    /// Another machine is connected with this worker's credential.
    #[error("{0}")]
    Duplicate(String),
}

/// A server's URL that is safe to send a token to.
pub struct Address {
    url: Url,
    /// Without the brackets of an IPv6 address.
    host: String,
    port: u16,
    loopback: bool,
}

impl std::str::FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let malformed =
            || anyhow!("`{text}` is not a server's URL, such as https://belay.example:7420");
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(malformed)?;
        let (host, loopback) = match url.host().ok_or_else(malformed)? {
            Host::Domain(name) => (name.to_owned(), name == "localhost"),
            Host::Ipv4(ip) => (ip.to_string(), ip.is_loopback()),
            Host::Ipv6(ip) => (ip.to_string(), ip.is_loopback()),
        };
        if url.scheme() == "http" && !loopback {
            bail!(
                "plain http would expose this worker's token, so it is only for loopback; \
                 use https:// for {host}"
            );
        }
        ensure!(
            url.path() == "/",
            "a server's URL has no path; leave out `{}`",
            url.path()
        );
        Ok(Self {
            port: url.port_or_known_default().ok_or_else(malformed)?,
            host,
            url,
            loopback,
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url.origin().ascii_serialization())
    }
}

impl Address {
    pub fn is_secure(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The proxy that `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` select. Its URL contains no
    /// password.
    pub fn proxy(&self) -> Option<Intercept> {
        if self.loopback {
            return None;
        }
        Matcher::from_env().intercept(&self.to_string().parse().ok()?)
    }
}

/// The client never reconnects by itself: once its connection ends, every call fails.
pub async fn connect(address: &Address, fingerprint: Fingerprint) -> anyhow::Result<Client> {
    let connecting = async {
        let tcp = match address.proxy() {
            None => TcpStream::connect((address.host.as_str(), address.port)).await?,
            Some(proxy) => open_tunnel(&proxy, address).await.map_err(|error| {
                ConnectError::Proxy(format!(
                    "the proxy {} opens no tunnel: {error:#}",
                    proxy.uri()
                ))
            })?,
        };
        tcp.set_nodelay(true)?;
        if !address.is_secure() {
            return create_client(tcp, address).await;
        }
        let tls = TlsConnector::from(Arc::new(belay_protocol::tls::pinned(fingerprint)));
        let tls = tls
            .connect(ServerName::try_from(address.host.clone())?, tcp)
            .await
            .map_err(|error| {
                match error
                    .get_ref()
                    .and_then(|inner| inner.downcast_ref::<rustls::Error>())
                {
                    Some(rustls::Error::General(cause)) => {
                        ConnectError::Certificate(cause.clone()).into()
                    }
                    _ => anyhow::Error::new(error).context("the TLS handshake failed"),
                }
            })?;
        ensure!(
            tls.get_ref().1.alpn_protocol() == Some(b"h2".as_slice()),
            "the server's address offers no HTTP/2; {GRPC_PROXY_ADVICE}"
        );
        create_client(tls, address).await
    };
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await;
    connected
        .unwrap_or_else(|_| Err(anyhow!("no answer")))
        .with_context(|| format!("cannot connect to {address}"))
}

async fn open_tunnel(proxy: &Intercept, address: &Address) -> anyhow::Result<TcpStream> {
    ensure!(
        proxy.uri().scheme_str() == Some("http"),
        "a worker can use only an http:// proxy"
    );
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    let destination: http::Uri = address.to_string().parse()?;
    Ok(tunnel.oneshot(destination).await?.into_inner())
}

async fn create_client(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    address: &Address,
) -> anyhow::Result<Client> {
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(stream.take().ok_or("the connection has ended"))
    });
    // tonic would add TLS of its own to an `https` endpoint, so only the origin names the scheme.
    let endpoint = Endpoint::from_static("http://belay").origin(address.to_string().parse()?);
    let channel = GrpcOnlyChannel(endpoint.connect_with_connector(connector).await?);
    Ok(WorkersClient::new(channel).max_decoding_message_size(MAX_LAUNCH_FRAME_BYTES))
}

/// A channel that accepts only gRPC responses. Otherwise tonic would read a reverse proxy's own 401
/// as the server revoking the worker, which stops every run.
#[derive(Clone)]
pub struct GrpcOnlyChannel(Channel);

impl Service<http::Request<Body>> for GrpcOnlyChannel {
    type Response = http::Response<Body>;
    type Error = StdError;
    type Future = BoxFuture<Self::Response, StdError>;

    fn poll_ready(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<(), StdError>> {
        self.0.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let response = self.0.call(request);
        Box::pin(async move { require_grpc(response.await) })
    }
}

fn require_grpc(
    response: Result<http::Response<Body>, tonic::transport::Error>,
) -> Result<http::Response<Body>, StdError> {
    let response = response?;
    if response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
    {
        return Ok(response);
    }
    let cause = match response.status().as_u16() {
        502..=504 => "the reverse proxy cannot reach the server",
        _ => GRPC_PROXY_ADVICE,
    };
    Err(tonic::Status::unavailable(format!(
        "something other than Belay answered {}; {cause}",
        response.status()
    ))
    .into())
}

pub fn status_to_error(status: tonic::Status) -> anyhow::Error {
    let message = status.message().to_owned();
    match status.code() {
        Code::Unauthenticated => Rejection::Credential(message).into(),
        Code::FailedPrecondition if status.metadata().contains_key(DUPLICATE_METADATA_KEY) => {
            Rejection::Duplicate(message).into()
        }
        Code::FailedPrecondition => Rejection::Protocol(message).into(),
        _ => anyhow!(message),
    }
}
