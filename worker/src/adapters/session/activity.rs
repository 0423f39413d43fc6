//! Reports the activity that users see: the model's text, and tool calls with their results.

use belay_protocol::limits::MAX_INLINE_OUTPUT_BYTES;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::{Activity, run_event::Payload};

use super::context::SessionContext;
use crate::adapters::steps::Effect;
use crate::adapters::tools::ToolSummary;

/// More than the lane sends, so that it can still mask a secret that spans the truncation point.
const MAX_PARTIAL_BYTES: usize = MAX_INLINE_OUTPUT_BYTES * 3 / 2;

impl SessionContext<'_> {
    /// Appends to the text block that the model is streaming.
    pub fn stream_text(&mut self, chunk: &str) {
        let partial = &mut self.state.partial;
        partial.push_str(chunk);
        partial
            .drain(..partial.ceil_char_boundary(partial.len().saturating_sub(MAX_PARTIAL_BYTES)));
        self.effects.push(Effect::Partial(partial.clone()));
    }

    /// Discards the streamed text, because a new block begins.
    pub fn start_block(&mut self) {
        self.state.partial.clear();
    }

    /// Reports a complete text block of the model's reply.
    pub fn report_text(&mut self, text: &str) {
        self.start_block();
        if !text.trim().is_empty() {
            text.clone_into(&mut self.state.last_text);
        }
        self.report_activity(Kind::Text, text);
    }

    pub fn report_activity(&mut self, kind: Kind, text: &str) {
        if !text.trim().is_empty() {
            self.emit(Payload::Activity(Activity {
                kind: kind.into(),
                text: text.into(),
                ..Activity::default()
            }));
        }
    }

    pub fn report_tool_call(&mut self, id: &str, call: ToolSummary) {
        self.state.tools.insert(id.into(), call.tool.clone());
        let (detail, detail_language) = call.detail.unzip();
        self.emit(Payload::Activity(Activity {
            kind: Kind::ToolCall.into(),
            text: call.argument,
            tool: Some(call.tool),
            call: Some(id.into()),
            detail,
            detail_language,
            ..Activity::default()
        }));
    }

    pub fn report_tool_result(&mut self, id: &str, ok: bool, text: String) {
        let Some(tool) = self.state.tools.remove(id) else {
            return;
        };
        self.emit(Payload::Activity(Activity {
            kind: Kind::ToolResult.into(),
            text,
            tool: Some(tool),
            call: Some(id.into()),
            ok: Some(ok && !self.is_aborting()),
            ..Activity::default()
        }));
    }

    /// Runs `report`, and marks the activity that it reports as a subagent's.
    pub fn as_subagent(&mut self, report: impl FnOnce(&mut Self)) {
        let start = self.effects.len();
        report(self);
        for effect in &mut self.effects[start..] {
            if let Effect::Event(Payload::Activity(activity)) = effect {
                activity.subagent = true;
            }
        }
    }

    /// Fails each tool call that will get no result, so that it does not appear to run for ever.
    pub(super) fn fail_running_tools(&mut self) {
        for id in self.state.tools.keys().cloned().collect::<Vec<_>>() {
            self.report_tool_result(&id, false, "Stopped before it finished".into());
        }
    }
}
