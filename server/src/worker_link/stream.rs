//! One worker's stream: opens it, supplies its commands, applies its frames, and closes it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use belay_protocol::api::WorkerStatus;
use belay_protocol::events::Event;
use belay_protocol::ids::{OrgId, StreamId, WorkerId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::worker_frame::Frame;
use tokio::sync::watch;

use super::held_reports::HeldReports;
use super::run_events::find_worker_run;
use super::{handshake, images, output_blobs, reports};
use crate::app::App;
use crate::db::identity::actors;
use crate::db::workers::{self, Worker, WorkerTransition, command_log, protocol_version};
use crate::domain_events::Initiator;
use crate::metrics::METRICS;
use crate::services::deadlines;
use crate::services::runs::output_limits::OutputLimits;
use crate::services::runs::{credentials, watchdog};
use crate::services::skill_folders;
use crate::store::{self, Db, Tx, WritePriority};
use crate::{Error, Result};

/// How many commands are read from the log at a time.
const COMMAND_BATCH_SIZE: u32 = 32;
/// A write takes no more frames once it has this many events, so that a flood of output does not
/// delay API commands.
const MAX_EVENTS_PER_WRITE: usize = 250;
const CLOSE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// One connection of one worker. Only a worker's newest connection may read or change anything.
#[derive(Clone)]
pub struct Link {
    app: Arc<App>,
    org: OrgId,
    worker: WorkerId,
    stream: StreamId,
    uptime: Arc<Mutex<watchdog::UptimeCounter>>,
    held_reports: Arc<HeldReports>,
}

impl App {
    /// Takes a worker online with a new stream, which replaces any earlier one.
    pub async fn hello(
        self: &Arc<Self>,
        worker: WorkerId,
        hello: wire::Hello,
    ) -> Result<(Link, wire::Welcome)> {
        if let Err(mismatch) = protocol_version::require_supported(hello.protocol) {
            // Store the version anyway, so that users can see why the worker stays offline.
            let store_version = move |tx: &Tx| {
                workers::set_hello_info(tx, Initiator::System, &tx.get(worker)?, &hello)
            };
            self.store
                .write(WritePriority::Command, store_version)
                .await?;
            return Err(mismatch);
        }
        let stream = StreamId::new();
        let keys = self.keys.clone();
        let connect = move |tx: &Tx| {
            workers::apply(
                tx,
                Initiator::System,
                worker,
                WorkerTransition::Connect(stream),
            )?;
            let worker = require_current_stream(tx, worker, stream)?;
            let welcome = handshake::apply_hello(tx, &keys, &worker, &hello)?;
            Ok((worker.org, welcome))
        };
        let (org, welcome) = self.store.write(WritePriority::Command, connect).await?;
        let link = Link {
            app: self.clone(),
            org,
            worker,
            stream,
            uptime: Arc::default(),
            held_reports: Arc::default(),
        };
        Ok((link, welcome))
    }
}

/// Loads a worker, and fails if it is revoked or `stream` is no longer its current stream.
fn require_current_stream(db: &Db, worker: WorkerId, stream: StreamId) -> Result<Worker> {
    let worker: Worker = db.get(worker)?;
    if worker.status == WorkerStatus::Revoked {
        return Err(workers::revoked_error(&worker.name));
    }
    if worker.stream != Some(stream) {
        return Err(Error::conflict(
            "This stream is closed: the worker has a newer one, or must fetch a new token.",
        ));
    }
    Ok(worker)
}

impl Link {
    /// Signals when there may be new commands, or when this stream has been replaced.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.app.store.subscribe(workers::topic(self.worker))
    }

    /// The next unacknowledged commands, each with its position in the log. A launch gets its
    /// credentials, skills and images here, because the log does not store them.
    pub async fn commands_after(&self, position: i64) -> Result<Vec<(i64, wire::Command)>> {
        let Self { worker, stream, .. } = *self;
        let keys = self.app.keys.clone();
        let read_commands = move |db: &Db| {
            let recipient = require_current_stream(db, worker, stream)?;
            let mut commands = Vec::new();
            for logged in command_log::list_after(db, worker, position, COMMAND_BATCH_SIZE)? {
                let mut command = logged.decode()?;
                if let Some(Action::Launch(launch)) = &mut command.action {
                    let run = db.get(logged.run)?;
                    launch.credentials = Some(credentials::for_run(db, &keys, &run)?);
                    launch.skills = skill_folders::to_wire(db, run.agent, &recipient)?;
                }
                if let Some(Action::StartJob(job)) = &mut command.action
                    && credentials::is_needed_by(job)
                {
                    job.credentials = credentials::for_job(db, &keys, worker, &command.lane)?;
                }
                commands.push((logged.position, command));
            }
            Ok(commands)
        };
        let mut commands = self.app.store.read(read_commands).await?;
        for (_, command) in &mut commands {
            if let Some(Action::Launch(launch)) = &mut command.action {
                images::load(&self.app.blobs, launch).await;
            }
        }
        Ok(commands)
    }

    /// Takes as many frames from the front as fit in one write, and applies all or none of them,
    /// except the reports that must wait for disk space. Returns the acknowledgements to send to the
    /// worker.
    pub async fn apply(&self, frames: &mut VecDeque<Frame>) -> Result<Vec<wire::Stored>> {
        let uptime_seconds = self
            .uptime
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .record_frame(store::now());
        let durable_frames = self.take_batch(frames).await?;
        let limits = self.app.output_limits();
        let ready_frames = self
            .held_reports
            .hold_back(
                &self.app.store,
                self.worker,
                limits.is_disk_low,
                durable_frames,
            )
            .await?;
        let blob_hashes = output_blobs::list_hashes(&ready_frames);
        let acknowledgements = self.store_frames(ready_frames, limits).await?;
        self.app.delete_dropped_output(blob_hashes).await?;
        // Work is neither silent nor slow while the server takes none of its output.
        if let Some(seconds) = uptime_seconds
            && !self.has_held_reports()
            && !self.app.refused_output.is_recent()
        {
            self.advance_watchdog(seconds).await?;
        }
        Ok(acknowledgements)
    }

    pub fn has_held_reports(&self) -> bool {
        !self.held_reports.is_empty()
    }

    /// Removes the reports that wait for disk space. Pass them to [`Self::apply`] before any other
    /// frame.
    pub fn take_held_reports(&self) -> VecDeque<Frame> {
        self.held_reports.take()
    }

    /// Takes one write's frames. Handles those that are never stored, and returns the others.
    async fn take_batch(&self, frames: &mut VecDeque<Frame>) -> Result<Vec<Frame>> {
        let mut durable_frames = Vec::new();
        let mut event_count = 0;
        while event_count < MAX_EVENTS_PER_WRITE
            && let Some(frame) = frames.pop_front()
        {
            if let Frame::Report(report) = &frame {
                event_count += report.events.len();
            }
            match frame {
                Frame::Hello(_) | Frame::Heartbeat(_) | Frame::Pong(_) => {}
                Frame::NodeStats(stats) => {
                    METRICS
                        .node_stats
                        .lock()
                        .expect("the node stats lock is poisoned")
                        .insert(self.worker, stats);
                }
                Frame::Partial(reply) => self.broadcast_partial_reply(reply).await?,
                Frame::NodeInfo(_) | Frame::Ack(_) | Frame::Report(_) => durable_frames.push(frame),
            }
        }
        Ok(durable_frames)
    }

    async fn store_frames(
        &self,
        frames: Vec<Frame>,
        limits: OutputLimits,
    ) -> Result<Vec<wire::Stored>> {
        if frames.is_empty() {
            return Ok(Vec::new());
        }
        let Self { worker, stream, .. } = *self;
        let apply_frames = move |tx: &Tx| {
            let worker = require_current_stream(tx, worker, stream)?;
            let mut acknowledgements = Vec::new();
            let mut changed_steps = Vec::new();
            for frame in frames {
                match frame {
                    Frame::NodeInfo(node_info) => {
                        handshake::apply_node_info(tx, &worker, node_info)?
                    }
                    Frame::Ack(ack) => reports::apply_ack(tx, &worker, ack)?,
                    Frame::Report(report) => {
                        acknowledgements.push(reports::apply_report(
                            tx,
                            &worker,
                            report,
                            limits,
                            &mut changed_steps,
                        )?);
                    }
                    Frame::Hello(_)
                    | Frame::Heartbeat(_)
                    | Frame::Pong(_)
                    | Frame::NodeStats(_)
                    | Frame::Partial(_) => {}
                }
            }
            Ok((acknowledgements, changed_steps))
        };
        let (acknowledgements, changed_steps) = self
            .app
            .store
            .write(WritePriority::Bulk, apply_frames)
            .await?;
        for step in changed_steps {
            self.app
                .publish_transient(self.org, step.conversation, Event::StepChanged { step });
        }
        Ok(acknowledgements)
    }

    /// Counts time during which the worker was connected towards the deadlines of its work.
    async fn advance_watchdog(&self, seconds: u32) -> Result<()> {
        let Self { worker, stream, .. } = *self;
        if !self
            .app
            .store
            .read(move |db| deadlines::has_any(db, worker))
            .await?
        {
            return Ok(());
        }
        let advance = move |tx: &Tx| {
            let worker = require_current_stream(tx, worker, stream)?;
            deadlines::count_uptime(tx, &worker, seconds)
        };
        self.app.store.write(WritePriority::Bulk, advance).await
    }

    /// Sends the text of an unfinished reply to the clients that are watching its conversation.
    async fn broadcast_partial_reply(&self, reply: wire::Partial) -> Result<()> {
        let worker = self.worker;
        let build_event = move |db: &Db| {
            let run = match find_worker_run(db, worker, &reply.run)? {
                Some(run) if run.holds_token() => run,
                _ => return Ok(None),
            };
            let event = Event::PartialReply {
                agent: actors::name(db, run.agent)?,
                task: run.task_key,
                conversation: run.conversation,
                text: reply.text,
            };
            Ok(Some((run.conversation, event)))
        };
        if let Some((conversation, event)) = self.app.store.read(build_event).await? {
            self.app.publish_transient(self.org, conversation, event);
        }
        Ok(())
    }

    /// Takes the worker offline, unless it has a newer stream. This ends no run. It retries while
    /// the disk is full, because nothing else would notice that the worker has disconnected.
    pub async fn close(&self) -> Result<()> {
        let Self { worker, stream, .. } = *self;
        let disconnect = move |tx: &Tx| {
            workers::apply(
                tx,
                Initiator::System,
                worker,
                WorkerTransition::Disconnect(stream),
            )
        };
        loop {
            match self
                .app
                .store
                .write(WritePriority::Command, disconnect)
                .await
            {
                Err(error) if error.is_transient() => {
                    tokio::time::sleep(CLOSE_RETRY_INTERVAL).await
                }
                result => return result,
            }
        }
    }
}
