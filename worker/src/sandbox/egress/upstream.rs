//! Opens connections from the worker's machine, through its own proxy if it has one. Whether a host
//! is allowed has been decided before.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use belay_protocol::tls;
use futures_util::future::select_ok;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower::ServiceExt;

use super::certificates;
use super::refusal::Refusal;
use crate::environment::Environment;
use crate::sandbox::cli_state::Origin;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one of a host's addresses is tried before the next is tried as well.
const NEXT_ADDRESS_DELAY: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;

pub struct Upstream {
    proxies: Matcher,
    extra_root_files: Vec<String>,
    /// Loading the system's certificates takes time and memory that most sandboxes never need.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Upstream {
    pub fn new(worker_env: &Environment, certificate_variables: &[&str]) -> Self {
        let variable = |name: &str| {
            let value = worker_env
                .get(name)
                .or(worker_env.get(&name.to_lowercase()));
            value.cloned().unwrap_or_default()
        };
        let proxies = Matcher::builder()
            .all(variable("ALL_PROXY"))
            .http(variable("HTTP_PROXY"))
            .https(variable("HTTPS_PROXY"))
            .no(variable("NO_PROXY"))
            .build();
        Self {
            proxies,
            extra_root_files: certificates::owner_files(worker_env, certificate_variables),
            tls: OnceLock::new(),
        }
    }

    pub fn proxy_for(&self, origin: &Origin) -> Option<Intercept> {
        if origin.is_loopback() {
            return None;
        }
        self.proxies.intercept(&origin.url().parse().ok()?)
    }

    /// Behind a proxy, the machine may be unable to resolve public names. The result is then empty.
    pub async fn resolve(&self, origin: &Origin) -> Result<Vec<SocketAddr>, Refusal> {
        match tokio::net::lookup_host(origin.to_string()).await {
            Ok(addresses) => Ok(addresses.take(MAX_ADDRESSES).collect()),
            Err(_) if self.proxy_for(origin).is_some() => Ok(Vec::new()),
            Err(error) => Err(Refusal::unreachable(origin, error)),
        }
    }

    /// Connects to one of `addresses`. The worker's own proxy is given the name instead, since its
    /// rules are about names.
    pub async fn connect(
        &self,
        origin: &Origin,
        addresses: &[SocketAddr],
    ) -> Result<TcpStream, Refusal> {
        match self.proxy_for(origin) {
            Some(proxy) => within_timeout(origin, open_tunnel(&proxy, origin)).await,
            None => within_timeout(origin, connect_to_any(addresses)).await,
        }
    }

    /// Trusts the system's authorities, and those that the worker's variables add.
    pub fn tls_config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let build = || {
            let extra_roots = self
                .extra_root_files
                .iter()
                .filter_map(|path| CertificateDer::pem_file_iter(path).ok())
                .flatten()
                .flatten()
                .filter(|root| rustls::RootCertStore::empty().add(root.clone()).is_ok());
            let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(
                extra_roots,
                tls::provider(),
            )?;
            let config = ClientConfig::builder_with_provider(tls::provider())
                .with_safe_default_protocol_versions()?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_no_client_auth();
            Ok(Arc::new(config))
        };
        self.tls.get_or_init(build).clone()
    }
}

/// Connects to the worker's proxy itself, which takes plain HTTP requests without a tunnel.
pub async fn connect_to_proxy(proxy: &Intercept, origin: &Origin) -> Result<TcpStream, Refusal> {
    let connecting = async {
        require_http(proxy)?;
        let stream = HttpConnector::new().oneshot(proxy.uri().clone()).await;
        let stream = stream.with_context(|| format!("the worker's proxy {}", proxy.uri()))?;
        Ok(stream.into_inner())
    };
    within_timeout(origin, connecting).await
}

async fn within_timeout(
    origin: &Origin,
    connecting: impl Future<Output = anyhow::Result<TcpStream>>,
) -> Result<TcpStream, Refusal> {
    let stream = timeout(CONNECT_TIMEOUT, connecting)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer")))
        .map_err(|error| Refusal::unreachable(origin, error))?;
    let _ = stream.set_nodelay(true);
    Ok(stream)
}

async fn connect_to_any(addresses: &[SocketAddr]) -> anyhow::Result<TcpStream> {
    ensure!(!addresses.is_empty(), "the name has no address");
    let mut attempts = Vec::new();
    for (position, &address) in (0..).zip(addresses) {
        attempts.push(Box::pin(async move {
            if position > 0 && !address.ip().is_loopback() {
                tokio::time::sleep(NEXT_ADDRESS_DELAY * position).await;
            }
            TcpStream::connect(address).await
        }));
    }
    Ok(select_ok(attempts).await?.0)
}

async fn open_tunnel(proxy: &Intercept, origin: &Origin) -> anyhow::Result<TcpStream> {
    require_http(proxy)?;
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    let destination: hyper::Uri = origin.url().parse()?;
    let stream = tunnel.oneshot(destination).await;
    let stream = stream.with_context(|| format!("the worker's proxy {}", proxy.uri()))?;
    Ok(stream.into_inner())
}

fn require_http(proxy: &Intercept) -> anyhow::Result<()> {
    ensure!(
        proxy.uri().scheme_str() == Some("http"),
        "a worker can use only an http:// proxy"
    );
    Ok(())
}
