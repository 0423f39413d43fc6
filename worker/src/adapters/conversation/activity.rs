//! What people see of the work: the model's words, and its tools' calls and results.

use belay_protocol::limits::INLINE_OUTPUT_BYTES;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::{Activity, run_event::What};

use super::run::Cx;
use crate::adapters::steps::Effect;
use crate::adapters::tools::Call;

/// More than is sent, so that the lane can still mask a secret that lies across the cut.
const PARTIAL_BYTES: usize = INLINE_OUTPUT_BYTES * 3 / 2;

impl Cx<'_> {
    /// More of the block that the model is writing.
    pub fn writing(&mut self, more: &str) {
        let partial = &mut self.run.partial;
        partial.push_str(more);
        partial.drain(..partial.ceil_char_boundary(partial.len().saturating_sub(PARTIAL_BYTES)));
        self.effects.push(Effect::Partial(partial.clone()));
    }

    /// A new block begins, whatever became of the last.
    pub fn new_block(&mut self) {
        self.run.partial.clear();
    }

    /// A whole block of the model's reply.
    pub fn said(&mut self, text: &str) {
        self.new_block();
        if !text.trim().is_empty() {
            text.clone_into(&mut self.run.last_words);
        }
        self.note(Kind::Text, text);
    }

    pub fn note(&mut self, kind: Kind, text: &str) {
        if !text.trim().is_empty() {
            self.event(What::Activity(Activity { kind: kind.into(), text: text.into(), ..Activity::default() }));
        }
    }

    pub fn tool_call(&mut self, id: &str, call: Call) {
        self.run.tools.insert(id.into(), call.tool.clone());
        let (detail, detail_language) = call.detail.unzip();
        self.event(What::Activity(Activity {
            kind: Kind::ToolCall.into(),
            text: call.argument,
            tool: Some(call.tool),
            call: Some(id.into()),
            detail,
            detail_language,
            ..Activity::default()
        }));
    }

    pub fn tool_result(&mut self, id: &str, ok: bool, text: String) {
        if let tool @ Some(_) = self.run.tools.remove(id) {
            let (kind, call, ok) = (Kind::ToolResult.into(), Some(id.into()), Some(ok && !self.is_aborting()));
            self.event(What::Activity(Activity { kind, text, tool, call, ok, ..Activity::default() }));
        }
    }

    /// Gives a result to each call that will get none, so that it does not seem to run for ever.
    pub(super) fn abandon_tools(&mut self) {
        for id in self.run.tools.keys().cloned().collect::<Vec<_>>() {
            self.tool_result(&id, false, "Stopped before it finished".into());
        }
    }
}
