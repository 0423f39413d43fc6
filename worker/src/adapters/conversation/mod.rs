//! What every agent CLI has in common: a handshake, then turns over JSON lines, with inputs that are
//! owed until saved and approvals that stay open until decided. A `Dialect` supplies the words.

mod activity;
mod approvals;
mod dialect;
mod run;
mod turns;

use belay_protocol::worker::failure::Class;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{Activity, Closed, Launch, Permission, Succeeded, ended::How};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::dialect::{Decision, Dialect};
pub use self::run::{Asked, Cx, Input};
use self::run::{Ending, InputStage, Run, Turn};
use super::outcome::{Trouble, ended};
use super::steps::{Effect, Exit, Intent, Step};
use crate::json::cut_below;

/// A checkpoint holds parts of lines some levels down, and serde reads only 128 levels of it.
const LINE_DEPTH: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conversation<D> {
    run: Run,
    dialect: D,
}

impl<D: Dialect> Conversation<D> {
    pub fn new(launch: &Launch, dialect: D) -> Self {
        let allow_all = launch.permission() == Permission::All;
        let mut run = Run { id: launch.run.clone(), allow_all, compacting: launch.compact, ..Run::default() };
        if let Some(prompt) = &launch.prompt {
            run.queue(&prompt.id, &prompt.text);
        }
        Conversation { run, dialect }
    }

    /// A conversation that ends after its handshake.
    pub fn probe(dialect: D) -> Self {
        Conversation { run: Run { probe: true, ending: Ending::AfterTurn, ..Run::default() }, dialect }
    }

    pub fn dialect_mut(&mut self) -> &mut D {
        &mut self.dialect
    }

    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        let Conversation { run, dialect } = self;
        let cx = &mut Cx { run, effects };
        match step {
            Step::Started => dialect.start(cx),
            Step::Intent(intent) => cx.intend(intent, dialect),
            Step::Line { bytes, stderr, cut } => match (!stderr).then(|| serde_json::from_slice::<Value>(bytes)) {
                Some(Ok(mut line)) if line.is_object() => {
                    cut_below(&mut line, LINE_DEPTH);
                    dialect.read(&line, cx);
                }
                None if D::LOGS_ON_STDERR => cx.run.stderr.push(&String::from_utf8_lossy(bytes)),
                _ => cx.stray_line(bytes, stderr, cut),
            },
            Step::Exited(exit) => return cx.exited(D::NAME, &exit),
        }
        cx.advance(dialect);
    }
}

impl Cx<'_> {
    fn intend(&mut self, intent: &Intent, dialect: &mut impl Dialect) {
        match (intent, self.run.ending) {
            (Intent::Deliver { id, text }, Ending::No) => self.run.queue(id, text),
            (Intent::Decide { id, allow, reason, answer }, _) => self.decide(id, *allow, reason, answer, dialect),
            (Intent::Interrupt, _) => self.abort_turn(None, dialect),
            (Intent::Finish, Ending::No) => self.run.ending = Ending::AfterTurn,
            // The cause of giving up outlasts the stop that follows it.
            (Intent::Stop, Ending::No | Ending::AfterTurn) => self.run.ending = Ending::Stopped,
            (Intent::Deliver { .. } | Intent::Finish | Intent::Stop, _) => {}
        }
    }

    /// Does what the state now allows: sends the queued inputs, or closes stdin.
    fn advance(&mut self, dialect: &mut impl Dialect) {
        match (self.run.ready, self.run.ending, &self.run.turn) {
            (true, Ending::No, Turn::Idle | Turn::Running) => {
                while let Some(at) = self.run.inputs.iter().position(|input| input.stage == InputStage::Queued) {
                    self.run.inputs[at].key = self.run.new_id();
                    self.run.inputs[at].stage = InputStage::Sent;
                    self.begin_turn();
                    dialect.send(&self.run.inputs[at].clone(), self);
                }
            }
            (true, Ending::AfterTurn, Turn::Idle) => self.close(Ending::Finished),
            _ => {}
        }
    }

    fn exited(&mut self, name: &str, exit: &Exit) {
        self.withdraw_where(|_| true);
        self.abandon_tools();
        let how = match (self.run.ending, self.run.trouble.take()) {
            _ if self.run.probe && self.run.ready => How::Succeeded(Succeeded::default()),
            (Ending::Finished | Ending::Stopped, _) => How::Closed(Closed {}),
            (_, Some(trouble)) => How::Failed(trouble.into()),
            // A CLI that goes away unasked has crashed or was killed. The work is not to blame.
            (_, None) => How::Failed(Trouble::new(Class::Fault, self.run.stderr.explain(name, exit)).into()),
        };
        self.effects.push(ended(how));
    }

    fn stray_line(&mut self, bytes: &[u8], stderr: bool, cut: bool) {
        let text = String::from_utf8_lossy(bytes).into_owned();
        self.run.stderr.push(&text);
        if !text.trim().is_empty() {
            self.event(What::Activity(Activity { text, stderr, cut, ..Activity::default() }));
        }
    }
}
