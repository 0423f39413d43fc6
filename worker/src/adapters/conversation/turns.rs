//! Turns, and the inputs that they take.

use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::{InputProgress, TurnEnded, run_event::What};

use super::dialect::Dialect;
use super::run::{Cx, Ending, Input, InputStage, Turn};
use crate::adapters::outcome::Trouble;

impl Cx<'_> {
    /// A turn runs, whether a message started it or the CLI itself.
    pub fn begin_turn(&mut self) {
        if matches!(self.run.turn, Turn::Idle) {
            self.run.turn = Turn::Running;
            self.run.trouble = self.run.trouble.take().filter(|_| self.run.ending == Ending::GaveUp);
            self.run.last_words.clear();
        }
    }

    /// Interrupts the running turn, which then fails with `trouble` if there is one.
    pub fn abort_turn(&mut self, trouble: Option<Trouble>, dialect: &mut impl Dialect) {
        if matches!(self.run.turn, Turn::Running) {
            self.run.turn = Turn::Aborting(trouble);
            dialect.interrupt(self);
        }
    }

    /// The CLI has put the input `key` before the model.
    pub fn delivered(&mut self, key: &str) {
        let sent = |input: &&mut Input| input.key == key && input.stage == InputStage::Sent;
        if let Some(input) = self.run.inputs.iter_mut().find(sent) {
            input.stage = InputStage::Delivered;
            let input = input.id.clone();
            self.event(What::Input(InputProgress { input, stage: Stage::Delivered.into() }));
        }
    }

    /// The input `key` is in the session for good.
    pub fn saved(&mut self, key: &str) {
        self.delivered(key);
        let delivered = |input: &Input| input.key == key && input.stage == InputStage::Delivered;
        if let Some(at) = self.run.inputs.iter().position(delivered) {
            let input = self.run.inputs.remove(at).id;
            self.event(What::Input(InputProgress { input, stage: Stage::Saved.into() }));
        }
    }

    /// The CLI has dropped the input `key`, which is sent again if the turn ends well.
    pub fn dropped(&mut self, key: &str) {
        if let Some(input) = self.run.inputs.iter_mut().find(|input| input.key == key) {
            input.stage = InputStage::Queued;
        }
    }

    /// The model has stopped. What a CLI says about a turn that it was told to end counts for nothing.
    pub fn end_turn(&mut self, trouble: Option<Trouble>, background: bool) {
        if self.is_aborting() && !background {
            self.abandon_tools();
        }
        // What was not saved stays owed. Whether it starts another turn is for the server to say.
        let aborted = self.is_aborting();
        self.run.inputs.retain(|input| !aborted && (trouble.is_none() || input.stage != InputStage::Queued));
        self.run.partial.clear();
        let (trouble, interrupted) = match std::mem::take(&mut self.run.turn) {
            Turn::Aborting(None) => (None, true),
            Turn::Aborting(cause) => (cause, false),
            Turn::Idle | Turn::Running => (trouble, false),
        };
        let background = background && trouble.is_none();
        // A subagent in the background may still be waiting for its decision.
        self.withdraw_where(|_| !background);
        if self.run.ending != Ending::GaveUp {
            self.run.trouble.clone_from(&trouble);
        }
        let text = std::mem::take(&mut self.run.last_words);
        self.event(What::TurnEnded(TurnEnded { text, background, failure: trouble.map(Into::into), interrupted }));
    }
}
