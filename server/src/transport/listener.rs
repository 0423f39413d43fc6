//! Accepts connections on the server's single port. The first byte shows whether a connection is
//! TLS, which is allowed from anywhere, or plain HTTP, which is allowed only from this machine.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use belay_protocol::errors::Code;
use futures_util::TryFutureExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::connection_limiter::{ConnectionLimiter, ConnectionStats, TrackedStream};
use super::http::{ErrorResponse, Peer};
use crate::Error;

const TLS_HANDSHAKE: u8 = 0x16;
/// How long a peer may take to send its first byte, its handshake or a request's headers.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// The approximate limit of what an HTTP/1 connection buffers.
const MAX_BUFFER_BYTES: usize = 128 * 1024;

/// Never returns. Dropping it closes every connection.
pub async fn serve(socket: TcpListener, tls: ServerConfig, router: Router, behind_proxy: bool) {
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let mut connections = ConnectionLimiter::new();
    loop {
        tokio::select! {
                    biased;
                    Some(()) = connections.reap_closed() => {}
                    accepted = socket.accept() => match accepted {
                        Ok((stream, address)) => {
                            connections.spawn(stream, |stream| {
         negotiate(stream, address, acceptor.clone(), router.clone(), behind_proxy)
        });
                            // Let an evicted connection close before the next one is accepted.
                            tokio::task::yield_now().await;
                        }
                        Err(error) => {
                            // Usually too many open files. Wait for some to close.
                            tracing::warn!("cannot accept a connection: {error}");
                            tokio::time::sleep(Duration::from_millis(100)).await;
                        }
                    },
                }
    }
}

/// Chooses between TLS and plain HTTP, and then serves the connection.
async fn negotiate(
    stream: TrackedStream,
    address: SocketAddr,
    acceptor: TlsAcceptor,
    router: Router,
    behind_proxy: bool,
) {
    let _ = stream.socket.set_nodelay(true);
    let stats = stream.stats.clone();
    let mut first = [0];
    if !matches!(
        timeout(HANDSHAKE_TIMEOUT, stream.socket.peek(&mut first)).await,
        Ok(Ok(1))
    ) {
        return;
    }
    let peer = Peer {
        address,
        tls: first[0] == TLS_HANDSHAKE,
    };
    if peer.tls {
        if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await {
            serve_connection(Box::new(stream), peer, stats, router).await;
        }
    } else if behind_proxy || address.ip().to_canonical().is_loopback() {
        serve_connection(Box::new(stream), peer, stats, router).await;
    } else {
        let detail = "Plain HTTP is accepted only from the server's own machine. Use https:// on the same port.";
        let refuse = Router::new()
            .fallback(move || async move { ErrorResponse(Error::new(Code::TlsRequired, detail)) });
        serve_connection(Box::new(stream), peer, stats, refuse).await;
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

async fn serve_connection(
    stream: Box<dyn Transport>,
    peer: Peer,
    stats: Arc<ConnectionStats>,
    router: Router,
) {
    let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        let stats = stats.clone();
        router.clone().oneshot(request).inspect_ok(move |response| {
            if response.status().is_success() {
                stats.record_success();
            }
        })
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HANDSHAKE_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(HANDSHAKE_TIMEOUT);
    // A stream that is not being read must not use up the window that the connection's other streams share.
    builder
        .http2()
        .initial_stream_window_size(1 << 20)
        .initial_connection_window_size(8 << 20);
    if let Err(error) = builder
        .serve_connection_with_upgrades(TokioIo::new(stream), service)
        .await
    {
        tracing::debug!(peer = %peer.address, "a connection ended: {error}");
    }
}
