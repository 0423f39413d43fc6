//! The gRPC transport, which workers connect to. It only moves frames between a stream and its [`Link`].

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{self, Next};
use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::{MAX_FRAME_BYTES, MAX_SMALL_REQUEST_BYTES};
use belay_protocol::worker::workers_server::{Workers, WorkersServer};
use belay_protocol::worker::{
    self as wire, HEARTBEAT_INTERVAL, SILENCE_TIMEOUT, ServerFrame, WorkerFrame, server_frame,
    tunnel_frame, worker_frame,
};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, timeout, timeout_at};
use tokio_stream::wrappers::ReceiverStream;
use tonic::metadata::MetadataValue;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use super::http;
use super::http::{Peer, input};
use crate::Error;
use crate::app::App;
use crate::app::connected_machines::Machine;
use crate::worker_link::{Admission, Link};

/// Frames that have already arrived share a transaction, up to this many.
const MAX_FRAMES_PER_WRITE: usize = 16;
const MAX_QUEUED_FRAMES: usize = 16;
/// How often the reports that wait for disk space are tried again.
const HELD_REPORTS_INTERVAL: Duration = Duration::from_millis(500);
/// These calls authenticate first, and then put a timeout on each read themselves.
const STREAMING_CALLS: [&str; 3] = ["/Link", "/PutBlob", "/Tunnel"];

type Outbound = mpsc::Sender<Result<ServerFrame, Status>>;

pub fn router(app: Arc<App>) -> Router {
    // A worker measures a frame's contents, so allow for the framing around them.
    let service =
        WorkersServer::new(Service { app }).max_decoding_message_size(2 * MAX_FRAME_BYTES);
    let router = Routes::new(service).into_axum_router().reset_fallback();
    router
        .route_layer(middleware::from_fn(limit_unary_calls))
        .route_layer(middleware::from_fn(require_http2))
}

/// A unary call is read whole before its token is checked, so it gets the size and time limits of
/// any other unauthenticated request.
async fn limit_unary_calls(
    request: axum::extract::Request,
    next: Next,
) -> axum::response::Response {
    if STREAMING_CALLS
        .iter()
        .any(|stream| request.uri().path().ends_with(stream))
    {
        return next.run(request).await;
    }
    let detail = format!(
        "A worker's call is limited to {} KiB.",
        MAX_SMALL_REQUEST_BYTES / 1024
    );
    let (parts, body) = request.into_parts();
    let refusal = async { Err(Error::new(Code::LimitExceeded, detail)) };
    match input::read_body(body, MAX_SMALL_REQUEST_BYTES, refusal).await {
        Ok((bytes, _)) => {
            next.run(axum::extract::Request::from_parts(parts, bytes.into()))
                .await
        }
        Err(error) => to_status(error).into_http(),
    }
}

/// HTTP/1 would lose a reply's trailers, and so use up a join token without enrolling the worker.
async fn require_http2(request: axum::extract::Request, next: Next) -> axum::response::Response {
    if request.version() == axum::http::Version::HTTP_2 {
        return next.run(request).await;
    }
    let advice = "A reverse proxy passes this call on as HTTP/1. It must pass /belay.worker.Workers/ on as gRPC.";
    Status::unavailable(advice).into_http()
}

struct Service {
    app: Arc<App>,
}

/// A worker gives up only on `UNAUTHENTICATED` and `FAILED_PRECONDITION`.
fn to_status(error: Error) -> Status {
    if error.is_server_fault() {
        tracing::error!("{error:#}");
    }
    let code = match error.code() {
        Code::Unauthenticated | Code::TokenUsed => tonic::Code::Unauthenticated,
        Code::ProtocolMismatch => tonic::Code::FailedPrecondition,
        Code::InvalidInput | Code::LimitExceeded => tonic::Code::InvalidArgument,
        Code::NameTaken => tonic::Code::AlreadyExists,
        Code::Conflict => tonic::Code::Aborted,
        _ => tonic::Code::Unavailable,
    };
    Status::new(code, error.to_string())
}

fn duplicate_status(message: String) -> Status {
    let mut status = Status::failed_precondition(message);
    status.metadata_mut().insert(
        wire::DUPLICATE_METADATA_KEY,
        MetadataValue::from_static("true"),
    );
    status
}

fn silence_timeout() -> Status {
    Status::deadline_exceeded(format!(
        "The worker sent nothing for {} seconds.",
        SILENCE_TIMEOUT.as_secs()
    ))
}

