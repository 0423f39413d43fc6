//! The trait that each CLI's adapter implements.

use serde_json::Value;

use super::context::SessionContext;
use super::state::PendingInput;

pub trait CliProtocol {
    /// The CLI's name in messages to people.
    const NAME: &str;
    /// The CLI logs errors to stderr even when all is well, so users see its stderr only after a
    /// crash.
    const LOGS_ON_STDERR: bool = false;
    /// Starts the handshake. Call [`SessionContext::mark_ready`] when it is complete.
    fn start(&mut self, cx: &mut SessionContext);
    /// Handles one JSON line of stdout.
    fn on_line(&mut self, line: &Value, cx: &mut SessionContext);
    /// If false, the CLI is stopped soon after its stdin is closed.
    fn exits_when_stdin_closes(&self) -> bool {
        true
    }
    /// Gives the CLI a message, to start a turn or to join the running one.
    fn send_input(&mut self, input: &PendingInput, cx: &mut SessionContext);
    /// Answers a `request` that was passed to [`SessionContext::request_approval`].
    fn send_decision(&mut self, request: Value, decision: Decision, cx: &mut SessionContext);
    /// Interrupts the running turn. Call [`SessionContext::end_turn`] when it has ended.
    fn interrupt(&mut self, cx: &mut SessionContext);
}

pub enum Decision {
    Allow,
    /// The answers to the request's questions, in order.
    Answers(Vec<String>),
    Deny(String),
}
