//! Executes the server's commands for one lane, in order, except that stop commands go first.
//!
//! A command belongs to the link that delivered it. If that link closes, a command that is still
//! waiting is dropped, and the server sends it again if it is still needed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use belay_protocol::supervisor::{Note, Stop, request};
use belay_protocol::worker::command::Action;
use belay_protocol::worker::{Ack, Decide, worker_frame};
use tokio_util::sync::CancellationToken;

use super::command_order::{CommandKind, PendingCommand, unless_cancelled};
use super::state::{Lane, SupervisorStatus};
use crate::adapters::Intent;
use crate::uplink::Uplink;

impl Lane {
    /// Queues a command. One without an `id` comes from the worker itself, and is not acknowledged.
    pub fn submit(
        self: &Arc<Self>,
        id: Option<String>,
        action: Option<Action>,
        uplink: &Arc<Uplink>,
    ) {
        let kind = CommandKind::from_action(&self.id, action.as_ref());
        // Decide this now: by the time the command executes, the run may be stored and forgotten.
        let is_duplicate =
            matches!(&kind, CommandKind::Launch(run) if self.state.borrow().has_run(run));
        let cancel = uplink.closed.child_token();
        let done = CancellationToken::new();

        let mut pending = self.pending.lock().expect("no panic holds the lock");
        pending.retain(|earlier| !earlier.done.is_cancelled());
        for earlier in pending.iter() {
            if kind.cancels(&earlier.kind) {
                earlier.cancel.cancel();
            }
        }
        let predecessors = pending
            .iter()
            .filter(|earlier| kind.waits_for(&earlier.kind))
            .map(|earlier| earlier.done.clone());
        let predecessors =
            futures_util::future::join_all(predecessors.map(CancellationToken::cancelled_owned));
        pending.push(PendingCommand {
            kind,
            cancel: cancel.clone(),
            done: done.clone(),
        });

        let lane = self.clone();
        let uplink = uplink.clone();
        self.spawn(async move {
            let _done = done.drop_guard();
            let note_id = id.clone().unwrap_or_default();
            let work = async {
                unless_cancelled(&cancel, predecessors).await?;
                lane.execute(note_id, action, &cancel).await
            };
            let failure = if is_duplicate {
                None
            } else {
                work.await.err().map(|error| format!("{error:#}"))
            };
            if let Some(command) = id {
                uplink
                    .send(worker_frame::Frame::Ack(Ack { command, failure }))
                    .await;
            }
        });
    }

    async fn execute(
        &self,
        id: String,
        action: Option<Action>,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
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
            Action::StopAgent(_) | Action::StopJob(_) => {
                return unless_cancelled(cancel, self.retire()).await;
            }
            Action::StopRun(run) => stop_request(run.run, Duration::ZERO),
            Action::FinishRun(finish) => note_request(finish.run, id, &Intent::Finish),
            Action::Deliver(deliver) => {
                let input = deliver
                    .input
                    .context("the deliver command has no message")?;
                note_request(
                    deliver.run,
                    input.id.clone(),
                    &Intent::Deliver {
                        id: input.id,
                        text: input.text,
                    },
                )
            }
            Action::Decide(Decide {
                run,
                id: approval,
                allow,
                reason,
                answer,
            }) => note_request(
                run,
                id,
                &Intent::Decide {
                    id: approval,
                    allow,
                    reason,
                    answer,
                },
            ),
            Action::AllowHost(request) => return self.allow_host(request).await,
            Action::Interrupt(interrupt) => note_request(interrupt.run, id, &Intent::Interrupt),
        };
        unless_cancelled(cancel, self.request_with_retry(request)).await??;
        Ok(())
    }

    async fn retire(&self) {
        self.state.send_modify(|state| state.wanted = false);
        self.wait_until(|state| {
            state.wanted || matches!(state.supervisor, SupervisorStatus::Absent)
        })
        .await;
    }
}

/// Stops the launch, unless it exits by itself within `after`.
pub fn stop_request(launch: String, after: Duration) -> request::Action {
    request::Action::Stop(Stop {
        launch,
        after_ms: after.as_millis() as u32,
        note: encode(&Intent::Stop),
    })
}

fn note_request(launch: String, id: String, intent: &Intent) -> request::Action {
    request::Action::Note(Note {
        launch,
        id,
        note: encode(intent),
    })
}

fn encode(intent: &Intent) -> Vec<u8> {
    serde_json::to_vec(intent).expect("an intent is plain data")
}
