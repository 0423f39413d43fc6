//! Accepts connections from inside the sandbox, and bounds what they can hold.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::belay_route::BelayRoute;
use super::forward::{Body, Client, MAX_BUFFER_BYTES};
use super::proxy::Proxy;
use super::refusal::Refusal;
use crate::sandbox::cli_state::Endpoint;

/// Further connections wait. Each takes two of the process's 1024 or more file descriptors.
const MAX_PROXY_CONNECTIONS: usize = 256;
const MAX_FORWARDED_CONNECTIONS: usize = 64;
/// How long a connection may be without a request.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// What answers on a port inside the sandbox.
#[derive(Clone)]
pub enum Service {
    Proxy,
    Belay(Arc<BelayRoute>),
    /// A model's endpoint on the machine's loopback.
    Endpoint(Endpoint),
}

pub async fn accept(proxy: Arc<Proxy>, listener: TcpListener, service: Service) {
    let slots = Arc::new(Semaphore::new(match service {
        Service::Proxy => MAX_PROXY_CONNECTIONS,
        Service::Belay(_) | Service::Endpoint(_) => MAX_FORWARDED_CONNECTIONS,
    }));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let client = Client::new(slot);
        tokio::spawn(proxy.clone().serve(service.clone(), stream, client));
    }
}

/// Answers the requests of one connection.
pub async fn serve_http<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handle: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Result<Response<Body>, Refusal>>,
{
    let service = service_fn(move |request| {
        let handling = handle(request);
        async { Ok::<_, Infallible>(handling.await.unwrap_or_else(Refusal::into_response)) }
    });
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_header_size(MAX_BUFFER_BYTES)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
}
