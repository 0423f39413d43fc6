//! The adapter for any agent that speaks version 1 of the Agent Client Protocol (ACP). The id of
//! each JSON-RPC request names its purpose, so no table of open requests is needed.

mod calls;
pub mod guidance;
mod handshake;
pub mod launch;
mod model;
mod permissions;
mod prompts;
pub mod sandbox;
mod state;
mod tokens;
mod updates;
pub mod vendor;
mod vendor_launch;

use serde_json::{Value, json};

pub use self::state::AcpAdapter;
use self::state::send_request;
use self::vendor::Vendor;
use super::session::{CliProtocol, Decision, PendingInput, SessionContext};
use crate::json::text;

impl CliProtocol for AcpAdapter {
    const NAME: &str = "The ACP agent";
    const LOGS_ON_STDERR: bool = true;

    fn start(&mut self, cx: &mut SessionContext) {
        let client = json!({"name": "belay", "version": belay_protocol::VERSION});
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        send_request("initialize", "initialize", params, cx);
    }

    fn on_line(&mut self, line: &Value, cx: &mut SessionContext) {
        let id = &line["id"];
        let params = &line["params"];
        match (line["method"].as_str(), text(id).strip_prefix("prompt:")) {
            (Some("session/update"), _) => self.on_update(&params["update"], cx),
            (Some("session/request_permission"), _) => self.on_permission_request(line, cx),
            (Some(_), _) if id.is_null() => {}
            (Some(_), _) => {
                cx.write_line(
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
                );
            }
            (None, Some(key)) => self.on_prompt_response(key, line, cx),
            (None, None) if line["error"].is_null() => {
                self.on_handshake_response(text(id), &line["result"], cx)
            }
            (None, None) => self.on_handshake_error(text(id), &line["error"], cx),
        }
    }

    fn exits_when_stdin_closes(&self) -> bool {
        // Gemini CLI waits for its MCP servers, which wait for it.
        self.vendor != Some(Vendor::Gemini)
    }

    fn send_input(&mut self, input: &PendingInput, cx: &mut SessionContext) {
        self.send_prompt(input.key.clone(), input.text.clone(), cx);
    }

    fn send_decision(&mut self, pending: Value, decision: Decision, cx: &mut SessionContext) {
        self.answer_request(&pending, decision, cx);
    }

    fn interrupt(&mut self, cx: &mut SessionContext) {
        cx.write_line(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
        self.cancel_requests(cx);
    }
}

impl AcpAdapter {
    fn on_update(&mut self, update: &Value, cx: &mut SessionContext) {
        let kind = text(&update["sessionUpdate"]);
        // Updates outside a turn are the history of a loaded session.
        if self.open_prompts.is_empty() {
            return;
        }
        if kind == "tool_call" || (kind.starts_with("agent_") && self.block.is_none()) {
            for key in self.undelivered_prompts.drain(..) {
                cx.mark_delivered(&key);
            }
        }
        match kind {
            "agent_message_chunk"
                if self.vendor == Some(Vendor::Qwen) && update["_meta"]["usage"].is_object() =>
            {
                self.count_request(&update["_meta"]["usage"], cx);
            }
            "agent_message_chunk" | "agent_thought_chunk" => self.on_chunk(update, cx),
            "tool_call" | "tool_call_update" => {
                if let Some(request) = self.on_tool_update(update, cx) {
                    self.on_permission_request(&request, cx);
                }
            }
            "usage_update" => {
                let used = update["used"].as_i64().unwrap_or(0);
                cx.report_context_usage(used, &update["size"]);
                if self.vendor == Some(Vendor::Gemini) {
                    self.turn_tokens = self.turn_tokens.saturating_add(used.max(0));
                }
                self.update_total_cost(&update["cost"], cx);
            }
            _ => return,
        }
        self.report_session_with_cost(cx);
    }
}
