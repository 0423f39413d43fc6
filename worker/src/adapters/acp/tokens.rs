//! Counts an ACP agent's tokens. ACP has only a draft for them, and each agent reads it differently.

use serde_json::Value;

use super::state::AcpAdapter;
use super::vendor::Vendor;
use crate::adapters::session::SessionContext;
use crate::adapters::usage::{Coverage, UsageCounts};
use crate::json::{items, text};

const TOKEN_NAMES: [&str; 4] = [
    "inputTokens",
    "outputTokens",
    "cachedReadTokens",
    "cachedWriteTokens",
];

impl AcpAdapter {
    /// Qwen Code reports each request on an empty chunk of text.
    pub(super) fn count_request(&self, usage: &Value, cx: &mut SessionContext) {
        let mut tokens = UsageCounts::from_tokens(usage, TOKEN_NAMES);
        tokens.input = (tokens.input - tokens.cache_read).max(0);
        cx.report_usage(&self.model, tokens, Coverage::Complete);
    }

    /// Counts the tokens in the `result` of a turn's last prompt.
    pub(super) fn count_turn(&mut self, result: &Value, cx: &mut SessionContext) {
        match self.vendor {
            Some(Vendor::Gemini) => self.count_gemini_turn(result, cx),
            Some(Vendor::Qwen) => {}
            // opencode counts only the turn's last request.
            None => {
                let tokens = UsageCounts::from_tokens(&result["usage"], TOKEN_NAMES);
                cx.report_usage(&self.model, tokens, Coverage::Partial);
            }
        }
    }

    /// Gemini CLI leaves out its subagents and its requests to choose a model.
    fn count_gemini_turn(&mut self, result: &Value, cx: &mut SessionContext) {
        let usage = &result["usage"];
        let seen_tokens = std::mem::take(&mut self.turn_tokens);
        let mut tokens = UsageCounts::from_tokens(usage, TOKEN_NAMES);
        tokens.input = (tokens.input - tokens.cache_read).max(0);
        let thoughts = usage["thoughtTokens"].as_i64().unwrap_or(0).max(0);
        tokens.output = tokens.output.saturating_add(thoughts);
        // A turn that fails or is interrupted reports nothing.
        if usage.is_null() {
            tokens.input = seen_tokens;
        }
        // The session's model can be `auto`.
        let models: Vec<_> = items(&result["_meta"]["quota"]["model_usage"]).collect();
        let model = match models[..] {
            [only] => text(&only["model"]),
            _ => &self.model,
        };
        cx.report_usage(model, tokens, Coverage::Partial);
    }
}
