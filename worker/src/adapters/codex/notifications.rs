//! Handles the notifications that Codex sends during a turn: items, token usage and the turn's end.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::{CodexAdapter, items, send_request};
use crate::adapters::outcome::RunError;
use crate::adapters::session::{CliProtocol, SessionContext};
use crate::adapters::tools::content_text;
use crate::adapters::usage::{Coverage, UsageCounts};
use crate::json::text;

/// The limit that covers every model. Codex names the others after their models.
const ACCOUNT_LIMIT_ID: &str = "codex";

impl CodexAdapter {
    pub(super) fn on_notification(
        &mut self,
        method: &str,
        params: &Value,
        cx: &mut SessionContext,
    ) {
        // Subagents have threads of their own.
        let is_main_thread = params["threadId"] == self.thread.as_str();
        match method {
            "turn/started" if is_main_thread => {
                self.turn = Some(text(&params["turn"]["id"]).into());
                cx.begin_turn();
                if cx.is_aborting() {
                    self.interrupt(cx);
                }
            }
            "turn/completed" if is_main_thread => self.on_turn_completed(&params["turn"], cx),
            "item/started" if is_main_thread => {
                let is_tool_call = self.start_tool_call(&params["item"], cx);
                if !is_tool_call {
                    cx.start_block();
                }
            }
            "item/started" => cx.as_subagent(|cx| _ = self.start_tool_call(&params["item"], cx)),
            "item/completed" if is_main_thread => self.on_main_thread_item(&params["item"], cx),
            "item/completed" => cx.as_subagent(|cx| self.end_tool_call(&params["item"], cx)),
            "item/agentMessage/delta" if is_main_thread => cx.stream_text(text(&params["delta"])),
            "thread/tokenUsage/updated" => self.on_token_usage(params, cx),
            "serverRequest/resolved" => cx.withdraw_approval(&params["requestId"]),
            "account/rateLimits/updated" => self.on_rate_limits(&params["rateLimits"]),
            "configWarning" => {
                let warning = format!("{} {}", text(&params["summary"]), text(&params["details"]));
                self.on_warning(warning.trim(), cx)
            }
            "warning" => self.on_warning(text(&params["message"]).trim(), cx),
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                cx.report_activity(Kind::Error, text(&params["error"]))
            }
            "error" if is_main_thread && params["willRetry"] == true => {
                match items::classify_error(&params["error"]) {
                    Class::Login => cx.abort_turn(
                        Some(RunError::new(
                            Class::Login,
                            "The provider refused Codex's login or key",
                        )),
                        self,
                    ),
                    _ => cx.report_activity(
                        Kind::Status,
                        &format!(
                            "The model request failed: {}",
                            text(&params["error"]["message"])
                        ),
                    ),
                }
            }
            _ => {}
        }
    }

    fn on_rate_limits(&mut self, limits: &Value) {
        let windows = ["primary", "secondary"].map(|window| &limits[window]);
        let exhausted = windows
            .into_iter()
            .filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
        self.resets_at = exhausted
            .filter_map(|window| window["resetsAt"].as_i64()?.checked_mul(1000))
            .max();
        let limit_id = limits["limitId"].as_str().unwrap_or(ACCOUNT_LIMIT_ID);
        self.is_model_limit = self.resets_at.is_some() && limit_id != ACCOUNT_LIMIT_ID;
    }

    fn on_warning(&mut self, warning: &str, cx: &mut SessionContext) {
        // Codex says this before it is told whether to trust the folder. The workspace helper
        // reports what is really left out.
        let is_about_trust = warning.starts_with("Project-local config");
        let is_about_sandbox = warning.contains("bubblewrap");
        if !self.reports_warnings
            || is_about_trust
            || (is_about_sandbox && self.skips_own_sandbox)
            || warning == self.last_warning
        {
            return;
        }
        warning.clone_into(&mut self.last_warning);
        if is_about_sandbox && warning.contains("user namespaces") {
            let message = format!(
                "{warning} Until then, under the permission `edits` its commands fail or wait for \
                 approval."
            );
            return cx.report_activity(Kind::Error, &message);
        }
        cx.report_activity(Kind::Status, warning);
    }

    /// Returns false if the item is not a tool call.
    fn start_tool_call(&mut self, item: &Value, cx: &mut SessionContext) -> bool {
        let Some(call) = items::summarize_call(item, &self.folder) else {
            return false;
        };
        self.running_tools
            .insert(text(&item["id"]).into(), call.clone());
        cx.report_tool_call(text(&item["id"]), call);
        true
    }

    fn end_tool_call(&mut self, item: &Value, cx: &mut SessionContext) {
        let id = text(&item["id"]);
        if !self.running_tools.contains_key(id) {
            self.start_tool_call(item, cx);
        }
        if self.running_tools.remove(id).is_some() {
            let (ok, output) = items::parse_result(item);
            cx.report_tool_result(id, ok, output);
        }
    }

    fn on_main_thread_item(&mut self, item: &Value, cx: &mut SessionContext) {
        match text(&item["type"]) {
            "userMessage" => {
                // A thread can be resumed only once it has had a message.
                cx.report_session(&self.thread);
                if let Some(key) = item["clientId"].as_str() {
                    self.accepted_inputs.insert(key.into(), true);
                    cx.mark_delivered(key);
                }
            }
            "agentMessage" | "plan" => cx.report_text(text(&item["text"])),
            "reasoning" => cx.report_activity(Kind::Thinking, &content_text(&item["summary"])),
            "contextCompaction" => cx.report_activity(Kind::Status, "The session was compacted"),
            _ => self.end_tool_call(item, cx),
        }
    }

    fn on_token_usage(&mut self, params: &Value, cx: &mut SessionContext) {
        let is_main_thread = params["threadId"] == self.thread.as_str();
        let [total, last] = ["total", "last"].map(|scope| {
            let names = [
                "inputTokens",
                "outputTokens",
                "cachedInputTokens",
                "cacheWriteInputTokens",
            ];
            let counts = UsageCounts::from_tokens(&params["tokenUsage"][scope], names);
            counts
                - UsageCounts {
                    input: counts.cache_read.saturating_add(counts.cache_write),
                    ..UsageCounts::default()
                }
        });
        if is_main_thread {
            let usage = &params["tokenUsage"];
            cx.report_context_usage(
                usage["last"]["totalTokens"].as_i64().unwrap_or(0),
                &usage["modelContextWindow"],
            );
        }
        let before = self.totals.insert(text(&params["threadId"]).into(), total);
        // A resumed thread first repeats the total of an earlier run's turn.
        let repeated =
            is_main_thread && before.is_none() && params["turnId"].as_str() != self.turn.as_deref();
        if !repeated {
            let increase = before.map_or(last, |before| total - before);
            cx.report_usage(&self.model, increase, Coverage::Complete);
        }
    }

    fn on_turn_completed(&mut self, turn: &Value, cx: &mut SessionContext) {
        self.turn = None;
        if cx.finish_compaction() {
            return cx.report_activity(Kind::Error, text(&turn["error"]["message"]));
        }
        // Codex drops a message that was still waiting when the turn ended early.
        for (key, seen) in std::mem::take(&mut self.accepted_inputs) {
            if seen {
                cx.mark_saved(&key)
            } else {
                cx.mark_dropped(&key)
            }
        }
        if cx.is_aborting() {
            // An interrupt leaves the turn's commands running.
            return send_request(
                "clean",
                "thread/backgroundTerminals/clean",
                json!({"threadId": self.thread}),
                cx,
            );
        }
        let error = match text(&turn["status"]) {
            "completed" => None,
            "failed" => {
                let class = items::classify_error(&turn["error"]);
                let limited_model = self.launch_model.clone().filter(|_| self.is_model_limit);
                Some(
                    RunError::new(class, text(&turn["error"]["message"]))
                        .with_reset_time(self.resets_at)
                        .with_limited_model(limited_model),
                )
            }
            _ => Some(RunError::new(
                Class::Fault,
                "Codex cancelled the turn unexpectedly",
            )),
        };
        cx.end_turn(error);
    }
}
