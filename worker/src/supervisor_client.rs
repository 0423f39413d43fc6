//! The worker's client for a supervisor's socket. Starts a supervisor if none is alive.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{
    Greeting, Notice, PROTOCOL, Reply, Request, Shutdown, decode_frame, encode_frame, notice,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

/// Longer than a sweep can take.
const STOP_TIMEOUT: Duration = Duration::from_secs(45);

type PendingRequest = (Action, oneshot::Sender<Reply>);

#[derive(Clone)]
pub struct Connection {
    requests: mpsc::Sender<PendingRequest>,
    /// The journal's end offset. The channel closes with the connection.
    pub end: watch::Receiver<u64>,
    _relay: Arc<AbortOnDropHandle<()>>,
}

pub struct Attached {
    pub connection: Connection,
    pub greeting: Greeting,
    /// No supervisor was alive, so this one is new.
    pub started: bool,
}

/// Connects to the supervisor of `folder`. If none is alive, starts one, which first kills whatever
/// the previous one left running.
pub async fn attach(folder: &Path, belay: &Path) -> anyhow::Result<Attached> {
    if let Ok(attached) = connect(folder).await {
        return Ok(attached);
    }
    let sweep = std::env::vars_os().filter(|(name, _)| name == belay_supervisor::SWEEP_VARIABLE);
    let mut command = tokio::process::Command::new(belay);
    command
        .arg("supervise")
        .arg(folder)
        .env_clear()
        .envs(sweep)
        .stdin(std::process::Stdio::null())
        .process_group(0);
    let output = command
        .output()
        .await
        .with_context(|| format!("cannot start {}", belay.display()))?;
    // If this supervisor failed to start, one that the previous worker was starting may have the
    // lock.
    match connect(folder).await {
        Ok(attached) => Ok(Attached {
            started: output.status.success(),
            ..attached
        }),
        Err(error) if output.status.success() => {
            Err(error.context("the new supervisor does not answer"))
        }
        Err(_) => {
            bail!(
                "cannot start a supervisor ({}): {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            )
        }
    }
}

/// Stops the supervisor of `folder` with all its descendants. Returns whether one was alive.
pub async fn stop(folder: &Path, belay: &Path, reason: &str) -> anyhow::Result<bool> {
    let stopping = async {
        let Attached {
            connection,
            started,
            ..
        } = attach(folder, belay).await?;
        connection
            .shut_down(Shutdown {
                only_if_idle: false,
                reason: reason.to_owned(),
            })
            .await;
        Ok(!started)
    };
    tokio::time::timeout(STOP_TIMEOUT, stopping)
        .await
        .context("its supervisor does not answer")?
}

impl Connection {
    /// `None` means that the connection ended first, so the request may or may not have been
    /// performed.
    pub async fn request(&self, action: Action) -> Option<Reply> {
        let (reply_sender, reply_receiver) = oneshot::channel();
        self.requests.send((action, reply_sender)).await.ok()?;
        reply_receiver.await.ok()
    }

    /// Returns when the supervisor has exited, or has refused to.
    pub async fn shut_down(&self, shutdown: Shutdown) {
        if self
            .request(Action::Shutdown(shutdown))
            .await
            .is_some_and(|reply| reply.refusal.is_none())
        {
            self.closed().await;
        }
    }

    pub async fn closed(&self) {
        self.requests.closed().await;
    }

    pub fn is_open(&self) -> bool {
        !self.requests.is_closed()
    }
}

async fn connect(folder: &Path) -> anyhow::Result<Attached> {
    let stream = belay_supervisor::connect(folder)?;
    stream.set_nonblocking(true)?;
    let mut socket = Socket {
        stream: UnixStream::from_std(stream)?,
        received: Vec::new(),
    };
    let notice::Payload::Greeting(greeting) = socket.next_notice().await? else {
        bail!("the supervisor sent no greeting")
    };
    ensure!(
        greeting.protocol <= PROTOCOL,
        "the supervisor was started by a newer version of Belay"
    );
    let (requests, request_queue) = mpsc::channel(16);
    let (end_sender, end) = watch::channel(greeting.end);
    let relay = tokio::spawn(async move {
        let Err(error) = socket.relay(request_queue, end_sender).await;
        tracing::debug!("a supervisor's socket closed: {error}");
    });
    let connection = Connection {
        requests,
        end,
        _relay: Arc::new(AbortOnDropHandle::new(relay)),
    };
    Ok(Attached {
        connection,
        greeting,
        started: false,
    })
}

struct Socket {
    stream: UnixStream,
    received: Vec<u8>,
}

impl Socket {
    async fn next_notice(&mut self) -> anyhow::Result<notice::Payload> {
        loop {
            match decode_frame(&mut self.received)? {
                Some(Notice {
                    payload: Some(payload),
                }) => return Ok(payload),
                Some(Notice { payload: None }) => {}
                None => {
                    ensure!(
                        self.stream.read_buf(&mut self.received).await? > 0,
                        "the supervisor closed the connection"
                    )
                }
            }
        }
    }

    async fn relay(
        mut self,
        mut request_queue: mpsc::Receiver<PendingRequest>,
        end_sender: watch::Sender<u64>,
    ) -> anyhow::Result<std::convert::Infallible> {
        let mut unanswered = VecDeque::new();
        loop {
            tokio::select! {
                Some((action, reply_sender)) = request_queue.recv() => {
                    self.stream.write_all(&encode_frame(&Request { action: Some(action) })).await?;
                    unanswered.push_back(reply_sender);
                }
                notice = self.next_notice() => match notice? {
                    notice::Payload::Reply(reply) => { let caller = unanswered.pop_front().context("the supervisor sent an unexpected reply")?; let _ = caller.send(reply); }
                    notice::Payload::JournalEnd(end) => { end_sender.send_replace(end); }
                    notice::Payload::Greeting(_) => bail!("the supervisor sent a second greeting"),
                },
            }
        }
    }
}
