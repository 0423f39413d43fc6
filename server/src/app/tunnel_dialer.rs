//! Gets a stream to a process or a port in a folder on a worker. It asks on the worker's link, and
//! the worker dials back. It knows nothing of rights or of clients, and stores nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::WorkerId;
use belay_protocol::limits::MAX_TUNNELS_PER_WORKER;
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{CloseTunnel, OpenTunnel, TunnelHello, server_frame};
use futures_util::stream::BoxStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::db::workers::Worker;
use crate::{Error, Result};

const DIAL_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_QUEUED_FRAMES: usize = 4;

#[derive(Default)]
pub struct TunnelDialer {
    /// The latest link of each worker, which may have closed.
    links: Mutex<HashMap<WorkerId, Arc<Link>>>,
}

struct Link {
    requests: mpsc::Sender<server_frame::Frame>,
    slots: Arc<Semaphore>,
    /// The tunnels that the worker has yet to dial, by id.
    pending: Mutex<HashMap<String, oneshot::Sender<Dialed>>>,
}

struct Dialed {
    hello: TunnelHello,
    input: mpsc::Sender<Frame>,
    output: BoxStream<'static, Frame>,
}

/// Both directions have backpressure. Nothing happens on the worker until `input` gets `Start`.
pub struct TunnelStream {
    pub input: mpsc::Sender<Frame>,
    /// Its last frame is `End`, unless the connection is lost.
    pub output: BoxStream<'static, Frame>,
    pub sandboxed: bool,
    pub lease: TunnelLease,
}

/// Dropping it closes the tunnel, and ends its process.
pub struct TunnelLease {
    id: String,
    link: Arc<Link>,
    _slot: OwnedSemaphorePermit,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl TunnelDialer {
    /// Returns the frames to send on a worker's new link.
    pub fn add_link(&self, worker: WorkerId) -> mpsc::Receiver<server_frame::Frame> {
        // Room to open and to close each tunnel.
        let (requests, frames) = mpsc::channel(2 * MAX_TUNNELS_PER_WORKER);
        let link = Link {
            requests,
            slots: Arc::new(Semaphore::new(MAX_TUNNELS_PER_WORKER)),
            pending: Mutex::default(),
        };
        let mut links = lock(&self.links);
        links.retain(|_, link| !link.requests.is_closed());
        links.insert(worker, Arc::new(link));
        frames
    }

    /// The worker must have the capability `tunnels`.
    pub async fn open(&self, worker: &Worker, request: OpenTunnel) -> Result<TunnelStream> {
        let name = &worker.name;
        let offline = || Error::conflict(format!("The worker {name} is offline."));
        let link = lock(&self.links)
            .get(&worker.id)
            .cloned()
            .ok_or_else(offline)?;
        let Ok(slot) = link.slots.clone().try_acquire_owned() else {
            return Err(Error::new(
                Code::Throttled,
                format!(
                    "The worker {name} has {MAX_TUNNELS_PER_WORKER} open tunnels, which is the limit."
                ),
            ));
        };
        let (sender, dialed) = oneshot::channel();
        lock(&link.pending).insert(request.id.clone(), sender);
        let lease = TunnelLease {
            id: request.id.clone(),
            link,
            _slot: slot,
        };
        let frame = server_frame::Frame::OpenTunnel(request);
        lease.link.requests.try_send(frame).map_err(|_| offline())?;

        let dialed = tokio::select! {
            Ok(dialed) = dialed => dialed,
            () = lease.link_closed() => return Err(offline()),
            () = tokio::time::sleep(DIAL_TIMEOUT) => {
                return Err(Error::conflict(format!(
                    "The worker {name} did not connect within {} seconds. Its log has the cause.",
                    DIAL_TIMEOUT.as_secs()
                )));
            }
        };
        if let Some(refusal) = dialed.hello.refusal {
            return Err(Error::conflict(format!(
                "The worker {name} opens no tunnel: {refusal}"
            )));
        }
        Ok(TunnelStream {
            input: dialed.input,
            output: dialed.output,
            sandboxed: dialed.hello.sandboxed,
            lease,
        })
    }

    /// Takes a stream that a worker has dialed. Returns the frames to send on it.
    pub fn accept(
        &self,
        worker: WorkerId,
        hello: TunnelHello,
        output: BoxStream<'static, Frame>,
    ) -> Result<mpsc::Receiver<Frame>> {
        let link = lock(&self.links).get(&worker).cloned();
        let Some(waiting) = link.and_then(|link| lock(&link.pending).remove(&hello.id)) else {
            return Err(Error::conflict("Nobody waits for that tunnel."));
        };
        let (input, frames) = mpsc::channel(MAX_QUEUED_FRAMES);
        let _ = waiting.send(Dialed {
            hello,
            input,
            output,
        });
        Ok(frames)
    }
}

impl TunnelLease {
    /// Waits until the worker's link ends, which ends the tunnel.
    pub async fn link_closed(&self) {
        self.link.requests.closed().await;
    }
}

impl Drop for TunnelLease {
    fn drop(&mut self) {
        lock(&self.link.pending).remove(&self.id);
        let close = CloseTunnel {
            id: self.id.clone(),
        };
        // A link that takes no more frames is about to end, with all its tunnels.
        let _ = self
            .link
            .requests
            .try_send(server_frame::Frame::CloseTunnel(close));
    }
}
