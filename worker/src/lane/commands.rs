//! The server's commands for one lane: in order, except that stops overtake.
//!
//! A command belongs to the link that brought it. If that closes, a command that is still waiting is
//! dropped, and the server sends it again if it still means it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use belay_protocol::supervisor::{Note, Stop, request};
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{Decide, Receipt, up};
use tokio_util::sync::CancellationToken;

use super::pending::{Aim, Pending, unless_stopped};
use super::state::{Lane, Presence};
use crate::adapters::Intent;
use crate::uplink::Uplink;

impl Lane {
    /// Takes a command on. Without an `id` it is the worker's own, and gets no receipt.
    pub fn submit(self: &Arc<Self>, id: Option<String>, action: Option<Action>, uplink: &Arc<Uplink>) {
        let aim = Aim::of(&self.id, action.as_ref());
        // Decided now, because the run may be stored and forgotten by the time its turn comes.
        let repeat = matches!(&aim, Aim::Launch(run) if self.state.borrow().knows(run));
        let (cancel, done) = (uplink.closed.child_token(), CancellationToken::new());

        let mut pending = self.pending.lock().expect("no panic holds the lock");
        pending.retain(|earlier| !earlier.done.is_cancelled());
        pending.iter().filter(|earlier| aim.cancels(&earlier.aim)).for_each(|earlier| earlier.cancel.cancel());
        let ahead = pending.iter().filter(|earlier| aim.follows(&earlier.aim)).map(|earlier| earlier.done.clone());
        let ahead = futures_util::future::join_all(ahead.map(CancellationToken::cancelled_owned));
        pending.push(Pending { aim, cancel: cancel.clone(), done: done.clone() });

        let (lane, uplink) = (self.clone(), uplink.clone());
        self.spawn(async move {
            let _done = done.drop_guard();
            let note_id = id.clone().unwrap_or_default();
            let work = async {
                unless_stopped(&cancel, ahead).await?;
                lane.perform(note_id, action, &cancel).await
            };
            let failure = if repeat { None } else { work.await.err().map(|error| format!("{error:#}")) };
            if let Some(command) = id {
                uplink.send(up::Frame::Receipt(Receipt { command, failure })).await;
            }
        });
    }

    async fn perform(&self, id: String, action: Option<Action>, cancel: &CancellationToken) -> anyhow::Result<()> {
        let request = match action.context("this worker is too old for that command; upgrade it")? {
            Action::StartAgent(start) => {
                let started = self.start_agent(&start.runtime, cancel).await;
                // A failed agent holds no supervisor.
                if started.is_err() && !cancel.is_cancelled() {
                    self.state.send_modify(|state| state.wanted = false);
                }
                return started;
            }
            Action::Launch(launch) => return self.launch(launch, cancel).await,
            Action::StartJob(job) => return self.start_job(&job, cancel).await,
            Action::StopAgent(_) | Action::StopJob(_) => return unless_stopped(cancel, self.retire()).await,
            Action::StopRun(run) => stop(run.run, Duration::ZERO),
            Action::FinishRun(finish) => note(finish.run, id, &Intent::Finish),
            Action::Deliver(deliver) => {
                let input = deliver.input.context("the delivery holds no message")?;
                note(deliver.run, input.id.clone(), &Intent::Deliver { id: input.id, text: input.text })
            }
            Action::Decide(Decide { run, id: approval, allow, reason, answer }) => {
                note(run, id, &Intent::Decide { id: approval, allow, reason, answer })
            }
            Action::Interrupt(interrupt) => note(interrupt.run, id, &Intent::Interrupt),
        };
        unless_stopped(cancel, self.ask(request)).await?.map(drop)
    }

    async fn retire(&self) {
        self.state.send_modify(|state| state.wanted = false);
        self.until(|state| (state.wanted || matches!(state.supervisor, Presence::Gone)).then_some(())).await;
    }
}

/// Stops the launch, unless it exits by itself within `after`.
pub fn stop(launch: String, after: Duration) -> request::Action {
    request::Action::Stop(Stop { launch, after_ms: after.as_millis() as u32, note: encode(&Intent::Stop) })
}

fn note(launch: String, id: String, intent: &Intent) -> request::Action {
    request::Action::Note(Note { launch, id, note: encode(intent) })
}

fn encode(intent: &Intent) -> Vec<u8> {
    serde_json::to_vec(intent).expect("an intent is plain data")
}