impl Service {
    async fn authenticate<T>(&self, request: Request<T>) -> Result<(WorkerId, T), Status> {
        let (metadata, _, body) = request.into_parts();
        let token = http::bearer(&metadata.into_headers()).unwrap_or_default();
        Ok((self.app.admit_worker(token).await.map_err(to_status)?, body))
    }
}

#[tonic::async_trait]
impl Workers for Service {
    type LinkStream = ReceiverStream<Result<ServerFrame, Status>>;
    type TunnelStream = BoxStream<'static, Result<wire::TunnelFrame, Status>>;

    async fn join(
        &self,
        request: Request<wire::JoinRequest>,
    ) -> Result<Response<wire::JoinReply>, Status> {
        self.app
            .join(request.into_inner())
            .await
            .map(Response::new)
            .map_err(to_status)
    }

    async fn check(
        &self,
        request: Request<wire::CheckRequest>,
    ) -> Result<Response<wire::CheckReply>, Status> {
        self.authenticate(request).await?;
        let version = belay_protocol::VERSION.to_owned();
        let now = belay_protocol::time::Time::now().millis();
        Ok(Response::new(wire::CheckReply {
            protocol: wire::PROTOCOL,
            version,
            now,
        }))
    }

    async fn link(
        &self,
        request: Request<Streaming<WorkerFrame>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        let peer = request.extensions().get::<Peer>();
        let address = peer.map(|peer| peer.address.ip());
        let (worker, frames) = self.authenticate(request).await?;
        let (outbound, replies) = mpsc::channel(MAX_QUEUED_FRAMES);
        let app = self.app.clone();
        // This task ends when the reply stream is dropped or the worker stops sending.
        tokio::spawn(async move {
            if let Err(status) = serve_link(&app, worker, address, frames, &outbound).await {
                tracing::info!(%worker, "a worker's stream ended: {}", status.message());
                let _ = outbound.send_timeout(Err(status), SILENCE_TIMEOUT).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(replies)))
    }

    async fn tunnel(
        &self,
        request: Request<Streaming<wire::TunnelFrame>>,
    ) -> Result<Response<Self::TunnelStream>, Status> {
        let (worker, frames) = self.authenticate(request).await?;
        let mut frames = frames
            .take_while(|frame| std::future::ready(frame.is_ok()))
            .filter_map(|frame| std::future::ready(frame.ok().and_then(|frame| frame.frame)))
            .boxed();
        let first = timeout(SILENCE_TIMEOUT, frames.next()).await;
        let Ok(Some(tunnel_frame::Frame::Hello(hello))) = first else {
            return Err(Status::invalid_argument("A tunnel must open with a hello."));
        };
        let input = self
            .app
            .tunnel_dialer
            .accept(worker, hello, frames)
            .map_err(to_status)?;
        // The first heartbeat makes a reverse proxy pass the headers on, and the others keep it from
        // closing the stream.
        let heartbeat = stream::iter([None]);
        let rest = stream::unfold(input, |mut input| async move {
            match timeout(HEARTBEAT_INTERVAL, input.recv()).await {
                Ok(frame) => Some((Some(frame?), input)),
                Err(_) => Some((None, input)),
            }
        });
        let replies = heartbeat
            .chain(rest)
            .map(|frame| Ok(wire::TunnelFrame { frame }));
        Ok(Response::new(replies.boxed()))
    }

    async fn put_blob(
        &self,
        request: Request<Streaming<wire::BlobChunk>>,
    ) -> Result<Response<wire::StoredBlob>, Status> {
        let (worker, mut chunks) = self.authenticate(request).await?;
        let mut incoming = self.app.receive_output().await.map_err(to_status)?;
        while let Some(chunk) = timeout(SILENCE_TIMEOUT, chunks.message())
            .await
            .map_err(|_| silence_timeout())??
        {
            self.app
                .require_room_for(worker, &chunk)
                .await
                .map_err(to_status)?;
            incoming.write(&chunk.data).await.map_err(to_status)?;
        }
        self.app
            .store_output(worker, incoming)
            .await
            .map(Response::new)
            .map_err(to_status)
    }
}

async fn serve_link(
    app: &Arc<App>,
    worker: WorkerId,
    address: Option<IpAddr>,
    mut frames: Streaming<WorkerFrame>,
    outbound: &Outbound,
) -> Result<(), Status> {
    let Some(WorkerFrame {
        frame: Some(worker_frame::Frame::Hello(hello)),
    }) = timeout(SILENCE_TIMEOUT, frames.message())
        .await
        .map_err(|_| silence_timeout())??
    else {
        return Err(Status::invalid_argument("A stream must open with a Hello."));
    };
    let admission = tokio::select! {
        biased;
        admission = app.admit_machine(worker, &hello, address) => admission.map_err(to_status)?,
        () = outbound.closed() => return Ok(()),
    };
    let machine = match admission {
        Admission::Admitted(claim) => claim,
        Admission::Duplicate(message) => return Err(duplicate_status(message)),
    };
    let tunnel_requests = app.tunnel_dialer.add_link(worker);
    let (link, welcome) = app.hello(worker, hello).await.map_err(to_status)?;
    let ended = async {
        send(outbound, server_frame::Frame::Welcome(welcome)).await?;
        tokio::select! {
            ended = receive(&link, &machine, frames, outbound) => ended,
            ended = send_pings(&machine, outbound) => ended,
            ended = send_tunnel_requests(tunnel_requests, outbound) => ended,
            ended = send_commands(&link, outbound) => ended,
            () = outbound.closed() => Ok(()),
        }
    };
    let ended = ended.await;
    drop(machine);
    link.close().await.map_err(to_status)?;
    ended
}

async fn send(outbound: &Outbound, frame: server_frame::Frame) -> Result<(), Status> {
    let sent = outbound
        .send_timeout(Ok(ServerFrame { frame: Some(frame) }), SILENCE_TIMEOUT)
        .await;
    sent.map_err(|_| Status::unavailable("The worker no longer reads its stream."))
}

/// Stores frames one write at a time, and ends the stream if a write fails. So a cursor never moves
/// past a report that was lost.
async fn receive(
    link: &Link,
    machine: &Machine,
    frames: Streaming<WorkerFrame>,
    outbound: &Outbound,
) -> Result<(), Status> {
    let mut batches = frames.ready_chunks(MAX_FRAMES_PER_WRITE);
    let mut retries = tokio::time::interval(HELD_REPORTS_INTERVAL);
    retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut silent_at = Instant::now() + SILENCE_TIMEOUT;
    loop {
        let batch = tokio::select! {
            batch = timeout_at(silent_at, batches.next()) => batch.map_err(|_| silence_timeout())?,
            _ = retries.tick(), if link.has_held_reports() => {
                apply_all(link, link.take_held_reports(), outbound).await?;
                continue;
            }
        };
        let Some(batch) = batch else {
            return Ok(());
        };
        let mut frames = VecDeque::new();
        for message in batch {
            frames.extend(message?.frame);
        }
        for frame in &frames {
            machine.record_frame(frame);
        }
        apply_all(link, frames, outbound).await?;
        silent_at = Instant::now() + SILENCE_TIMEOUT;
    }
}

async fn apply_all(
    link: &Link,
    mut frames: VecDeque<worker_frame::Frame>,
    outbound: &Outbound,
) -> Result<(), Status> {
    while !frames.is_empty() {
        for stored in link.apply(&mut frames).await.map_err(to_status)? {
            send(outbound, server_frame::Frame::Stored(stored)).await?;
        }
    }
    Ok(())
}

async fn send_pings(machine: &Machine, outbound: &Outbound) -> Result<(), Status> {
    let mut number = 0;
    loop {
        number = machine.next_ping(number).await;
        send(outbound, server_frame::Frame::Ping(wire::Ping { number })).await?;
    }
}

async fn send_tunnel_requests(
    mut requests: mpsc::Receiver<server_frame::Frame>,
    outbound: &Outbound,
) -> Result<(), Status> {
    while let Some(request) = requests.recv().await {
        send(outbound, request).await?;
    }
    // A newer stream has replaced this one, and `send_commands` says so.
    std::future::pending().await
}

async fn send_commands(link: &Link, outbound: &Outbound) -> Result<(), Status> {
    let mut changes = link.changes();
    let mut position = 0;
    loop {
        let commands = link.commands_after(position).await.map_err(to_status)?;
        if commands.is_empty() {
            while timeout(HEARTBEAT_INTERVAL, changes.changed())
                .await
                .is_err()
            {
                send(outbound, server_frame::Frame::Heartbeat(wire::Heartbeat {})).await?;
            }
        }
        for (command_position, command) in commands {
            send(outbound, server_frame::Frame::Command(command)).await?;
            position = command_position;
        }
    }
}
