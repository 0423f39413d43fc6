//! `belay workspace`: as a job, or as the first part of a run, which its CLI's adapter then takes over.

use std::path::PathBuf;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{Activity, CheckedOut, Closed, JobResult, ended::How, run_event::What};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::outcome::{StderrTail, Trouble, ended};
use super::plan::Plan;
use super::steps::{Effect, Exit, Intent, Step};

/// The CLI's first lines on stderr can be journalled ahead of the line which says that it starts.
const EARLY_LINES: usize = 100;

/// How to start `belay workspace`: its arguments, a variable to add to its environment, and a file to write first.
pub struct Invocation {
    pub argv: Vec<String>,
    pub variable: (String, String),
    pub file: (PathBuf, String),
}

/// One line of its stdout.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    Status(String),
    /// A line that a project's command printed.
    Output(String),
    /// The last line before the CLI's own.
    Ready {
        branch: Option<String>,
        base: String,
        claude_md: Option<String>,
    },
    /// The last line: a `JobResult`, encoded and in hex.
    Result(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace<A> {
    /// The adapter that takes over. A job has none.
    cli: Option<Box<A>>,
    /// What that adapter has missed.
    intents: Vec<Intent>,
    stderr: Vec<String>,
    /// As in [`Said::Result`].
    result: Option<String>,
}

// Deriving this would require `A: Default`.
impl<A> Default for Workspace<A> {
    fn default() -> Self {
        Self { cli: None, intents: Vec::new(), stderr: Vec::new(), result: None }
    }
}

pub fn plan<A>(Invocation { mut argv, variable, file }: Invocation, cli: Option<Plan<A>>) -> Plan<Workspace<A>> {
    let (mut env, mut files) = (std::collections::BTreeMap::from([variable]), vec![file]);
    let cli = cli.map(|cli| {
        argv.extend(cli.argv);
        env.extend(cli.env);
        files.extend(cli.files);
        Box::new(cli.adapter)
    });
    Plan { argv, env, files, adapter: Workspace { cli, ..Workspace::default() } }
}

impl<A> Workspace<A> {
    /// Returns the adapter that takes over once its CLI starts, with the checkout's CLAUDE.md.
    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) -> Option<(A, Option<String>)> {
        let activity = |kind: Kind, text| {
            Effect::Event(What::Activity(Activity { kind: kind.into(), text, ..Activity::default() }))
        };
        match step {
            Step::Started => {}
            Step::Intent(intent) => self.intents.push(intent.clone()),
            Step::Line { bytes, stderr: true, .. } => {
                self.stderr.extend((self.stderr.len() < EARLY_LINES).then(|| String::from_utf8_lossy(bytes).into()));
            }
            Step::Line { bytes, .. } => match serde_json::from_slice(bytes).ok()? {
                Said::Status(text) => effects.push(activity(Kind::Status, text)),
                Said::Output(text) => effects.push(activity(Kind::Output, text)),
                Said::Result(result) => self.result = Some(result),
                Said::Ready { branch, base, claude_md } => {
                    effects.push(Effect::Event(What::CheckedOut(CheckedOut { branch, base })));
                    return Some((*self.cli.take()?, claude_md));
                }
            },
            Step::Exited(exit) => effects.push(ended(self.ending(&exit))),
        }
        None
    }

    /// The first steps of the adapter that takes over.
    pub fn missed(&self) -> impl Iterator<Item = Step<'_>> {
        let lines = self.stderr.iter().map(|line| Step::Line { bytes: line.as_bytes(), stderr: true, cut: false });
        [Step::Started].into_iter().chain(self.intents.iter().map(Step::Intent)).chain(lines)
    }

    fn ending(&self, exit: &Exit) -> How {
        let result = self.result.as_ref().and_then(|result| JobResult::decode(&*hex::decode(result).ok()?).ok());
        let stopped = self.intents.iter().any(|intent| matches!(intent, Intent::Stop));
        match result {
            // Being stopped makes git and the check fail, which says nothing about the work. A merge is a fact.
            Some(result)
                if self.cli.is_none() && (!stopped && matches!(exit, Exit::Code(_)) || result.commit.is_some()) =>
            {
                How::Job(result)
            }
            _ if stopped => How::Closed(Closed {}),
            Some(result) if matches!(exit, Exit::Code(_)) => {
                How::Failed(Trouble::new(Class::Workspace, result.detail).into())
            }
            _ => {
                let mut tail = StderrTail::default();
                self.stderr.iter().for_each(|line| tail.push(line));
                How::Failed(Trouble::new(Class::Fault, tail.explain("The work on the checkout", exit)).into())
            }
        }
    }
}
