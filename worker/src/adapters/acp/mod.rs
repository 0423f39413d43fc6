//! Any agent of the Agent Client Protocol, version 1. A request's id names its purpose.

mod calls;
mod handshake;
pub mod launch;
mod prompts;
mod state;
mod updates;

use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

pub use self::state::Acp;
use self::state::{AUTHENTICATION_REQUIRED, request};
use super::conversation::{Cx, Decision, Dialect, Input};
use super::outcome::Trouble;
use crate::json::{items, text};

/// The key of a prompt that stands for no input.
const ASIDE: &str = "aside";

impl Dialect for Acp {
    const NAME: &str = "The ACP agent";
    const LOGS_ON_STDERR: bool = true;

    fn start(&mut self, cx: &mut Cx) {
        let client = json!({"name": "belay", "version": belay_protocol::VERSION});
        request(
            "initialize",
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}),
            cx,
        );
    }

    fn read(&mut self, line: &Value, cx: &mut Cx) {
        let (id, params) = (&line["id"], &line["params"]);
        match (line["method"].as_str(), text(id).strip_prefix("prompt:")) {
            (Some("session/update"), _) => self.update(&params["update"], cx),
            (Some("session/request_permission"), _) => self.permission(line, cx),
            (Some(_), _) if id.is_null() => {}
            (Some(_), _) => {
                cx.write(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}));
            }
            (None, Some(key)) => self.prompt_ended(key, line, cx),
            (None, None) if line["error"].is_null() => self.handshake(text(id), &line["result"], cx),
            (None, None) => {
                let class = match text(id) {
                    _ if line["error"]["code"] == AUTHENTICATION_REQUIRED => Class::Login,
                    // opencode reports a missing session only as an internal error.
                    "resume" => Class::SessionLost,
                    _ => Class::Fault,
                };
                cx.give_up(Trouble::new(class, format!("The ACP agent refused: {}", text(&line["error"]["message"]))));
            }
        }
    }

    fn send(&mut self, input: &Input, cx: &mut Cx) {
        self.prompt(input.key.clone(), input.text.clone(), cx);
    }

    fn answer(&mut self, asked: Value, decision: Decision, cx: &mut Cx) {
        self.asking.retain(|id| *id != asked["id"]);
        let wanted = if matches!(decision, Decision::Deny(_)) { "reject_once" } else { "allow_once" };
        // A refusal has no field for its reason, so that goes ahead as a message.
        if let Decision::Deny(reason) = decision {
            self.asides += 1;
            self.prompt(format!("{ASIDE}{}", self.asides), reason, cx);
        }
        let outcome = match items(&asked["options"]).find(|option| option["kind"] == wanted) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        permit(&asked["id"], outcome, cx);
    }

    fn interrupt(&mut self, cx: &mut Cx) {
        cx.write(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
        for id in std::mem::take(&mut self.asking) {
            cx.withdraw(&id);
            permit(&id, json!({"outcome": "cancelled"}), cx);
        }
    }
}

impl Acp {
    fn update(&mut self, update: &Value, cx: &mut Cx) {
        let kind = text(&update["sessionUpdate"]);
        // Outside a turn, this is a loaded session's history.
        if self.open.is_empty() {
            return;
        }
        if kind == "tool_call" || kind.starts_with("agent_") && self.block.is_none() {
            self.unseen.drain(..).for_each(|key| cx.delivered(&key));
        }
        match kind {
            "agent_message_chunk" | "agent_thought_chunk" => self.chunk(kind == "agent_thought_chunk", update, cx),
            "tool_call" | "tool_call_update" => {
                if let Some(request) = self.tool(update, cx) {
                    self.permission(&request, cx);
                }
            }
            "usage_update" => {
                cx.context(update["used"].as_i64().unwrap_or(0), &update["size"]);
                self.cost_is(&update["cost"], cx);
            }
            _ => return,
        }
        self.report_session(cx);
    }

    fn permission(&mut self, request: &Value, cx: &mut Cx) {
        let (id, params) = (&request["id"], &request["params"]);
        let known = self.calls.get_mut(text(&params["toolCall"]["toolCallId"]));
        let mut call = match known {
            // opencode's request for an MCP tool lacks the arguments, which a person must see.
            Some(call) if self.opencode && !call.shown => return call.early_request = Some(request.clone()),
            known => known.cloned().unwrap_or_default(),
        };
        call.absorb(&params["toolCall"]);
        self.end_block(cx);
        let asked = json!({"id": id, "options": params["options"]});
        if cx.is_aborting() {
            permit(id, json!({"outcome": "cancelled"}), cx);
        } else if call.belay_tool().is_some() || self.may_edit && call.only_edits(&self.folder) {
            self.answer(asked, Decision::Allow, cx);
        } else {
            self.asking.push(id.clone());
            cx.ask(id, asked, call.readable(&self.folder), Vec::new(), self);
        }
    }
}

fn permit(id: &Value, outcome: Value, cx: &mut Cx) {
    cx.write(json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}
