//! A tunnel's stream to the server.

use anyhow::{Context, anyhow};
use belay_protocol::limits::TUNNEL_CHUNK_BYTES;
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{HEARTBEAT_INTERVAL, SILENCE_TIMEOUT, TunnelFrame, TunnelHello};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::dial::{Client, status_to_error};
use crate::uplink;
use crate::worker_state::WorkerState;

const MAX_QUEUED_FRAMES: usize = 4;

pub struct Input {
    frames: Streaming<TunnelFrame>,
    _connection: Client,
}

pub struct Output(mpsc::Sender<Frame>);

pub async fn dial(worker: &WorkerState, hello: TunnelHello) -> anyhow::Result<(Input, Output)> {
    let (sender, queued) = mpsc::channel(MAX_QUEUED_FRAMES);
    let output = Output(sender);
    output.send(Frame::Hello(hello)).await?;
    // A reverse proxy closes a silent stream.
    let mut heartbeats = interval_at(Instant::now() + HEARTBEAT_INTERVAL, HEARTBEAT_INTERVAL);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let frames = ReceiverStream::new(queued)
        .timeout_repeating(heartbeats)
        .map(|frame| TunnelFrame { frame: frame.ok() });

    let credential = worker.credential();
    let mut request = tonic::Request::new(frames);
    let authorization = uplink::bearer(&credential.token)?;
    request
        .metadata_mut()
        .insert("authorization", authorization);
    let mut client = credential.connect().await?;
    let reply = timeout(SILENCE_TIMEOUT, client.tunnel(request))
        .await
        .context("the server does not answer")?;
    let input = Input {
        frames: reply.map_err(status_to_error)?.into_inner(),
        _connection: client,
    };
    Ok((input, output))
}

impl Input {
    /// `None` once the server has closed the tunnel, or the connection is lost.
    pub async fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(frame) = self.frames.message().await.ok()??.frame {
                return Some(frame);
            }
        }
    }
}

impl Output {
    /// Waits while the client is behind.
    pub async fn send(&self, frame: Frame) -> anyhow::Result<()> {
        self.0.send(frame).await.map_err(|_| closed_error())
    }
}

pub fn closed_error() -> anyhow::Error {
    anyhow!("The tunnel is closed.")
}

/// The result is empty at the end. Canceling the call loses nothing.
pub async fn read_chunk(source: &mut (impl AsyncRead + Unpin)) -> std::io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(TUNNEL_CHUNK_BYTES);
    source.read_buf(&mut chunk).await?;
    Ok(chunk)
}
