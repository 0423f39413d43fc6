//! Handles an ACP agent's permission requests: for tool calls, for plans, and for questions.

use belay_protocol::worker::PLAN_TOOL;
use serde_json::{Map, Value, json};

use super::calls::ToolCallState;
use super::state::AcpAdapter;
use crate::adapters::session::{Decision, SessionContext};
use crate::adapters::tools::ToolSummary;
use crate::json::{items, text};

/// The key prefix of a prompt that carries a denial's reason, and so belongs to no input.
const DENIAL_KEY_PREFIX: &str = "aside";

impl AcpAdapter {
    pub(super) fn on_permission_request(&mut self, request: &Value, cx: &mut SessionContext) {
        let id = &request["id"];
        let params = &request["params"];
        let call_id = text(&params["toolCall"]["toolCallId"]);
        let mut call = match self.calls.get_mut(call_id) {
            // opencode's request for an MCP tool lacks the arguments, which a person must see.
            Some(call) if self.is_opencode && !call.reported => {
                call.early_request = Some(request.clone());
                return;
            }
            known => known.cloned().unwrap_or_default(),
        };
        call.apply_update(&params["toolCall"], self.vendor);
        self.end_block(cx);
        let summary = self.summarize_request(&call);
        // These agents give a call's arguments only here, and send no update when it starts.
        if self.vendor.is_some() && !call.reported {
            call.reported = true;
            cx.report_tool_call(call_id, summary.clone());
            self.calls.insert(call_id.into(), call.clone());
        }

        let pending = json!({"id": id, "options": params["options"]});
        if cx.is_aborting() {
            return send_outcome(id, json!({"outcome": "cancelled"}), cx);
        }
        if let Some(command) = &summary.command
            && let Some(rule) = self
                .forbidden_commands
                .iter()
                .find(|prefix| prefix.matches(command))
        {
            let reason = format!("The repository forbids {}.", rule.to_tool_rule());
            return self.answer_request(&pending, Decision::Deny(reason), cx);
        }
        if call.belay_tool().is_some()
            || call.starts_planning()
            || (self.may_edit && call.only_edits_within(&self.folder))
        {
            return self.answer_request(&pending, Decision::Allow, cx);
        }
        self.open_permission_requests.push(id.clone());
        cx.request_approval(id, pending, summary, call.questions(), self);
    }

    fn summarize_request(&self, call: &ToolCallState) -> ToolSummary {
        if !call.ends_planning() {
            return call.summarize(&self.folder);
        }
        let plan = call.plan().unwrap_or(&self.written_plan);
        ToolSummary {
            detail: Some((plan.into(), "markdown".into())),
            ..ToolSummary::new(PLAN_TOOL, plan)
        }
    }

    pub(super) fn answer_request(
        &mut self,
        pending: &Value,
        decision: Decision,
        cx: &mut SessionContext,
    ) {
        self.open_permission_requests
            .retain(|id| *id != pending["id"]);
        let option_kind = match decision {
            Decision::Deny(_) => "reject_once",
            Decision::Allow | Decision::Answers(_) => "allow_once",
        };
        let option = items(&pending["options"]).find(|option| option["kind"] == option_kind);
        let mut result = json!({"outcome": match option {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }});
        match decision {
            Decision::Allow => {}
            Decision::Deny(_) if self.omits_denial_reasons => {}
            // Qwen Code's extension of ACP: the answers by the index of their question.
            Decision::Answers(answers) => {
                let indexed = answers.into_iter().enumerate();
                let answers: Map<_, _> = indexed
                    .map(|(index, answer)| (index.to_string(), answer.into()))
                    .collect();
                result["answers"] = answers.into();
            }
            // A denial has no field for its reason, so the reason is sent first as a prompt.
            Decision::Deny(reason) => {
                self.denial_count += 1;
                let key = format!("{DENIAL_KEY_PREFIX}{}", self.denial_count);
                self.send_prompt(key, reason, cx);
            }
        }
        cx.write_line(json!({"jsonrpc": "2.0", "id": pending["id"], "result": result}));
    }

    pub(super) fn cancel_requests(&mut self, cx: &mut SessionContext) {
        for id in std::mem::take(&mut self.open_permission_requests) {
            cx.withdraw_approval(&id);
            send_outcome(&id, json!({"outcome": "cancelled"}), cx);
        }
    }
}

fn send_outcome(id: &Value, outcome: Value, cx: &mut SessionContext) {
    cx.write_line(json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}
