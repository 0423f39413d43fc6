//! What an agent streams during a turn.

use serde_json::Value;

use super::calls;
use super::state::{Acp, Block};
use crate::adapters::conversation::Cx;
use crate::adapters::tools::content_text;
use crate::json::text;

impl Acp {
    pub(super) fn chunk(&mut self, thought: bool, update: &Value, cx: &mut Cx) {
        let (message, more) = (&update["messageId"], content_text(&update["content"]));
        if self.block.as_ref().is_some_and(|block| block.thought != thought || block.message != *message) {
            self.end_block(cx);
        }
        self.block.get_or_insert(Block { thought, message: message.clone(), text: String::new() }).text += &more;
        if !thought {
            cx.writing(&more);
        }
    }

    /// Returns a permission request that was waiting for the call's arguments.
    pub(super) fn tool(&mut self, update: &Value, cx: &mut Cx) -> Option<Value> {
        let (id, status) = (text(&update["toolCallId"]), text(&update["status"]));
        self.end_block(cx);
        let call = self.calls.entry(id.into()).or_default();
        call.absorb(update);
        // While a call is pending, its arguments are still being written.
        if !matches!(status, "pending" | "") && !std::mem::replace(&mut call.shown, true) {
            cx.tool_call(id, call.readable(&self.folder));
        }
        if matches!(status, "completed" | "failed") {
            let (ok, returned) = calls::result(update);
            cx.tool_result(id, ok, returned);
            self.calls.remove(id);
            return None;
        }
        call.early_request.take()
    }
}
