//! The adapter for the workspace helper, `belay workspace`. The helper runs either as a job, or as
//! the first part of a run, after which the CLI's adapter takes over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{
    Activity, CheckedOut, Closed, Failure, JobResult, ended::Outcome, run_event::Payload,
};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::guidance::Handover;
use super::guidance::deny_lists::CommandPrefix;
use super::outcome::{RunError, StderrTail, ended_event};
use super::process_spec::ProcessSpec;
use super::steps::{Effect, Exit, Intent, Step};

/// The CLI's first lines on stderr can be journaled before the helper's `Ready` message, so this
/// many are kept for the CLI's adapter.
const MAX_EARLY_STDERR_LINES: usize = 100;

/// How to start `belay workspace`: its arguments, a variable to add to its environment, and a file
/// to write first.
pub struct HelperInvocation {
    pub argv: Vec<String>,
    pub variable: (String, String),
    pub file: (PathBuf, String),
}

/// One JSON line of the helper's stdout. Journals store these, so the format must not change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HelperMessage {
    Status(String),
    /// A line that a project's command printed.
    Output(String),
    /// The helper's last line before the CLI starts.
    Ready {
        branch: Option<String>,
        base: String,
        /// This and the next two fields are as in [`Handover`].
        #[serde(rename = "claude_md")]
        instructions: Option<String>,
        #[serde(default)]
        replaces_own_files: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        forbidden_commands: Vec<CommandPrefix>,
        #[serde(default)]
        fetched: bool,
    },
    /// The helper's last line otherwise: a protobuf `JobResult`, in hex.
    Result(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkspaceAdapter<A> {
    /// The adapter that takes over. A job has none.
    cli: Option<Box<A>>,
    /// The intents and stderr lines that arrived before the CLI's adapter took over.
    intents: Vec<Intent>,
    stderr: Vec<String>,
    /// As in [`HelperMessage::Result`].
    result: Option<String>,
}

// Deriving this would require `A: Default`.
impl<A> Default for WorkspaceAdapter<A> {
    fn default() -> Self {
        Self {
            cli: None,
            intents: Vec::new(),
            stderr: Vec::new(),
            result: None,
        }
    }
}

impl HelperInvocation {
    /// Starts the CLI through the helper. The CLI's adapter reads the output, so this alone is for
    /// a helper that has no checkout to prepare.
    pub fn wrap<A>(self, mut cli: ProcessSpec<A>) -> ProcessSpec<A> {
        cli.argv.splice(..0, self.argv);
        cli.env.extend([self.variable]);
        cli.files.push(self.file);
        cli
    }
}

pub fn helper_spec<A>(
    helper: HelperInvocation,
    cli: Option<ProcessSpec<A>>,
) -> ProcessSpec<WorkspaceAdapter<A>> {
    let no_cli = ProcessSpec {
        argv: Vec::new(),
        env: BTreeMap::new(),
        files: Vec::new(),
        adapter: None,
    };
    let cli = cli.map_or(no_cli, |cli| cli.map(Some));
    helper.wrap(cli).map(|cli| WorkspaceAdapter {
        cli: cli.map(Box::new),
        ..WorkspaceAdapter::default()
    })
}

impl<A> WorkspaceAdapter<A> {
    /// Once the CLI starts, returns its adapter and the checkout's guidance.
    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) -> Option<(A, Handover)> {
        let activity = |kind: Kind, text| {
            Effect::Event(Payload::Activity(Activity {
                kind: kind.into(),
                text,
                ..Activity::default()
            }))
        };
        match step {
            Step::Started => {}
            Step::Intent(intent) => self.intents.push(intent.clone()),
            Step::Line {
                bytes,
                stderr: true,
                ..
            } => {
                if self.stderr.len() < MAX_EARLY_STDERR_LINES {
                    self.stderr.push(String::from_utf8_lossy(bytes).into());
                }
            }
            Step::Line { bytes, .. } => match serde_json::from_slice(bytes).ok()? {
                HelperMessage::Status(text) => effects.push(activity(Kind::Status, text)),
                HelperMessage::Output(text) => effects.push(activity(Kind::Output, text)),
                HelperMessage::Result(result) => self.result = Some(result),
                HelperMessage::Ready {
                    branch,
                    base,
                    instructions,
                    replaces_own_files,
                    forbidden_commands,
                    fetched,
                } => {
                    effects.push(Effect::Event(Payload::CheckedOut(CheckedOut {
                        branch,
                        base,
                        fetched,
                    })));
                    let guidance = Handover {
                        instructions,
                        replaces_own_files,
                        forbidden_commands,
                        ..Handover::default()
                    };
                    return Some((*self.cli.take()?, guidance));
                }
            },
            Step::Exited(exit) => effects.push(ended_event(self.outcome(&exit))),
        }
        None
    }

    /// The first steps of the adapter that takes over.
    pub fn buffered_steps(&self) -> impl Iterator<Item = Step<'_>> {
        let lines = self.stderr.iter().map(|line| Step::Line {
            bytes: line.as_bytes(),
            stderr: true,
            truncated: false,
        });
        [Step::Started]
            .into_iter()
            .chain(self.intents.iter().map(Step::Intent))
            .chain(lines)
    }

    fn outcome(&self, exit: &Exit) -> Outcome {
        let result = self
            .result
            .as_ref()
            .and_then(|result| JobResult::decode(&*hex::decode(result).ok()?).ok());
        let stopped = self
            .intents
            .iter()
            .any(|intent| matches!(intent, Intent::Stop));
        let exited_normally = matches!(exit, Exit::Code(_));
        let is_job = self.cli.is_none();
        match result {
            // A stop makes git and the check fail, which says nothing about the work. But a result
            // with a commit has already been pushed, so it counts.
            Some(result)
                if is_job && ((exited_normally && !stopped) || result.commit.is_some()) =>
            {
                Outcome::Job(result)
            }
            _ if stopped => Outcome::Closed(Closed {}),
            Some(result) if exited_normally => Outcome::Failed(Failure {
                repository_failure: result.repository_failure,
                ..RunError::new(Class::Workspace, result.detail).into()
            }),
            _ => {
                let mut tail = StderrTail::default();
                for line in &self.stderr {
                    tail.push(line);
                }
                Outcome::Failed(
                    RunError::new(
                        Class::Fault,
                        tail.describe_exit("The workspace helper", exit),
                    )
                    .into(),
                )
            }
        }
    }
}
