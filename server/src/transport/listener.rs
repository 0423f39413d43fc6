//! The one port. A connection's first byte says whether it is TLS, which is welcome from anywhere, or plain HTTP,
//! which is welcome only from this machine.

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

use super::connection_limiter::{Crowd, Pulse, Watched};
use super::http::{Peer, Refusal};
use crate::Error;

const TLS_HANDSHAKE: u8 = 0x16;
/// How long a peer may take over its first byte, its handshake or a request's headers.
const PATIENCE: Duration = Duration::from_secs(30);
const PING_EVERY: Duration = Duration::from_secs(30);
/// About the most that an HTTP/1 connection buffers.
const BUFFER_BYTES: usize = 128 * 1024;

/// Never returns. Dropping it closes every connection.
pub async fn serve(socket: TcpListener, tls: ServerConfig, router: Router, behind_proxy: bool) {
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let mut crowd = Crowd::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = crowd.departure() => {}
            accepted = socket.accept() => match accepted {
                Ok((stream, address)) => {
                    crowd.admit(stream, |stream| greet(stream, address, acceptor.clone(), router.clone(), behind_proxy));
                    // Whichever made way closes before the next is accepted.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    // Usually too many open files, which only time can mend.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

async fn greet(stream: Watched, address: SocketAddr, acceptor: TlsAcceptor, router: Router, behind_proxy: bool) {
    let _ = stream.stream.set_nodelay(true);
    let (mut first, pulse) = ([0], stream.pulse.clone());
    if !matches!(timeout(PATIENCE, stream.stream.peek(&mut first)).await, Ok(Ok(1))) {
        return;
    }
    let peer = Peer { address, tls: first[0] == TLS_HANDSHAKE };
    if peer.tls {
        if let Ok(Ok(stream)) = timeout(PATIENCE, acceptor.accept(stream)).await {
            converse(Box::new(stream), peer, pulse, router).await;
        }
    } else if behind_proxy || address.ip().to_canonical().is_loopback() {
        converse(Box::new(stream), peer, pulse, router).await;
    } else {
        let detail = "Plain HTTP is accepted only from the server's own machine. Use https:// on the same port.";
        let refuse = Router::new().fallback(move || async move { Refusal(Error::new(Code::TlsRequired, detail)) });
        converse(Box::new(stream), peer, pulse, refuse).await;
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

async fn converse(stream: Box<dyn Transport>, peer: Peer, pulse: Arc<Pulse>, router: Router) {
    let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        let pulse = pulse.clone();
        router.clone().oneshot(request).inspect_ok(move |response| {
            if response.status().is_success() {
                pulse.served();
            }
        })
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER_BYTES);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING_EVERY).keep_alive_timeout(PATIENCE);
    // A stream that is not being read must not use up the window that the connection's other streams share.
    builder.http2().initial_stream_window_size(1 << 20).initial_connection_window_size(8 << 20);
    if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
        tracing::debug!(peer = %peer.address, "a connection ended: {error}");
    }
}
