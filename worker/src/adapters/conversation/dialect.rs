//! What a CLI's own module must supply.

use serde_json::Value;

use super::run::{Cx, Input};

pub trait Dialect {
    /// The CLI's name in messages to people.
    const NAME: &str;
    /// Its stderr is a log that reports errors even when all is well, so people see it only after a crash.
    const LOGS_ON_STDERR: bool = false;
    /// Opens the handshake. The dialect calls `Cx::ready` when that is done.
    fn start(&mut self, cx: &mut Cx);
    /// Takes one JSON line of stdout.
    fn read(&mut self, line: &Value, cx: &mut Cx);
    /// Gives the CLI a message, to start a turn or to join the running one.
    fn send(&mut self, input: &Input, cx: &mut Cx);
    /// Answers what the dialect passed to `Cx::ask` as `request`.
    fn answer(&mut self, request: Value, decision: Decision, cx: &mut Cx);
    /// Ends the running turn. The dialect calls `Cx::end_turn` when it has ended.
    fn interrupt(&mut self, cx: &mut Cx);
}

pub enum Decision {
    Allow,
    /// The answers to the request's questions, in order.
    Answers(Vec<String>),
    Deny(String),
}
