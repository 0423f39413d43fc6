//! Decides what becomes of each connection and request: a tunnel, a forwarded request, the key
//! gateway, or a refusal.

use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::access::Access;
use super::belay_route::BelayRoute;
use super::certificates::Authority;
use super::forward::{Body, Client, Destination, join};
use super::listener::{IDLE_TIMEOUT, Service, serve_http};
use super::refusal::Refusal;
use super::upstream::Upstream;
use crate::sandbox::cli_state::{Endpoint, ModelAccess, Origin, Refresh};

pub struct Proxy {
    pub access: Access,
    pub upstream: Upstream,
    /// Exists if the gateway ends TLS for any endpoint.
    pub authority: Option<Authority>,
    pub model: ModelAccess,
}

/// A connection that may go ahead. `addresses` are as in [`Destination`].
enum Route {
    Tunnel {
        server: TcpStream,
        refresh: Option<Refresh>,
    },
    Gateway {
        endpoint: Endpoint,
        addresses: Option<Vec<SocketAddr>>,
    },
}

impl Proxy {
    pub async fn serve(self: Arc<Self>, service: Service, stream: TcpStream, client: Arc<Client>) {
        match service {
            Service::Proxy => {
                let handle = move |request| self.clone().handle(client.clone(), request);
                serve_http(stream, handle).await;
            }
            Service::Belay(route) => {
                let handle = move |request| {
                    self.clone()
                        .forward_to_belay(route.clone(), client.clone(), request)
                };
                serve_http(stream, handle).await;
            }
            Service::Endpoint(endpoint) => {
                if let Ok(route) = self.route(&endpoint.origin).await {
                    self.follow(route, stream, client).await;
                }
            }
        }
    }

    async fn handle(
        self: Arc<Self>,
        client: Arc<Client>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let origin = requested_origin(&request).ok_or_else(|| {
            let message = "The sandbox's proxy takes CONNECT HOST:PORT, or an absolute URL.";
            Refusal::new(StatusCode::BAD_REQUEST, message)
        })?;
        if request.method() != Method::CONNECT {
            return self.forward_absolute(origin, client, request).await;
        }
        let route = self.route(&origin).await?;
        let upgrade = hyper::upgrade::on(&mut request);
        tokio::spawn(async move {
            if let Ok(stream) = upgrade.await {
                self.follow(route, TokioIo::new(stream), client).await;
            }
        });
        Ok(Response::new(Either::Right(Full::default())))
    }

    async fn forward_absolute(
        self: Arc<Self>,
        origin: Origin,
        client: Arc<Client>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let addresses = self.admit(&origin).await?;
        let endpoint = self.model.endpoint_at(&origin);
        if let Some(refresh) = begin_refresh(endpoint).await? {
            tokio::spawn(refresh.save_after(std::future::pending()));
        }
        match endpoint {
            // The endpoint's scheme applies, so a key for HTTPS is never sent in the clear.
            Some(endpoint) if !endpoint.keys.is_empty() => {
                let endpoint = endpoint.clone();
                self.forward_with_keys(endpoint, addresses, client, request)
                    .await
            }
            _ => {
                let destination = Destination {
                    origin: &origin,
                    addresses,
                    tls: None,
                };
                client.forward(&self.upstream, destination, request).await
            }
        }
    }

    async fn admit(&self, origin: &Origin) -> Result<Option<Vec<SocketAddr>>, Refusal> {
        match self.model.endpoint_at(origin) {
            Some(endpoint) if endpoint.is_always_allowed => Ok(None),
            _ => self.access.admit(origin, &self.upstream).await.map(Some),
        }
    }

