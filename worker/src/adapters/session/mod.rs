//! What all agent CLIs have in common: a handshake, then turns over JSON lines. Inputs stay pending
//! until the CLI has saved them, and approvals stay open until they are decided. A [`CliProtocol`]
//! supplies each CLI's message format.

mod activity;
mod approvals;
mod context;
mod images;
mod protocol;
mod state;
mod turns;

use belay_protocol::worker::failure::Class;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Activity, Closed, Launch, Succeeded, ended::Outcome};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::approvals::Reply;
pub use self::context::SessionContext;
pub use self::images::{Image, content_blocks};
pub use self::protocol::{CliProtocol, Decision};
pub use self::state::{CliQuestion, PendingInput};
use self::state::{InputStage, SessionState, Shutdown, TurnState};
use super::outcome::{RunError, ended_event};
use super::steps::{Effect, Exit, Intent, Step};
use crate::json::truncate_depth;

/// A checkpoint nests parts of lines a few levels deep, and serde_json reads at most 128 levels.
const MAX_LINE_DEPTH: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session<P> {
    #[serde(rename = "run")]
    state: SessionState,
    #[serde(rename = "dialect")]
    protocol: P,
}

impl<P: CliProtocol> Session<P> {
    pub fn new(launch: &Launch, protocol: P) -> Self {
        let allow_all = launch.permission().allows_every_tool();
        let mut state = SessionState {
            id: launch.run.clone(),
            allow_all,
            must_report_model: true,
            compacting: launch.compact,
            images: launch.images.iter().map(Image::from).collect(),
            ..SessionState::default()
        };
        if let Some(prompt) = &launch.prompt {
            state.queue_input(&prompt.id, &prompt.text);
        }
        Session { state, protocol }
    }

    /// A session that ends after its handshake.
    pub fn probe(protocol: P) -> Self {
        Session {
            state: SessionState {
                probe: true,
                shutdown: Shutdown::AfterTurn,
                ..SessionState::default()
            },
            protocol,
        }
    }

    pub fn protocol_mut(&mut self) -> &mut P {
        &mut self.protocol
    }

    /// Whether the CLI has nothing left to do, and will not exit by itself.
    pub fn must_be_stopped(&self) -> bool {
        !self.state.stdin_is_open() && !self.protocol.exits_when_stdin_closes()
    }

    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        let Session { state, protocol } = self;
        let cx = &mut SessionContext { state, effects };
        match step {
            Step::Started => protocol.start(cx),
            Step::Intent(intent) => cx.on_intent(intent, protocol),
            Step::Line {
                bytes,
                stderr: true,
                ..
            } if P::LOGS_ON_STDERR => {
                cx.state.stderr.push(&String::from_utf8_lossy(bytes));
            }
            Step::Line {
                bytes,
                stderr,
                truncated,
            } => {
                if !stderr
                    && let Ok(mut line) = serde_json::from_slice::<Value>(bytes)
                    && line.is_object()
                {
                    truncate_depth(&mut line, MAX_LINE_DEPTH);
                    protocol.on_line(&line, cx);
                } else {
                    let text = String::from_utf8_lossy(bytes).into_owned();
                    cx.on_plain_output(Activity {
                        text,
                        stderr,
                        cut: truncated,
                        ..Activity::default()
                    });
                }
            }
            Step::Exited(exit) => return cx.on_exit(P::NAME, &exit),
        }
        cx.advance(protocol);
    }
}

impl SessionContext<'_> {
    fn on_intent(&mut self, intent: &Intent, protocol: &mut impl CliProtocol) {
        match (intent, self.state.shutdown) {
            (Intent::Deliver { id, text }, Shutdown::NotRequested) => {
                self.state.queue_input(id, text)
            }
            (
                Intent::Decide {
                    id,
                    allow,
                    reason,
                    answer,
                },
                _,
            ) => {
                let reply = if *allow {
                    Reply::Allow {
                        answer: answer.as_deref(),
                    }
                } else {
                    Reply::Deny { reason }
                };
                self.decide(id, reply, protocol);
            }
            (Intent::Interrupt, _) => self.abort_turn(None, protocol),
            (Intent::Finish, Shutdown::NotRequested) => self.state.shutdown = Shutdown::AfterTurn,
            // A fatal error is kept when a stop follows it.
            (Intent::Stop, Shutdown::NotRequested | Shutdown::AfterTurn) => {
                self.state.shutdown = Shutdown::Stopped
            }
            (Intent::Deliver { .. } | Intent::Finish | Intent::Stop, _) => {}
        }
    }

    /// Sends the queued inputs or closes stdin, if the state now allows it.
    fn advance(&mut self, protocol: &mut impl CliProtocol) {
        match (self.state.ready, self.state.shutdown, &self.state.turn) {
            (true, Shutdown::NotRequested, TurnState::Idle | TurnState::Running) => {
                while let Some(index) = self
                    .state
                    .inputs
                    .iter()
                    .position(|input| input.stage == InputStage::Queued)
                {
                    self.state.inputs[index].key = self.state.new_id();
                    self.state.inputs[index].stage = InputStage::Sent;
                    self.begin_turn();
                    protocol.send_input(&self.state.inputs[index].clone(), self);
                }
            }
            (true, Shutdown::AfterTurn, TurnState::Idle) => self.close_stdin(Shutdown::Finished),
            _ => {}
        }
    }

    fn on_exit(&mut self, name: &str, exit: &Exit) {
        self.withdraw_approvals_where(|_| true);
        self.fail_running_tools();
        let outcome = match (self.state.shutdown, self.state.error.take()) {
            _ if self.state.probe && self.state.ready => Outcome::Succeeded(Succeeded::default()),
            (Shutdown::Finished | Shutdown::Stopped, _) => Outcome::Closed(Closed {}),
            (_, Some(error)) => Outcome::Failed(error.into()),
            // A CLI that exits unasked has crashed or was killed. That is a fault, not a failure of
            // the work.
            (_, None) => Outcome::Failed(
                RunError::new(Class::Fault, self.state.stderr.describe_exit(name, exit)).into(),
            ),
        };
        self.effects.push(ended_event(outcome));
    }

    /// Reports a line that is not part of the CLI's protocol.
    fn on_plain_output(&mut self, line: Activity) {
        self.state.stderr.push(&line.text);
        if !line.text.trim().is_empty() {
            self.emit(Payload::Activity(line));
        }
    }
}
