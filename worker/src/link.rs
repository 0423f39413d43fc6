//! The worker's one stream to the server: hello, heartbeats, and dialling again when it ends.

use std::convert::Infallible;
use std::env::consts::{ARCH, OS};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use belay_protocol::VERSION;
use belay_protocol::disk::Space;
use belay_protocol::worker::{Down, HEARTBEAT, Hello, PROTOCOL, SILENCE, Vitals, down, up};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::backoff::Backoff;
use crate::credential;
use crate::dial::{self, Refusal, explain};
use crate::lanes::Lanes;
use crate::machine::Machine;
use crate::runtimes::Catalog;
use crate::uplink::Uplink;

pub async fn maintain(machine: &Machine, lanes: &Lanes) -> Refusal {
    let mut backoff = Backoff::new();
    let mut logged = None;
    loop {
        let Err(error) = converse(machine, lanes, &mut logged).await else { continue };
        let cause = match error.downcast() {
            Ok(refusal) => return refusal,
            Err(error) => format!("{error:#}"),
        };
        if logged.as_ref() != Some(&cause) {
            tracing::warn!("no link to the server: {cause}; agents keep running, and the worker keeps dialling");
            logged = Some(cause);
        }
        backoff.wait().await;
    }
}

/// Ends without an error only when there is a new token to dial with.
async fn converse(machine: &Machine, lanes: &Lanes, logged: &mut Option<String>) -> anyhow::Result<()> {
    lanes.loaded().await;
    let worker = machine.credential();
    let mut client = worker.connect().await?;
    let (uplink, frames) = Uplink::new(client.clone(), &worker.token)?;
    let uplink = Arc::new(uplink);
    let _closing = uplink.closed.clone().drop_guard();

    let mut catalog = machine.catalog.subscribe();
    let hello = Hello {
        protocol: PROTOCOL,
        version: VERSION.to_owned(),
        platform: format!("{OS}-{ARCH}"),
        hostname: credential::hostname(),
        offer: Some(catalog.borrow_and_update().offer()),
        lanes: lanes.observe(),
    };
    let observed = hello.lanes.clone();
    uplink.send(up::Frame::Hello(hello)).await;
    let opening = timeout(SILENCE, client.link(uplink.authorized(ReceiverStream::new(frames))));
    let opened = opening.await.map_err(|_| anyhow!("the server does not answer; {}", dial::PASS_GRPC))?;
    let mut stream = opened.map_err(explain)?.into_inner();
    let Some(down::Frame::Welcome(welcome)) = receive(&mut stream).await? else { bail!("the server sent no welcome") };
    if let Some(token) = welcome.new_token.as_ref().filter(|token| **token != worker.token) {
        match credential::set_token(&machine.home, token) {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!("the worker keeps its old token: {error:#}"),
        }
    }
    uplink.send(vitals(machine, lanes)).await;
    lanes.reconcile(&observed, &welcome, &uplink);
    machine.uplink.send_replace(Some(uplink.clone()));
    tracing::info!("the worker {} is linked to {}", worker.name, worker.url);
    *logged = None;

    tokio::select! {
        ended = listen(&mut stream, lanes, &uplink) => ended.map(drop),
        never = speak(&uplink, catalog, || vitals(machine, lanes)) => match never {},
        () = uplink.closed.cancelled() => bail!("a lane needs a new hello"),
    }
}

async fn listen(stream: &mut Streaming<Down>, lanes: &Lanes, uplink: &Arc<Uplink>) -> anyhow::Result<Infallible> {
    loop {
        match receive(stream).await? {
            Some(down::Frame::Command(command)) => lanes.dispatch(command, uplink),
            Some(down::Frame::Stored(stored)) => lanes.stored(&stored),
            Some(down::Frame::Heartbeat(_) | down::Frame::Welcome(_)) | None => {}
        }
    }
}

async fn speak(
    uplink: &Uplink,
    mut catalog: watch::Receiver<Arc<Catalog>>,
    heartbeat: impl Fn() -> up::Frame,
) -> Infallible {
    loop {
        let frame = match timeout(HEARTBEAT, catalog.changed()).await {
            Ok(_) => up::Frame::Offer(catalog.borrow_and_update().offer()),
            Err(_) => heartbeat(),
        };
        uplink.send(frame).await;
    }
}

fn vitals(machine: &Machine, lanes: &Lanes) -> up::Frame {
    let disk_free_bytes = Space::of(machine.home.folder()).ok().map(|space| space.free);
    up::Frame::Vitals(Vitals { journal_backlog_bytes: lanes.backlog(), disk_free_bytes })
}

/// `None` is a frame that this worker is too old to know.
async fn receive(stream: &mut Streaming<Down>) -> anyhow::Result<Option<down::Frame>> {
    let message = timeout(SILENCE, stream.message()).await.map_err(|_| anyhow!("the server has gone silent"))?;
    Ok(message.map_err(explain)?.context("the server closed the stream")?.frame)
}
