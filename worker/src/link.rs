//! The worker's one stream to the server: the hello, heartbeats, and reconnecting when the stream
//! ends.

use std::convert::Infallible;
use std::env::consts::{ARCH, OS};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use belay_protocol::VERSION;
use belay_protocol::disk::DiskSpace;
use belay_protocol::worker::{
    HEARTBEAT_INTERVAL, Hello, NodeStats, PROTOCOL, SILENCE_TIMEOUT, ServerFrame, server_frame,
    worker_frame,
};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::backoff::Backoff;
use crate::credential;
use crate::dial::{self, Rejection, status_to_error};
use crate::lane_registry::LaneRegistry;
use crate::runtimes::RuntimeCatalog;
use crate::tunnels::Tunnels;
use crate::uplink::Uplink;
use crate::worker_state::WorkerState;

/// Keeps a link to the server open. Returns only when the server rejects this worker.
pub async fn maintain(worker: &Arc<WorkerState>, lanes: &LaneRegistry) -> Rejection {
    let mut backoff = Backoff::new();
    let mut last_logged_error = None;
    loop {
        let Err(error) = run_link(worker, lanes, &mut last_logged_error).await else {
            continue;
        };
        let cause = match error.downcast() {
            Ok(rejection) => return rejection,
            Err(error) => format!("{error:#}"),
        };
        if last_logged_error.as_ref() != Some(&cause) {
            tracing::warn!(
                "no link to the server: {cause}; agents keep running, and the worker keeps \
                 reconnecting"
            );
            last_logged_error = Some(cause);
        }
        backoff.wait().await;
    }
}

/// Runs one link. Returns `Ok` only when there is a new token to reconnect with.
async fn run_link(
    worker: &Arc<WorkerState>,
    lanes: &LaneRegistry,
    last_logged_error: &mut Option<String>,
) -> anyhow::Result<()> {
    lanes.wait_until_loaded().await;
    let credential = worker.credential();
    let mut client = credential.connect().await?;
    let (uplink, frames) = Uplink::new(client.clone(), &credential.token)?;
    let uplink = Arc::new(uplink);
    let _closing = uplink.closed.clone().drop_guard();

    let mut catalog = worker.catalog.subscribe();
    let hello = Hello {
        protocol: PROTOCOL,
        version: VERSION.to_owned(),
        platform: format!("{OS}-{ARCH}"),
        hostname: credential::hostname(),
        node_info: Some(catalog.borrow_and_update().node_info()),
        lanes: lanes.observe(),
        data_dir: worker.data_dir.path().display().to_string(),
        answers_pings: true,
    };
    let observed = hello.lanes.clone();
    uplink.send(worker_frame::Frame::Hello(hello)).await;
    let opening = timeout(
        SILENCE_TIMEOUT,
        client.link(uplink.authorized(ReceiverStream::new(frames))),
    );
    let opened = opening
        .await
        .map_err(|_| anyhow!("the server does not answer; {}", dial::GRPC_PROXY_ADVICE))?;
    let mut stream = opened.map_err(status_to_error)?.into_inner();
    let Some(server_frame::Frame::Welcome(welcome)) = receive(&mut stream).await? else {
        bail!("the server sent no welcome")
    };
    if let Some(token) = welcome
        .new_token
        .as_ref()
        .filter(|token| **token != credential.token)
    {
        match credential::set_token(&worker.data_dir, token) {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!("the worker keeps its old token: {error:#}"),
        }
    }
    uplink.send(stats_frame(worker, lanes)).await;
    lanes.reconcile(&observed, &welcome, &uplink);
    worker.uplink.send_replace(Some(uplink.clone()));
    tracing::info!(
        "the worker {} is linked to {}",
        credential.name,
        credential.url
    );
    *last_logged_error = None;

    tokio::select! {
        Err(error) = receive_commands(&mut stream, lanes, Tunnels::new(worker), &uplink) => Err(error),
        never = send_heartbeats(&uplink, catalog, || stats_frame(worker, lanes)) => match never {},
        () = uplink.closed.cancelled() => bail!("a lane needs a new hello"),
    }
}

async fn receive_commands(
    stream: &mut Streaming<ServerFrame>,
    lanes: &LaneRegistry,
    mut tunnels: Tunnels,
    uplink: &Arc<Uplink>,
) -> anyhow::Result<Infallible> {
    loop {
        match receive(stream).await? {
            Some(server_frame::Frame::Command(command)) => lanes.dispatch(command, uplink),
            Some(server_frame::Frame::Stored(stored)) => lanes.set_stored(&stored),
            Some(server_frame::Frame::OpenTunnel(request)) => tunnels.open(request),
            Some(server_frame::Frame::CloseTunnel(request)) => tunnels.close(&request.id),
            Some(server_frame::Frame::Ping(ping)) => {
                uplink.send_if_idle(worker_frame::Frame::Pong(ping))
            }
            Some(server_frame::Frame::Heartbeat(_) | server_frame::Frame::Welcome(_)) | None => {}
        }
    }
}

async fn send_heartbeats(
    uplink: &Uplink,
    mut catalog: watch::Receiver<Arc<RuntimeCatalog>>,
    heartbeat: impl Fn() -> worker_frame::Frame,
) -> Infallible {
    loop {
        let frame = match timeout(HEARTBEAT_INTERVAL, catalog.changed()).await {
            Ok(_) => worker_frame::Frame::NodeInfo(catalog.borrow_and_update().node_info()),
            Err(_) => heartbeat(),
        };
        uplink.send(frame).await;
    }
}

fn stats_frame(worker: &WorkerState, lanes: &LaneRegistry) -> worker_frame::Frame {
    let disk_free_bytes = DiskSpace::measure(worker.data_dir.path())
        .ok()
        .map(|space| space.free);
    worker_frame::Frame::NodeStats(NodeStats {
        journal_backlog_bytes: lanes.backlog(),
        disk_free_bytes,
    })
}

/// Returns `None` for a frame that this worker is too old to know.
async fn receive(
    stream: &mut Streaming<ServerFrame>,
) -> anyhow::Result<Option<server_frame::Frame>> {
    let message = timeout(SILENCE_TIMEOUT, stream.message())
        .await
        .map_err(|_| anyhow!("the server has gone silent"))?;
    Ok(message
        .map_err(status_to_error)?
        .context("the server closed the stream")?
        .frame)
}
