//! One adapter for each kind of CLI. Nothing outside this module knows a vendor's format.
//!
//! An adapter is a pure state machine: journal records go in, and CLI input and vendor-neutral
//! events come out. It reads no clock, file or random number, so replaying a journal from any
//! checkpoint gives the same effects, and the supervisor drops the writes that it has already done.
//! Its state is saved as JSON, under the rules in `saved_state`.

mod acp;
mod claude;
mod codex;
mod command;
pub(crate) mod guidance;
mod mcp;
mod outcome;
mod process_spec;
mod providers;
mod session;
mod steps;
mod tools;
mod usage;
mod workspace;

use std::path::Path;

use belay_protocol::worker::Launch;
use serde::{Deserialize, Serialize};

pub use self::process_spec::{LaunchContext, ProcessSpec};
use self::session::Session;
pub use self::steps::{Effect, Exit, Intent, Step};
pub(crate) use self::workspace::{HelperInvocation, HelperMessage};
use crate::sandbox::cli_state::CliSetup;

/// A CLI that the worker offers as a runtime if it is on PATH.
pub struct KnownCli {
    pub kind: RuntimeKind,
    pub runtime_name: &'static str,
    pub command: &'static [&'static str],
    pub display_name: &'static str,
    pub minimum_version: [u32; 3],
}

/// The kinds of runtime that `worker.toml` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeKind {
    Claude,
    Codex,
    Acp,
    Command,
}

/// A run's state between two steps. Checkpoints hold it in serialized form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapter(AnyAdapter);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum AnyAdapter {
    Claude(Session<claude::ClaudeAdapter>),
    Codex(Session<codex::CodexAdapter>),
    Acp(Session<acp::AcpAdapter>),
    Command(command::CommandAdapter),
    Workspace(workspace::WorkspaceAdapter<Adapter>),
}

impl RuntimeKind {
    /// Describes the process for a run. `launch.permission` is already capped by the worker's
    /// configuration.
    pub fn run_spec(self, launch: &Launch, context: &LaunchContext) -> ProcessSpec<Adapter> {
        let mut spec = match self {
            RuntimeKind::Claude => {
                claude::launch::run_spec(launch, context).map(AnyAdapter::Claude)
            }
            RuntimeKind::Codex => codex::launch::run_spec(launch, context).map(AnyAdapter::Codex),
            RuntimeKind::Acp => acp::launch::run_spec(launch, context).map(AnyAdapter::Acp),
            RuntimeKind::Command => command::run_spec(launch, context).map(AnyAdapter::Command),
        };
        if self != RuntimeKind::Command {
            spec.files.push(mcp::bridge_settings_file(launch, context));
        }
        spec.map(Adapter)
    }

    /// Describes a process that tests whether the CLI starts, with no model call. It ends by
    /// itself: as `Succeeded` after a handshake, or as `Failed` with the cause. `None` for a kind
    /// that is never probed.
    pub fn probe_spec(self, context: &LaunchContext) -> Option<ProcessSpec<Adapter>> {
        let spec = match self {
            RuntimeKind::Claude => claude::launch::probe_spec(context).map(AnyAdapter::Claude),
            RuntimeKind::Codex => codex::launch::probe_spec(context).map(AnyAdapter::Codex),
            RuntimeKind::Acp => acp::launch::probe_spec(context).map(AnyAdapter::Acp),
            RuntimeKind::Command => return None,
        };
        Some(spec.map(Adapter))
    }

    /// Describes the CLI's folders, endpoints, keys and login inside a sandbox.
    pub(crate) fn set_up_sandbox(self, setup: &mut CliSetup) -> anyhow::Result<()> {
        match self {
            RuntimeKind::Claude => claude::sandbox::set_up(setup),
            RuntimeKind::Codex => codex::sandbox::set_up(setup),
            RuntimeKind::Acp => acp::sandbox::set_up(setup),
            RuntimeKind::Command => {
                providers::add_from_environment(setup);
                Ok(())
            }
        }
    }

