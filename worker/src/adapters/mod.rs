//! One adapter per kind of CLI. Nothing outside this module knows a vendor's format.
//!
//! An adapter is a pure state machine: what the journal holds goes in, and CLI input and neutral
//! events come out. It reads no clock, file or random number, so replaying a journal from any
//! checkpoint gives the same effects, and the supervisor drops the writes that it has already done.

mod acp;
mod claude;
mod codex;
mod command;
mod conversation;
mod mcp;
mod outcome;
mod plan;
mod steps;
mod tools;
mod usage;
mod workspace;

use belay_protocol::worker::Launch;
use serde::{Deserialize, Serialize};

pub(crate) use self::codex::launch::claude_md;
use self::conversation::Conversation;
pub use self::plan::Setting;
pub use self::steps::{Effect, Exit, Intent, Step};
pub(crate) use self::workspace::{Invocation, Said};

pub type Plan = plan::Plan<Adapter>;

/// The kinds of runtime that `worker.toml` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Claude,
    Codex,
    Acp,
    Command,
}

/// A run's state between two steps. Serialized, it is the checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapter(State);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Claude(Conversation<claude::Claude>),
    Codex(Conversation<codex::Codex>),
    Acp(Conversation<acp::Acp>),
    Command(command::Command),
    Workspace(workspace::Workspace<Adapter>),
}

impl Kind {
    /// `launch.permission` is already capped by the worker's configuration.
    pub fn plan(self, launch: &Launch, setting: &Setting) -> Plan {
        let plan = match self {
            Kind::Claude => claude::launch::plan(launch, setting).map(State::Claude),
            Kind::Codex => codex::launch::plan(launch, setting).map(State::Codex),
            Kind::Acp => acp::launch::plan(launch, setting).map(State::Acp),
            Kind::Command => command::plan(launch, setting).map(State::Command),
        };
        plan.map(Adapter)
    }

    /// A launch that shows whether the CLI really starts, with no model call. It ends by itself: as
    /// `Succeeded` after a handshake, or as `Failed` with the cause. `None` for a kind that is never probed.
    pub fn probe(self, setting: &Setting) -> Option<Plan> {
        let plan = match self {
            Kind::Claude => claude::launch::probe(setting).map(State::Claude),
            Kind::Codex => codex::launch::probe(setting).map(State::Codex),
            Kind::Acp => acp::launch::probe(setting).map(State::Acp),
            Kind::Command => return None,
        };
        Some(plan.map(Adapter))
    }

    /// The programs to look for on PATH: the runtime's name and its command.
    pub fn detectable() -> &'static [(Kind, &'static str, &'static [&'static str])] {
        &[
            (Kind::Claude, "claude", &["claude"]),
            (Kind::Codex, "codex", &["codex"]),
            (Kind::Acp, "opencode", &["opencode", "acp"]),
        ]
    }

    /// Whether the worker's own variable `name` holds this CLI's login or configuration, and so is passed on.
    pub fn inherits(self, name: &str) -> bool {
        match self {
            Kind::Claude => claude::launch::inherits(name),
            Kind::Codex => codex::launch::inherits(name),
            Kind::Acp => acp::launch::inherits(name),
            Kind::Command => false,
        }
    }
}

/// Runs a job or, with a CLI's plan, makes the checkout for it.
pub(crate) fn in_workspace(first: Invocation, cli: Option<Plan>) -> Plan {
    workspace::plan(first, cli).map(State::Workspace).map(Adapter)
}

impl Adapter {
    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        match &mut self.0 {
            State::Claude(conversation) => conversation.step(step, effects),
            State::Codex(conversation) => conversation.step(step, effects),
            State::Acp(conversation) => conversation.step(step, effects),
            State::Command(command) => command.step(step, effects),
            State::Workspace(workspace) => {
                let Some((mut cli, claude_md)) = workspace.step(step, effects) else { return };
                if let State::Codex(codex) = &mut cli.0 {
                    codex.dialect_mut().claude_md = claude_md;
                }
                workspace.missed().for_each(|step| cli.step(step, effects));
                *self = cli;
            }
        }
    }
}
