//! Handles the text, thoughts and tool calls that an ACP agent streams during a turn.

use serde_json::Value;

use super::calls;
use super::state::{AcpAdapter, StreamedBlock};
use super::vendor::Vendor;
use crate::adapters::session::SessionContext;
use crate::adapters::tools::content_text;
use crate::json::text;

impl AcpAdapter {
    pub(super) fn on_chunk(&mut self, update: &Value, cx: &mut SessionContext) {
        let thought = update["sessionUpdate"] == "agent_thought_chunk";
        let message = &update["messageId"];
        let chunk = content_text(&update["content"]);
        if self.vendor == Some(Vendor::Gemini) && chunk.starts_with("[MODE_UPDATE] ") {
            return;
        }
        if self
            .block
            .as_ref()
            .is_some_and(|block| block.thought != thought || block.message != *message)
        {
            self.end_block(cx);
        }
        self.block
            .get_or_insert(StreamedBlock {
                thought,
                message: message.clone(),
                text: String::new(),
            })
            .text += &chunk;
        if !thought {
            cx.stream_text(&chunk);
        }
    }

    /// Returns a permission request that was waiting for the call's arguments.
    pub(super) fn on_tool_update(
        &mut self,
        update: &Value,
        cx: &mut SessionContext,
    ) -> Option<Value> {
        let id = text(&update["toolCallId"]);
        let status = text(&update["status"]);
        self.end_block(cx);
        let call = self.calls.entry(id.into()).or_default();
        call.apply_update(update, self.vendor);
        if let Some(plan) = call.written_plan(&self.folder) {
            plan.clone_into(&mut self.written_plan);
        }
        // While a call is pending, its arguments are still being written.
        if !matches!(status, "pending" | "") && !call.reported {
            call.reported = true;
            cx.report_tool_call(id, call.summarize(&self.folder));
        }
        if matches!(status, "completed" | "failed") {
            let (ok, output) = calls::parse_result(update);
            cx.report_tool_result(id, ok, output);
            self.calls.remove(id);
            return None;
        }
        call.early_request.take()
    }
}
