//! The sandbox's only way out: a proxy for the hosts that are allowed, a gateway that adds the
//! model's key, and a route to Belay.
//!
//! It runs outside the sandbox, on sockets that listen on the sandbox's own loopback. It knows no
//! CLI: [`ModelAccess`] says which endpoints and keys there are.

mod access;
mod belay_route;
mod certificates;
mod forward;
mod listener;
mod proxy;
mod refusal;
mod rules;
mod upstream;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, ensure};
use belay_protocol::hosts::HostPattern;
use belay_protocol::worker::HostAccess;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use self::access::Access;
use self::belay_route::BelayRoute;
use self::certificates::Authority;
use self::listener::Service;
use self::proxy::Proxy;
use self::upstream::Upstream;
use super::cli_state::ModelAccess;
use crate::environment::Environment;

/// The variables that lead a program to the proxy. Programs differ in the case that they read.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";
/// Each name is resolved on a thread of its own.
const MAX_CONCURRENT_LOOKUPS: usize = 8;

/// Called once for each host and decision, with a sentence for the activity.
pub type Report = Box<dyn Fn(HostAccess, String) + Send + Sync>;

pub struct EgressConfig {
    /// `allow_hosts` in `worker.toml`.
    pub bounds: Vec<HostPattern>,
    /// The project's list.
    pub allow_hosts: Vec<HostPattern>,
    /// The hosts that were allowed after the start, one to a line. It may be missing.
    pub granted_file: PathBuf,
    /// `None` for a job.
    pub belay_url: Option<String>,
    pub belay_fingerprint: Option<String>,
    pub url_history_file: PathBuf,
    pub model: ModelAccess,
    /// Supplies the proxy and certificate variables. It must hold none of an agent's variables.
    pub worker_env: Environment,
    /// Takes the certificate files. It is read-only inside the sandbox, at the same path.
    pub public_folder: PathBuf,
    pub report: Report,
}

pub struct Egress {
    proxy: Arc<Proxy>,
    services: Vec<(u16, Service)>,
    env: Environment,
}

/// Dropping it closes every connection.
pub struct RunningEgress {
    proxy: Arc<Proxy>,
    env: Environment,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Egress {
    pub fn new(config: EgressConfig) -> anyhow::Result<Self> {
        let model = config.model;
        let ends_tls = model.endpoints.iter().any(|endpoint| endpoint.ends_tls());
        let authority = ends_tls.then(Authority::generate).transpose()?;
        let env = certificates::publish(
            authority.as_ref(),
            &model.certificate_variables,
            &config.worker_env,
            &config.public_folder,
        )?;

        let mut services = vec![(0, Service::Proxy)];
        if let Some(url) = &config.belay_url {
            let fingerprint = config.belay_fingerprint.as_deref();
            let route = BelayRoute::new(url, fingerprint, config.url_history_file)?;
            services.push((route.port_inside(), Service::Belay(Arc::new(route))));
        }
        for endpoint in &model.endpoints {
            let port = endpoint.origin.port;
            let is_free = services.iter().all(|(taken, _)| *taken != port);
            if endpoint.is_always_allowed && endpoint.origin.is_localhost() && is_free {
                services.push((port, Service::Endpoint(endpoint.clone())));
            }
        }

        let proxy = Proxy {
            access: Access::new(
                config.bounds,
                config.allow_hosts,
                config.granted_file,
                config.report,
            ),
            upstream: Upstream::new(&config.worker_env, &model.certificate_variables),
            authority,
            model,
        };
        Ok(Self {
            proxy: Arc::new(proxy),
            services,
            env,
        })
    }

    /// The ports to bind on 127.0.0.1 inside the sandbox. For 0, the system chooses one.
    pub fn ports(&self) -> Vec<u16> {
        self.services.iter().map(|(port, _)| *port).collect()
    }

    /// `listeners` are in the order of [`Self::ports`].
    pub fn serve(self, listeners: Vec<TcpListener>) -> anyhow::Result<RunningEgress> {
        ensure!(
            listeners.len() == self.services.len(),
            "the sandbox did not open every port of its proxy"
        );
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_CONCURRENT_LOOKUPS)
            .build()?;
        let mut env = self.env;
        let mut accept_loops = Vec::new();
        for (listener, (_, service)) in listeners.into_iter().zip(self.services) {
            let url = format!("http://{}", listener.local_addr()?);
            match service {
                Service::Proxy => env.extend(proxy_variables(&url)),
                Service::Belay(_) => env.extend([("BELAY_URL".to_owned(), url)]),
                Service::Endpoint(_) => {}
            }
            listener.set_nonblocking(true)?;
            let _context = runtime.enter();
            let listener = tokio::net::TcpListener::from_std(listener)?;
            accept_loops.push(listener::accept(self.proxy.clone(), listener, service));
        }

        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let logins = self.proxy.model.logins.clone();
        let run = move || {
            let following = join_all(logins.iter().map(|login| login.follow_original()));
            let work = async { tokio::join!(join_all(accept_loops), following) };
            runtime.block_on(stopped.run_until_cancelled(work));
            // A name lookup cannot be cancelled.
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new()
            .name("egress".into())
            .spawn(run)
            .context("cannot start the sandbox's proxy")?;
        Ok(RunningEgress {
            proxy: self.proxy,
            env,
            stop,
            thread: Some(thread),
        })
    }
}

impl RunningEgress {
    /// The variables to lay over the environment of every process in the sandbox.
    pub fn env(&self) -> Environment {
        self.env.clone()
    }

    /// While learning, every public host within the worker's bounds is allowed, and stays allowed.
    pub fn set_learning(&self, on: bool) {
        self.proxy.access.set_learning(on);
    }
}

impl Drop for RunningEgress {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// `ALL_PROXY` is set too, because the worker's own value would lead nowhere.
fn proxy_variables(url: &str) -> Environment {
    let to_proxy = PROXY_VARIABLES
        .into_iter()
        .chain(["ALL_PROXY", "all_proxy"])
        .map(|name| (name, url));
    let others = [
        ("NO_PROXY", OWN_LOOPBACK),
        ("no_proxy", OWN_LOOPBACK),
        ("NODE_USE_ENV_PROXY", "1"),
    ];
    to_proxy
        .chain(others)
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}
