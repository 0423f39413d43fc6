//! The adapter for any agent that speaks version 1 of the Agent Client Protocol (ACP). The id of
//! each JSON-RPC request names its purpose, so no table of open requests is needed.

mod calls;
mod handshake;
pub mod launch;
mod prompts;
pub mod sandbox;
mod state;
mod updates;

use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

pub use self::state::AcpAdapter;
use self::state::{AUTHENTICATION_REQUIRED, send_request};
use super::outcome::RunError;
use super::session::{CliProtocol, Decision, PendingInput, SessionContext};
use crate::json::{items, text};

/// The key prefix of a prompt that carries a denial's reason, and so belongs to no input.
const DENIAL_KEY_PREFIX: &str = "aside";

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
            (None, None) => {
                let class = match text(id) {
                    _ if line["error"]["code"] == AUTHENTICATION_REQUIRED => Class::Login,
                    // opencode reports a missing session only as an internal error.
                    "resume" => Class::SessionLost,
                    _ => Class::Fault,
                };
                cx.fail_run(RunError::new(
                    class,
                    format!("The ACP agent refused: {}", text(&line["error"]["message"])),
                ));
            }
        }
    }

    fn send_input(&mut self, input: &PendingInput, cx: &mut SessionContext) {
        self.send_prompt(input.key.clone(), input.text.clone(), cx);
    }

    fn send_decision(&mut self, pending: Value, decision: Decision, cx: &mut SessionContext) {
        self.open_permission_requests
            .retain(|id| *id != pending["id"]);
        let option_kind = if matches!(decision, Decision::Deny(_)) {
            "reject_once"
        } else {
            "allow_once"
        };
        // A denial has no field for its reason, so the reason is sent first as a prompt.
        if let Decision::Deny(reason) = decision {
            self.denial_count += 1;
            self.send_prompt(
                format!("{DENIAL_KEY_PREFIX}{}", self.denial_count),
                reason,
                cx,
            );
        }
        let outcome = match items(&pending["options"]).find(|option| option["kind"] == option_kind)
        {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        send_permission_outcome(&pending["id"], outcome, cx);
    }

    fn interrupt(&mut self, cx: &mut SessionContext) {
        cx.write_line(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
        for id in std::mem::take(&mut self.open_permission_requests) {
            cx.withdraw_approval(&id);
            send_permission_outcome(&id, json!({"outcome": "cancelled"}), cx);
        }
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
            "agent_message_chunk" | "agent_thought_chunk" => self.on_chunk(update, cx),
            "tool_call" | "tool_call_update" => {
                if let Some(request) = self.on_tool_update(update, cx) {
                    self.on_permission_request(&request, cx);
                }
            }
            "usage_update" => {
                cx.report_context_usage(update["used"].as_i64().unwrap_or(0), &update["size"]);
                self.update_total_cost(&update["cost"], cx);
            }
            _ => return,
        }
        self.report_session_with_cost(cx);
    }

    fn on_permission_request(&mut self, request: &Value, cx: &mut SessionContext) {
        let id = &request["id"];
        let params = &request["params"];
        let known = self.calls.get_mut(text(&params["toolCall"]["toolCallId"]));
        let mut call = match known {
            // opencode's request for an MCP tool lacks the arguments, which a person must see.
            Some(call) if self.is_opencode && !call.reported => {
                call.early_request = Some(request.clone());
                return;
            }
            known => known.cloned().unwrap_or_default(),
        };
        call.apply_update(&params["toolCall"]);
        self.end_block(cx);
        let pending = json!({"id": id, "options": params["options"]});
        if cx.is_aborting() {
            send_permission_outcome(id, json!({"outcome": "cancelled"}), cx);
        } else if call.belay_tool().is_some()
            || (self.may_edit && call.only_edits_within(&self.folder))
        {
            self.send_decision(pending, Decision::Allow, cx);
        } else {
            self.open_permission_requests.push(id.clone());
            cx.request_approval(id, pending, call.summarize(&self.folder), Vec::new(), self);
        }
    }
}

fn send_permission_outcome(id: &Value, outcome: Value, cx: &mut SessionContext) {
    cx.write_line(json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}
