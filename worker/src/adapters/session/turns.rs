//! Tracks turns, and the progress of each input from sent to saved.

use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::{InputProgress, TurnEnded, run_event::Payload};

use super::context::SessionContext;
use super::protocol::CliProtocol;
use super::state::{InputStage, PendingInput, Shutdown, TurnState};
use crate::adapters::outcome::RunError;

#[derive(PartialEq)]
enum BackgroundWork {
    None,
    Running,
}

impl SessionContext<'_> {
    /// Records that a turn is running, whether a message or the CLI itself started it.
    pub fn begin_turn(&mut self) {
        if matches!(self.state.turn, TurnState::Idle) {
            self.state.turn = TurnState::Running;
            if self.state.shutdown != Shutdown::Failed {
                self.state.error = None;
            }
            self.state.last_text.clear();
        }
    }

    /// Interrupts the running turn, which then fails with `error` if there is one.
    pub fn abort_turn(&mut self, error: Option<RunError>, protocol: &mut impl CliProtocol) {
        if matches!(self.state.turn, TurnState::Running) {
            self.state.turn = TurnState::Aborting(error);
            protocol.interrupt(self);
        }
    }

    /// Records that the model has received the input `key`.
    pub fn mark_delivered(&mut self, key: &str) {
        let is_sent =
            |input: &&mut PendingInput| input.key == key && input.stage == InputStage::Sent;
        if let Some(input) = self.state.inputs.iter_mut().find(is_sent) {
            input.stage = InputStage::Delivered;
            let input = input.id.clone();
            self.emit(Payload::Input(InputProgress {
                input,
                stage: Stage::Delivered.into(),
            }));
        }
    }

    /// Records that the input `key` is permanently part of the session.
    pub fn mark_saved(&mut self, key: &str) {
        self.mark_delivered(key);
        let is_delivered =
            |input: &PendingInput| input.key == key && input.stage == InputStage::Delivered;
        if let Some(index) = self.state.inputs.iter().position(is_delivered) {
            let input = self.state.inputs.remove(index).id;
            self.emit(Payload::Input(InputProgress {
                input,
                stage: Stage::Saved.into(),
            }));
        }
    }

    /// Records that the CLI dropped the input `key`. It is sent again if the turn succeeds.
    pub fn mark_dropped(&mut self, key: &str) {
        if let Some(input) = self.state.inputs.iter_mut().find(|input| input.key == key) {
            input.stage = InputStage::Queued;
        }
    }

    /// Records the end of a turn. `error` is ignored if Belay interrupted the turn.
    pub fn end_turn(&mut self, error: Option<RunError>) {
        self.finish_turn(error, BackgroundWork::None);
    }

    /// Like [`Self::end_turn`], when the CLI still has background work that will start another
    /// turn.
    pub fn end_turn_with_background_work(&mut self, error: Option<RunError>) {
        self.finish_turn(error, BackgroundWork::Running);
    }

    fn finish_turn(&mut self, error: Option<RunError>, background_work: BackgroundWork) {
        let background = background_work == BackgroundWork::Running;
        if self.is_aborting() && !background {
            self.fail_running_tools();
        }
        // Inputs that were not saved stay pending on the server, which decides whether they start
        // another turn.
        let aborted = self.is_aborting();
        self.state
            .inputs
            .retain(|input| !aborted && (error.is_none() || input.stage != InputStage::Queued));
        self.state.partial.clear();
        let (error, interrupted) = match std::mem::take(&mut self.state.turn) {
            TurnState::Aborting(None) => (None, true),
            TurnState::Aborting(cause) => (cause, false),
            TurnState::Idle | TurnState::Running => (error, false),
        };
        let background = background && error.is_none();
        // A subagent in the background may still be waiting for its decision.
        if !background {
            self.withdraw_approvals_where(|_| true);
        }
        if self.state.shutdown != Shutdown::Failed {
            self.state.error.clone_from(&error);
        }
        let text = std::mem::take(&mut self.state.last_text);
        self.emit(Payload::TurnEnded(TurnEnded {
            text,
            background,
            failure: error.map(Into::into),
            interrupted,
        }));
    }
}
