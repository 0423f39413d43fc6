//! The basic operations that a CLI's adapter performs on its session during one step.

use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Context, ModelInUse, Session, Usage};
use serde_json::Value;

use super::images::Image;
use super::state::{SessionState, Shutdown, TurnState};
use crate::adapters::outcome::RunError;
use crate::adapters::steps::Effect;
use crate::adapters::usage::{Coverage, UsageCounts};

/// Gives a CLI's adapter access to the session's state and to the effects of one step.
pub struct SessionContext<'a> {
    pub(super) state: &'a mut SessionState,
    pub(super) effects: &'a mut Vec<Effect>,
}

impl SessionContext<'_> {
    pub(super) fn close_stdin(&mut self, shutdown: Shutdown) {
        if self.state.stdin_is_open() {
            self.state.shutdown = shutdown;
            self.effects.push(Effect::CloseStdin);
        }
    }

    pub(super) fn emit(&mut self, payload: Payload) {
        self.effects.push(Effect::Event(payload));
    }

    pub fn is_aborting(&self) -> bool {
        matches!(self.state.turn, TurnState::Aborting(_))
    }

    pub fn write_line(&mut self, line: Value) {
        if self.state.stdin_is_open() {
            self.effects
                .push(Effect::Write(format!("{line}\n").into_bytes()));
        }
    }

    /// The images to send with an input. Only the run's prompt has any.
    pub fn take_images(&mut self) -> Vec<Image> {
        std::mem::take(&mut self.state.images)
    }

    /// Records that the handshake is complete, and the CLI accepts messages.
    pub fn mark_ready(&mut self) {
        self.state.ready = true;
    }

    /// Whether the adapter must make the CLI compact the session, instead of calling
    /// [`Self::mark_ready`].
    pub fn is_compacting(&self) -> bool {
        self.state.compacting
    }

    /// Call when the CLI ends a turn. Returns true if that turn was only the compaction, which is
    /// not reported as a turn.
    pub fn finish_compaction(&mut self) -> bool {
        let ended = std::mem::take(&mut self.state.compacting);
        self.state.ready |= ended;
        ended && !self.is_aborting()
    }

    /// Reports that the model's context holds `used` tokens, out of `size` if the CLI gave a size.
    pub fn report_context_usage(&mut self, used: i64, size: &Value) {
        if used > 0 {
            self.emit(Payload::Context(Context {
                used,
                size: size.as_i64().unwrap_or(0),
            }));
        }
    }

    /// Closes stdin. The run fails with `error` once the CLI has exited.
    pub fn fail_run(&mut self, error: RunError) {
        if self.state.stdin_is_open() {
            self.state.error = Some(error);
            self.close_stdin(Shutdown::Failed);
        }
    }

    /// Reports that the session `id` can be resumed from now on.
    pub fn report_session(&mut self, id: &str) {
        if !id.is_empty() && self.state.session.as_deref() != Some(id) {
            self.state.session = Some(id.into());
            self.emit(Payload::Session(Session { id: id.into() }));
        }
    }

    /// Reports the model and the effort that the CLI uses. Only the first call counts.
    pub fn report_model(&mut self, model: &str, effort: Option<&str>) {
        if std::mem::take(&mut self.state.must_report_model) {
            self.emit(Payload::ModelInUse(ModelInUse {
                model: model.into(),
                effort: effort.map(Into::into),
            }));
        }
    }

    pub fn report_usage(&mut self, model: &str, counts: UsageCounts, coverage: Coverage) {
        if counts != UsageCounts::default() {
            self.emit(Payload::Usage(Usage {
                model: model.into(),
                input_tokens: counts.input,
                output_tokens: counts.output,
                cache_read_tokens: counts.cache_read,
                cache_write_tokens: counts.cache_write,
                cost_micro_usd: counts.micro_usd,
                partial: coverage == Coverage::Partial,
            }));
        }
    }
}