    /// The CLIs to look for on PATH.
    pub fn known_clis() -> &'static [KnownCli] {
        &[
            KnownCli {
                kind: RuntimeKind::Claude,
                runtime_name: "claude",
                command: &["claude"],
                display_name: "Claude Code",
                minimum_version: [2, 1, 270],
            },
            KnownCli {
                kind: RuntimeKind::Codex,
                runtime_name: "codex",
                command: &["codex"],
                display_name: "Codex",
                minimum_version: [0, 177, 0],
            },
            KnownCli {
                kind: RuntimeKind::Acp,
                runtime_name: "opencode",
                command: &["opencode", "acp"],
                display_name: "opencode",
                minimum_version: [1, 2, 1],
            },
            KnownCli {
                kind: RuntimeKind::Acp,
                runtime_name: "gemini",
                command: &["gemini", "--acp"],
                display_name: "Gemini CLI",
                minimum_version: [0, 72, 0],
            },
            KnownCli {
                kind: RuntimeKind::Acp,
                runtime_name: "qwen",
                command: &["qwen", "--acp"],
                display_name: "Qwen Code",
                minimum_version: [0, 24, 4],
            },
        ]
    }

    /// The known CLI of this kind that has the same file name as `program`.
    pub fn known_cli(self, program: &str) -> Option<&'static KnownCli> {
        let name = Path::new(program).file_name()?;
        let mut clis = Self::known_clis().iter();
        clis.find(|cli| cli.kind == self && name == cli.command[0])
    }

    /// Whether a runtime with this `command` never says what its model requests cost.
    pub fn reports_no_cost(self, command: &[String]) -> bool {
        match self {
            RuntimeKind::Claude => false,
            RuntimeKind::Codex | RuntimeKind::Command => true,
            RuntimeKind::Acp => acp::vendor::Vendor::of(command).is_some(),
        }
    }

    /// Whether the worker's variable `name` holds this CLI's login or configuration, and so is
    /// passed to the CLI.
    pub fn inherits_variable(self, name: &str) -> bool {
        match self {
            RuntimeKind::Claude => claude::launch::inherits_variable(name),
            RuntimeKind::Codex => codex::launch::inherits_variable(name),
            RuntimeKind::Acp => acp::launch::inherits_variable(name),
            RuntimeKind::Command => false,
        }
    }
}

/// Describes a process that runs the workspace helper: for a job, or to create the checkout before
/// `cli` starts.
pub(crate) fn with_workspace_helper(
    helper: HelperInvocation,
    cli: Option<ProcessSpec<Adapter>>,
) -> ProcessSpec<Adapter> {
    workspace::helper_spec(helper, cli)
        .map(AnyAdapter::Workspace)
        .map(Adapter)
}

impl Adapter {
    /// Whether the CLI has nothing left to do, and will not exit by itself.
    pub fn must_be_stopped(&self) -> bool {
        matches!(&self.0, AnyAdapter::Acp(session) if session.must_be_stopped())
    }

    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        match &mut self.0 {
            AnyAdapter::Claude(session) => session.step(step, effects),
            AnyAdapter::Codex(session) => session.step(step, effects),
            AnyAdapter::Acp(session) => session.step(step, effects),
            AnyAdapter::Command(command) => command.step(step, effects),
            AnyAdapter::Workspace(workspace) => {
                let Some((mut cli, guidance)) = workspace.step(step, effects) else {
                    return;
                };
                match &mut cli.0 {
                    AnyAdapter::Codex(codex) => codex.protocol_mut().set_guidance(guidance),
                    AnyAdapter::Acp(acp) => acp.protocol_mut().set_guidance(guidance),
                    _ => {}
                }
                for step in workspace.buffered_steps() {
                    cli.step(step, effects);
                }
                *self = cli;
            }
        }
    }
}
