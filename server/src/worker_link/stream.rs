//! A worker's stream: its hello, and the frames in each direction.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, StreamId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::up::Frame;
use tokio::sync::watch;

use super::handshake::{end_lost_runs, must_speak, take_offer, welcome};
use super::reports;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::runs;
use crate::db::workers::{self, Change, Worker, command_log};
use crate::domain_events::Initiator;
use crate::metrics::METRICS;
use crate::services::jobs;
use crate::services::runs::{credentials, skill_folders, watchdog};
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

/// How many commands are read from the log at a time.
const COMMAND_BATCH: u32 = 32;
/// A write takes no further frame once it has this many events, so that a flood of output holds up no command.
const EVENTS_PER_WRITE: usize = 250;
const CLOSE_RETRY: Duration = Duration::from_secs(1);

/// One connection of one worker. Only the newest may speak for it.
#[derive(Clone)]
pub struct Link {
    app: Arc<App>,
    org: OrgId,
    worker: WorkerId,
    stream: StreamId,
    vigil: Arc<Mutex<watchdog::Vigil>>,
}

impl App {
    pub async fn hello(self: &Arc<Self>, worker: WorkerId, hello: wire::Hello) -> Result<(Link, wire::Welcome)> {
        if let Err(refusal) = must_speak(hello.protocol) {
            // So that its page says why it stays offline.
            self.store
                .write(WritePriority::Command, move |tx| {
                    workers::describe(tx, Initiator::System, &tx.get(worker)?, &hello)
                })
                .await?;
            return Err(refusal);
        }
        let (stream, keys) = (StreamId::random(), self.keys.clone());
        let (org, welcome) = self
            .store
            .write(WritePriority::Command, move |tx| {
                workers::apply(tx, Initiator::System, worker, Change::Connect(stream))?;
                let worker = speaker(tx, worker, stream)?;
                workers::describe(tx, Initiator::System, &worker, &hello)?;
                take_offer(tx, &worker, hello.offer.clone().unwrap_or_default())?;
                end_lost_runs(tx, &worker, &hello)?;
                jobs::end_lost(tx, &worker, &hello)?;
                Ok((worker.org, welcome(tx, &keys, &worker, &hello)?))
            })
            .await?;
        Ok((Link { app: self.clone(), org, worker, stream, vigil: Arc::default() }, welcome))
    }
}

/// The worker, if this stream is still the one that speaks for it.
fn speaker(db: &Db, worker: WorkerId, stream: StreamId) -> Result<Worker> {
    let worker: Worker = db.get(worker)?;
    match worker.status {
        belay_protocol::api::WorkerStatus::Revoked => Err(workers::revoked(&worker.name)),
        _ if worker.stream == Some(stream) => Ok(worker),
        _ => Err(replaced()),
    }
}

fn replaced() -> Error {
    Error::conflict("This stream is over: the worker has a newer one, or is to fetch a new token.")
}

impl Link {
    /// Changes when there may be new commands, or when this stream has been replaced.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.app.store.subscribe(workers::topic(self.worker))
    }

    /// The next commands that have no receipt, each with its position in the log.
    pub async fn commands_after(&self, position: i64) -> Result<Vec<(i64, wire::Command)>> {
        let (worker, stream, keys) = (self.worker, self.stream, self.app.keys.clone());
        let read = move |db: &Db| {
            speaker(db, worker, stream)?;
            let mut commands = Vec::new();
            for logged in command_log::after(db, worker, position, COMMAND_BATCH)? {
                let mut command = logged.command()?;
                if let Some(Action::Launch(launch)) = &mut command.action {
                    let run = db.get(logged.run)?;
                    launch.credentials = Some(credentials::of(db, &keys, &run)?);
                    launch.skills = skill_folders::on_the_wire(db, run.agent)?;
                }
                commands.push((logged.position, command));
            }
            Ok(commands)
        };
        self.app.store.read(read).await
    }

    /// Takes one write's worth of frames from the front, applies them all or none, and returns what may be
    /// acknowledged.
    pub async fn apply(&self, frames: &mut VecDeque<Frame>) -> Result<Vec<wire::Stored>> {
        let awake = self.vigil.lock().unwrap_or_else(PoisonError::into_inner).frame_at(Time::now());
        let stored = self.store(frames).await?;
        let Self { worker, stream, .. } = *self;
        if let Some(seconds) = awake
            && self.app.store.read(move |db| watchdog::has_deadlines(db, worker)).await?
        {
            self.app
                .store
                .write(WritePriority::Bulk, move |tx| watchdog::count(tx, &speaker(tx, worker, stream)?, seconds))
                .await?;
        }
        Ok(stored)
    }

    async fn store(&self, frames: &mut VecDeque<Frame>) -> Result<Vec<wire::Stored>> {
        let (mut durable, mut events) = (Vec::new(), 0);
        while events < EVENTS_PER_WRITE
            && let Some(frame) = frames.pop_front()
        {
            if let Frame::Report(report) = &frame {
                events += report.events.len();
            }
            match frame {
                Frame::Hello(_) | Frame::Heartbeat(_) => {}
                Frame::Vitals(vitals) => _ = METRICS.vitals.lock().expect("vitals").insert(self.worker, vitals),
                Frame::Partial(partial) => self.relay(partial).await?,
                frame => durable.push(frame),
            }
        }
        if durable.is_empty() {
            return Ok(Vec::new());
        }
        let Self { worker, stream, .. } = *self;
        let store = move |tx: &Tx| {
            let worker = speaker(tx, worker, stream)?;
            let (mut stored, mut steps) = (Vec::new(), Vec::new());
            for frame in durable {
                match frame {
                    Frame::Offer(offer) => take_offer(tx, &worker, offer)?,
                    Frame::Receipt(receipt) => reports::receipt(tx, &worker, receipt)?,
                    Frame::Report(report) => stored.push(reports::report(tx, &worker, report, &mut steps)?),
                    _ => {}
                }
            }
            Ok((stored, steps))
        };
        let (stored, steps) = self.app.store.write(WritePriority::Bulk, store).await?;
        for step in steps {
            self.app.announce(self.org, step.conversation, Event::StepChanged { step });
        }
        Ok(stored)
    }

    async fn relay(&self, partial: wire::Partial) -> Result<()> {
        let worker = self.worker;
        let read = move |db: &Db| {
            let run = partial.run.parse().ok().map(|id| runs::find(db, id)).transpose()?.flatten();
            let Some(run) = run.filter(|run| run.worker == worker && run.holds_token()) else { return Ok(None) };
            let (agent, task, conversation) = (actors::name(db, run.agent)?, run.task_key, run.conversation);
            Ok(Some((conversation, Event::PartialReply { agent, task, conversation, text: partial.text })))
        };
        if let Some((conversation, event)) = self.app.store.read(read).await? {
            self.app.announce(self.org, conversation, event);
        }
        Ok(())
    }

    /// Takes the worker offline, unless it has a newer stream. That ends no run. It waits out a full disk, since
    /// nothing else would ever notice that this worker has gone.
    pub async fn close(&self) -> Result<()> {
        let Self { worker, stream, .. } = *self;
        loop {
            match self
                .app
                .store
                .write(WritePriority::Command, move |tx| {
                    workers::apply(tx, Initiator::System, worker, Change::Disconnect(stream))
                })
                .await
            {
                Err(error) if error.is_transient() => tokio::time::sleep(CLOSE_RETRY).await,
                closed => return closed,
            }
        }
    }
}