    async fn route(&self, origin: &Origin) -> Result<Route, Refusal> {
        let addresses = self.admit(origin).await?;
        let endpoint = self.model.endpoint_at(origin);
        if let Some(endpoint) = endpoint
            && !endpoint.keys.is_empty()
        {
            return Ok(Route::Gateway {
                endpoint: endpoint.clone(),
                addresses,
            });
        }
        let addresses = match addresses {
            Some(addresses) => addresses,
            None => self.upstream.resolve(origin).await?,
        };
        let refresh = begin_refresh(endpoint).await?;
        let server = self.upstream.connect(origin, &addresses).await?;
        Ok(Route::Tunnel { server, refresh })
    }

    async fn follow(
        self: Arc<Self>,
        route: Route,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        client: Arc<Client>,
    ) {
        match route {
            Route::Tunnel { server, refresh } => match refresh {
                Some(refresh) => refresh.save_after(join(stream, server)).await,
                None => join(stream, server).await,
            },
            Route::Gateway {
                endpoint,
                addresses,
            } => {
                self.serve_gateway(endpoint, addresses, stream, client)
                    .await;
            }
        }
    }

    async fn serve_gateway(
        self: Arc<Self>,
        endpoint: Endpoint,
        addresses: Option<Vec<SocketAddr>>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        client: Arc<Client>,
    ) {
        let acceptor = match &self.authority {
            Some(authority) if endpoint.ends_tls() => {
                Some(authority.acceptor_for(&endpoint.origin))
            }
            _ => None,
        };
        let handle = move |request| {
            let proxy = self.clone();
            proxy.forward_with_keys(endpoint.clone(), addresses.clone(), client.clone(), request)
        };
        match acceptor {
            None => serve_http(stream, handle).await,
            Some(Ok(acceptor)) => {
                let accepted = tokio::time::timeout(IDLE_TIMEOUT, acceptor.accept(stream)).await;
                if let Ok(Ok(stream)) = accepted {
                    serve_http(stream, handle).await;
                }
            }
            Some(Err(error)) => eprintln!("The key gateway cannot make a certificate: {error:#}"),
        }
    }

    async fn forward_with_keys(
        self: Arc<Self>,
        endpoint: Endpoint,
        addresses: Option<Vec<SocketAddr>>,
        client: Arc<Client>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        // TRACE would send the key back, and CONNECT would take it to another host.
        if [Method::TRACE, Method::CONNECT].contains(request.method()) {
            let message = "The key gateway does not pass this method.";
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message));
        }
        for key in &endpoint.keys {
            let replaced = key.replace_placeholder(request.headers_mut()).await;
            replaced.map_err(|error| {
                let message = format!("The key gateway has no usable key: {error:#}");
                Refusal::new(StatusCode::UNAUTHORIZED, message)
            })?;
        }
        let destination = Destination {
            origin: &endpoint.origin,
            addresses,
            tls: None,
        };
        client.forward(&self.upstream, destination, request).await
    }

    async fn forward_to_belay(
        self: Arc<Self>,
        route: Arc<BelayRoute>,
        client: Arc<Client>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let destination = Destination {
            origin: &route.current(),
            addresses: None,
            tls: route.pinned_tls_config(),
        };
        client.forward(&self.upstream, destination, request).await
    }
}

/// A tunnel counts as HTTPS, which selects the worker's `HTTPS_PROXY`.
fn requested_origin(request: &Request<Incoming>) -> Option<Origin> {
    let uri = request.uri();
    let host = uri.host()?;
    let origin = if request.method() == Method::CONNECT {
        Origin::parse(&format!("https://{host}:{}", uri.port_u16()?))
    } else {
        Origin::parse(&format!("{}://{}", uri.scheme_str()?, uri.authority()?))
    };
    origin.filter(|origin| origin.port != 0)
}

async fn begin_refresh(endpoint: Option<&Endpoint>) -> Result<Option<Refresh>, Refusal> {
    let Some(login) = endpoint.and_then(|endpoint| endpoint.refreshes.clone()) else {
        return Ok(None);
    };
    match login.begin_refresh().await {
        Ok(refresh) => Ok(Some(refresh)),
        Err(error) => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("The login cannot be refreshed now: {error:#}"),
        )),
    }
}
