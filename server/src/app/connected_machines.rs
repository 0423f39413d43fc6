//! The machine at the other end of each worker's stream, and whether it is still alive.
//!
//! A worker process gives up its stream before it opens another, and a data folder has one worker
//! process. So if the old stream is still answered after a new hello, there are two machines. This
//! needs no identifier of a machine, which a clone would copy and a renamed host would change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use belay_protocol::ids::WorkerId;
use belay_protocol::worker::HEARTBEAT_INTERVAL;
use belay_protocol::worker::worker_frame::Frame;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// A machine that has missed a heartbeat by this much has lost its stream.
const MAX_SILENCE: Duration = HEARTBEAT_INTERVAL.saturating_add(Duration::from_secs(4));
/// How long the frames of a process that has exited may still arrive.
const DRAIN_TIME: Duration = Duration::from_secs(3);
/// Less than the time for which a worker waits for its welcome.
const PROBE_TIMEOUT: Duration = Duration::from_secs(16);

#[derive(Default)]
pub struct ConnectedMachines(Mutex<HashMap<WorkerId, Arc<Machine>>>);

impl ConnectedMachines {
    /// Makes `machine` the worker's machine if it has none, or only one that is gone. Otherwise
    /// returns the one that it has.
    pub fn try_claim(
        &self,
        worker: WorkerId,
        machine: &Arc<Machine>,
    ) -> Result<Claim, Arc<Machine>> {
        let mut machines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(current) = machines.get(&worker)
            && !current.signs.borrow().is_gone()
        {
            return Err(current.clone());
        }
        machines.insert(worker, machine.clone());
        Ok(Claim(machine.clone()))
    }
}

/// Dropping this lets another machine connect as the worker.
pub struct Claim(Arc<Machine>);

impl std::ops::Deref for Claim {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.signs.send_modify(|signs| signs.is_closed = true);
    }
}

pub struct Machine {
    /// For people to read.
    pub name: String,
    answers_pings: bool,
    /// The number of the latest ping to send.
    ping: watch::Sender<u64>,
    signs: watch::Sender<SignsOfLife>,
}

#[derive(Clone, Copy)]
struct SignsOfLife {
    last_frame_at: Instant,
    last_pong: u64,
    is_closed: bool,
}

impl SignsOfLife {
    fn is_gone(&self) -> bool {
        self.is_closed || self.last_frame_at.elapsed() >= MAX_SILENCE
    }
}

impl Machine {
    pub fn new(name: String, answers_pings: bool) -> Self {
        Self {
            name,
            answers_pings,
            ping: watch::Sender::new(0),
            signs: watch::Sender::new(SignsOfLife {
                last_frame_at: Instant::now(),
                last_pong: 0,
                is_closed: false,
            }),
        }
    }

    pub fn record_frame(&self, frame: &Frame) {
        self.signs.send_modify(|signs| {
            signs.last_frame_at = Instant::now();
            if let Frame::Pong(pong) = frame {
                signs.last_pong = pong.number;
            }
        });
    }

    /// Waits until a ping with a higher number than `sent` is wanted, and returns its number.
    pub async fn next_ping(&self, sent: u64) -> u64 {
        let mut pings = self.ping.subscribe();
        let wanted = pings.wait_for(|number| *number > sent).await;
        wanted.map_or(sent, |number| *number)
    }

    /// Whether the machine proves that it is alive now. Returns `false` once it is gone, and also
    /// if it proves nothing in time.
    pub async fn proves_alive(&self) -> bool {
        let asked_at = Instant::now();
        let mut ping = 0;
        self.ping.send_modify(|number| {
            *number += 1;
            ping = *number;
        });
        let mut changes = self.signs.subscribe();
        loop {
            let signs = *changes.borrow_and_update();
            if signs.is_gone() || asked_at.elapsed() >= PROBE_TIMEOUT {
                return false;
            }
            let is_alive = if self.answers_pings {
                signs.last_pong >= ping
            } else {
                signs.last_frame_at > asked_at + DRAIN_TIME
            };
            if is_alive {
                return true;
            }
            let deadline = (signs.last_frame_at + MAX_SILENCE).min(asked_at + PROBE_TIMEOUT);
            let _ = timeout_at(deadline, changes.changed()).await;
        }
    }
}
