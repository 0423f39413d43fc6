//! Passes a tunnel's output to its client. A resumable terminal outlives its client, and replays
//! its latest output to the next one.

use std::collections::VecDeque;
use std::time::Duration;

use belay_protocol::worker::TunnelStart;
use belay_protocol::worker::tunnel_frame::Frame;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::app::tunnel_dialer::TunnelStream;
use crate::app::tunnel_sessions::{AttachRequest, Attachment};
use crate::{Error, Result};

const FIRST_CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a resumable terminal is kept without a client.
const RESUME_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Keeps a program that prints without end from using a core while nobody watches.
const DETACHED_FRAME_INTERVAL: Duration = Duration::from_millis(1);
const MAX_REPLAY_BYTES: usize = 128 * 1024;
const MAX_QUEUED_FRAMES: usize = 4;

pub(super) struct Relay {
    attach_requests: mpsc::Receiver<AttachRequest>,
    is_resumable: bool,
    client: Option<Client>,
    replay: VecDeque<u8>,
    close: CancellationToken,
}

struct Client {
    output: mpsc::Sender<Frame>,
    interruption: oneshot::Sender<Error>,
}

impl Relay {
    pub fn new(attach_requests: mpsc::Receiver<AttachRequest>, is_resumable: bool) -> Self {
        Self {
            attach_requests,
            is_resumable,
            client: None,
            replay: VecDeque::new(),
            close: CancellationToken::new(),
        }
    }

    /// Returns when the tunnel has ended, which it does at the latest when `right_lost` does.
    pub async fn run(mut self, stream: TunnelStream, right_lost: impl Future<Output = Error>) {
        let close = self.close.clone();
        let error = tokio::select! {
            error = right_lost => error,
            () = stream.lease.link_closed() => worker_lost(),
            () = close.cancelled() => Error::conflict("The tunnel is closed."),
            relayed = self.relay(stream.input, stream.output) => match relayed {
                Ok(()) => return,
                Err(error) => error,
            },
        };
        self.interrupt_client(error);
    }

    async fn relay(
        &mut self,
        input: mpsc::Sender<Frame>,
        mut output: BoxStream<'static, Frame>,
    ) -> Result<()> {
        let Ok(Some(first)) = timeout(FIRST_CLIENT_TIMEOUT, self.attach_requests.recv()).await
        else {
            return Ok(());
        };
        let start = Frame::Start(TunnelStart {});
        input.send(start).await.map_err(|_| worker_lost())?;
        self.attach(first, &input);

        let mut expires_at = Instant::now();
        loop {
            let client = self.client.as_ref().map(|client| client.output.clone());
            tokio::select! {
                Some(request) = self.attach_requests.recv() => {
                    if self.is_resumable {
                        self.attach(request, &input);
                    }
                }
                () = sleep_until(expires_at), if client.is_none() => return Ok(()),
                step = next_step(client.as_ref(), &mut output) => match step {
                    Step::ClientLeft if self.is_resumable => {
                        self.client = None;
                        expires_at = Instant::now() + RESUME_TIMEOUT;
                    }
                    Step::ClientLeft => return Ok(()),
                    Step::WorkerLeft => return Err(worker_lost()),
                    Step::Output(frame, slot) => {
                        let is_last = matches!(frame, Frame::End(_));
                        self.remember(&frame);
                        if let Some(slot) = slot {
                            slot.send(frame);
                        }
                        if is_last {
                            return Ok(());
                        }
                    }
                },
            }
        }
    }

    fn attach(&mut self, request: AttachRequest, input: &mpsc::Sender<Frame>) {
        self.interrupt_client(Error::conflict("The terminal is open in another window."));
        let (output, frames) = mpsc::channel(MAX_QUEUED_FRAMES);
        let (interruption, interrupted) = oneshot::channel();
        self.client = Some(Client {
            output,
            interruption,
        });
        // If the client has gone, its output closes.
        let _ = request.send(Attachment {
            replay: self.replay.iter().copied().collect(),
            input: input.clone(),
            output: frames,
            interruption: interrupted,
            close: self.close.clone(),
        });
    }

    fn interrupt_client(&mut self, error: Error) {
        if let Some(client) = self.client.take() {
            let _ = client.interruption.send(error);
        }
    }

    fn remember(&mut self, frame: &Frame) {
        if let (true, Frame::Data(bytes)) = (self.is_resumable, frame) {
            self.replay.extend(bytes);
            let excess = self.replay.len().saturating_sub(MAX_REPLAY_BYTES);
            self.replay.drain(..excess);
        }
    }
}

enum Step<'a> {
    /// With room for it in the client's queue, if there is a client.
    Output(Frame, Option<mpsc::Permit<'a, Frame>>),
    ClientLeft,
    WorkerLeft,
}

/// Reads no frame before the client has room for it, so canceling this loses nothing.
async fn next_step<'a>(
    client: Option<&'a mpsc::Sender<Frame>>,
    output: &mut BoxStream<'static, Frame>,
) -> Step<'a> {
    let Some(client) = client else {
        tokio::time::sleep(DETACHED_FRAME_INTERVAL).await;
        let frame = output.next().await;
        return frame.map_or(Step::WorkerLeft, |frame| Step::Output(frame, None));
    };
    let Ok(slot) = client.reserve().await else {
        return Step::ClientLeft;
    };
    tokio::select! {
        frame = output.next() => frame.map_or(Step::WorkerLeft, |frame| Step::Output(frame, Some(slot))),
        () = client.closed() => Step::ClientLeft,
    }
}

fn worker_lost() -> Error {
    Error::conflict("The tunnel is closed: the worker has disconnected, or the server is stopping.")
}
