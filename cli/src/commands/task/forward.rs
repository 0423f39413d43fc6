//! `belay task forward`: listens on a local port, and opens a tunnel for each connection to it.

use std::net::Ipv4Addr;

use anyhow::{Context as _, Result};
use belay_protocol::api::{NewTunnel, Tunnel};
use belay_protocol::errors::{Code, Problem};
use belay_protocol::limits::{MAX_TUNNELS_PER_PERSON, TUNNEL_CHUNK_BYTES};
use futures_util::{TryStreamExt, stream};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::client::cookie_mask::CookieMask;
use crate::client::tunnel::TunnelClient;
use crate::context::Context;

/// Further connections wait, which leaves the person some tunnels for other uses.
const MAX_CONNECTIONS: usize = MAX_TUNNELS_PER_PERSON * 3 / 4;

#[derive(clap::Args)]
pub struct ForwardArgs {
    /// Task key, such as T12
    task: String,
    /// Port of the task, such as 5173; write LOCAL:PORT to choose the local port, or 0 for any
    #[arg(value_parser = parse_ports)]
    port: Ports,
}

#[derive(Clone, Copy)]
struct Ports {
    local: Option<u16>,
    remote: u16,
}

fn parse_ports(text: &str) -> Result<Ports, &'static str> {
    const EXPECTED: &str = "expected a port from 1 to 65535, or two such as 8080:5173";
    let (local, remote) = match text.split_once(':') {
        Some((local, remote)) => (Some(local.parse().map_err(|_| EXPECTED)?), remote),
        None => (None, text),
    };
    let remote = remote
        .parse()
        .ok()
        .filter(|port| *port != 0)
        .ok_or(EXPECTED)?;
    Ok(Ports { local, remote })
}

impl ForwardArgs {
    /// Runs until it is interrupted, or the person may no longer open the tunnel.
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let client = TunnelClient::new(ctx.client()?)?;
        let Ports { remote, .. } = self.port;
        let input = NewTunnel {
            task: self.task,
            port: Some(remote),
            ..NewTunnel::default()
        };
        // It is never connected, and only shows that tunnels can be opened.
        let first = client.open(input.clone()).await?;
        let listener = listen(self.port, &first).await?;
        let address = listener.local_addr()?;
        ctx.print(&json!({ "address": address, "port": remote }), |_| {
            format!(
                "Forwarding {address} to port {remote} of {}, on {}. Press Ctrl-C to stop.",
                input.task, first.worker
            )
        });

        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let (connection, _) = accepted.context("cannot accept a connection")?;
                    connections.spawn(forward(client.clone(), input.clone(), connection));
                }
                Some(ended) = connections.join_next() => report(ended?)?,
            }
        }
    }
}

/// Without a choice, this takes the same port if it can. That would be the task's own port if the
/// task runs unconfined on this machine.
async fn listen(ports: Ports, tunnel: &Tunnel) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let is_here = nix::unistd::gethostname().is_ok_and(|name| name == tunnel.hostname.as_str());
    if ports.local.is_none()
        && (tunnel.sandboxed || !is_here)
        && let Ok(listener) = bind(ports.remote).await
    {
        return Ok(listener);
    }
    let port = ports.local.unwrap_or(0);
    bind(port)
        .await
        .with_context(|| format!("cannot listen on port {port}"))
}

async fn forward(client: TunnelClient, input: NewTunnel, mut local: TcpStream) -> Result<()> {
    let connection = client.connect(&client.open(input).await?).await?;
    local.set_nodelay(true)?;
    let (reader, writer) = local.split();
    let mut mask = CookieMask::START;
    let chunks = ReaderStream::with_capacity(reader, TUNNEL_CHUNK_BYTES).map_ok(move |chunk| {
        let mut chunk = Vec::from(chunk);
        mask.apply(&mut chunk);
        std::io::Cursor::new(chunk)
    });
    let reader = StreamReader::new(chunks);
    connection
        .relay(reader, stream::pending(), writer, tokio::io::sink())
        .await?;
    Ok(())
}

/// Fails if no later connection could work either. A local program that hangs up is no error.
fn report(ended: Result<()>) -> Result<()> {
    let Err(Ok(problem)) = ended.map_err(|error| error.downcast::<Problem>()) else {
        return Ok(());
    };
    if matches!(
        problem.code,
        Code::Unauthenticated | Code::Forbidden | Code::NotFound
    ) {
        return Err(problem.into());
    }
    errln!("warning: {problem}");
    Ok(())
}
