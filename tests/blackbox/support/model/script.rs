//! The steps of the scripted model, independent of any vendor's format.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::watch;

/// The answer to one request.
#[derive(Clone)]
pub struct Step {
    pub(super) action: Action,
    pub(super) tokens: Tokens,
    pub(super) gate: Option<ResponseGate>,
    pub(super) stream_gate: Option<ResponseGate>,
    pub(super) forever: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    Say(String),
    Shell(String),
    Write {
        path: String,
        content: String,
    },
    Mcp {
        server: String,
        tool: String,
        input: Value,
    },
    Tool {
        name: String,
        input: Value,
    },
    Fail {
        status: u16,
        error: Value,
        headers: HeaderMap,
    },
}

/// The usage that a reply reports. `input` excludes cached tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Step {
    /// The default usage of a reply.
    pub const TOKENS: Tokens = Tokens {
        input: 1000,
        cached: 400,
        output: 100,
    };

    fn new(action: Action) -> Step {
        Step {
            action,
            tokens: Step::TOKENS,
            gate: None,
            stream_gate: None,
            forever: false,
        }
    }

    /// Ends the turn with this text.
    pub fn say(text: &str) -> Step {
        Step::new(Action::Say(text.into()))
    }

    /// Runs a command with the CLI's shell tool.
    pub fn shell(command: &str) -> Step {
        Step::new(Action::Shell(command.into()))
    }

    /// Makes a new file with the CLI's editing tool. `path` may be relative to the run's folder.
    pub fn write(path: &str, content: &str) -> Step {
        Step::new(Action::Write {
            path: path.into(),
            content: content.into(),
        })
    }

    /// Calls one of Belay's tools.
    pub fn belay(tool: &str, input: Value) -> Step {
        Step::mcp("belay", tool, input)
    }

    pub fn complete(summary: &str) -> Step {
        Step::belay("complete_task", json!({"summary": summary}))
    }

    pub fn mcp(server: &str, tool: &str, input: Value) -> Step {
        Step::new(Action::Mcp {
            server: server.into(),
            tool: tool.into(),
            input,
        })
    }

    /// Calls a tool of one CLI, by that CLI's name for it.
    pub fn tool(name: &str, input: Value) -> Step {
        Step::new(Action::Tool {
            name: name.into(),
            input,
        })
    }

    /// Fails the request with the error that providers send for this status.
    pub fn fail(status: u16) -> Step {
        match status {
            401 => Step::fail_with(status, "authentication_error", "Invalid API key"),
            429 => Step::fail_with(status, "rate_limit_error", "Rate limit reached"),
            _ => Step::fail_with(status, "api_error", "Internal server error"),
        }
    }

    pub fn fail_with(status: u16, kind: &str, message: &str) -> Step {
        let error = json!({"type": kind, "code": kind, "message": message});
        // A CLI that honours this header retries without its long pauses.
        let headers =
            HeaderMap::from_iter([("retry-after-ms".parse().unwrap(), HeaderValue::from(10))]);
        Step::new(Action::Fail {
            status,
            error,
            headers,
        })
    }

    /// Adds a header to an error reply.
    pub fn header(mut self, name: &'static str, value: &str) -> Step {
        let Action::Fail { headers, .. } = &mut self.action else {
            panic!("only an error reply takes headers")
        };
        headers.insert(name, value.parse().expect("a header value"));
        self
    }

    pub fn with_usage(self, tokens: Tokens) -> Step {
        Step { tokens, ..self }
    }

    /// Delays the reply until `gate` is released. The step is consumed even if the CLI exits
    /// meanwhile.
    pub fn delayed_until(self, gate: &ResponseGate) -> Step {
        Step {
            gate: Some(gate.clone()),
            ..self
        }
    }

    /// Streams the reply up to its first word, and the rest when `gate` is released.
    pub fn paused_until(self, gate: &ResponseGate) -> Step {
        Step {
            stream_gate: Some(gate.clone()),
            ..self
        }
    }

    /// Answers every further request too, until the test sets another script.
    pub fn forever(self) -> Step {
        Step {
            forever: true,
            ..self
        }
    }
}

/// Delays a reply, so that a test can act in the middle of a turn.
#[derive(Clone, Default)]
pub struct ResponseGate(Arc<watch::Sender<GateState>>);

#[derive(Default)]
struct GateState {
    reached: bool,
    released: bool,
}

impl ResponseGate {
    pub fn new() -> ResponseGate {
        ResponseGate::default()
    }

    /// Waits until a request has reached this gate.
    pub async fn reached(&self) {
        let mut state = self.0.subscribe();
        let reached =
            tokio::time::timeout(super::WAIT_TIMEOUT, state.wait_for(|state| state.reached)).await;
        assert!(
            reached.is_ok(),
            "no model request reached the response gate"
        );
    }

    pub fn release(&self) {
        self.0.send_modify(|state| state.released = true);
    }

    pub(super) async fn wait_for_release(&self) {
        self.0.send_modify(|state| state.reached = true);
        let _ = self.0.subscribe().wait_for(|state| state.released).await;
    }
}
