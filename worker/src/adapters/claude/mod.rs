//! The adapter for Claude Code, which speaks its stream-json protocol.

mod errors;
pub mod guidance;
pub mod launch;
mod meter;
pub mod sandbox;
mod tools;

use belay_protocol::worker::Launch;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::meter::UsageMeter;
use super::mcp;
use super::outcome::RunError;
use super::session::{
    CliProtocol, CliQuestion, Decision, Image, PendingInput, SessionContext, content_blocks,
};
use super::tools::content_text;
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaudeAdapter {
    folder: String,
    resumed: bool,
    /// The launch's model, as the server names it.
    model: Option<String>,
    /// The launch names an effort. The CLI lowers or drops one that the model lacks, without a word.
    has_effort: bool,
    /// Belay's MCP server has connected in this run.
    bridge_connected: bool,
    login: Login,
    meter: UsageMeter,
    /// The CLI has started a turn, and has not sent its result yet.
    in_turn: bool,
    background_jobs: usize,
    /// A background job has ended since the last model request, so the CLI will start a turn to
    /// tell the model.
    job_ended: bool,
    /// The CLI's code for the turn's API error.
    error: Option<String>,
    resets_at: Option<i64>,
    /// The limit that was reached leaves other models usable.
    is_model_limit: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Login {
    /// A fixed API key, so one authentication failure is final.
    Key,
    /// A cloud account, a gateway or a key helper, whose credential the CLI renews after a failure.
    Renewed,
    /// A subscription: also renewed, and not billed by the token.
    #[default]
    Subscription,
}

impl Login {
    fn from_account(account: &Value) -> Self {
        let is_third_party = account["apiProvider"]
            .as_str()
            .is_some_and(|provider| provider != "firstParty");
        match account["apiKeySource"].as_str() {
            Some("ANTHROPIC_API_KEY") => Login::Key,
            Some(_) if account["subscriptionType"].is_null() => Login::Renewed,
            _ if is_third_party || account["tokenSource"] == "ANTHROPIC_AUTH_TOKEN" => {
                Login::Renewed
            }
            _ => Login::Subscription,
        }
    }
}

impl CliProtocol for ClaudeAdapter {
    const NAME: &str = "Claude Code";

    fn start(&mut self, cx: &mut SessionContext) {
        send_control_request("initialize", json!({"subtype": "initialize"}), cx);
    }

    fn on_line(&mut self, line: &Value, cx: &mut SessionContext) {
        match text(&line["type"]) {
            "control_response" => self.on_control_response(&line["response"], cx),
            "control_request" => self.on_control_request(line, cx),
            "control_cancel_request" => cx.withdraw_approval(&line["request_id"]),
            "command_lifecycle" if line["state"] == "started" => {
                self.in_turn = true;
                cx.mark_delivered(text(&line["command_uuid"]));
            }
            "system" => self.on_system_message(line, cx),
            "stream_event" if line["parent_tool_use_id"].is_null() => {
                self.on_stream_event(&line["event"], cx)
            }
            "assistant" if line["parent_tool_use_id"].is_string() => {
                cx.as_subagent(|cx| self.on_assistant_message(line, cx))
            }
            "user" if line["parent_tool_use_id"].is_string() => {
                cx.as_subagent(|cx| self.on_tool_results(line, cx))
            }
            "assistant" => self.on_assistant_message(line, cx),
            "user" => self.on_tool_results(line, cx),
            "rate_limit_event" => self.on_rate_limit(&line["rate_limit_info"]),
            "result" => self.on_result(line, cx),
            _ => {}
        }
    }

    fn send_input(&mut self, input: &PendingInput, cx: &mut SessionContext) {
        let images = cx.take_images();
        let content = if images.is_empty() {
            json!(input.text)
        } else {
            content_blocks(&input.text, &images, image_block)
        };
        // Without `client_composed`, a leading `/clear` wipes the session and `@path` reads any
        // file.
        let message = json!({"role": "user", "content": content});
        cx.write_line(
            json!({"type": "user", "uuid": input.key, "client_composed": true, "message": message}),
        );
    }

    fn send_decision(&mut self, request: Value, decision: Decision, cx: &mut SessionContext) {
        let response = match decision {
            Decision::Allow => json!({"behavior": "allow"}),
            Decision::Deny(reason) => json!({"behavior": "deny", "message": reason}),
            Decision::Answers(answers) => {
                let questions = CliQuestion::parse_list(&request["questions"])
                    .into_iter()
                    .map(|question| question.text);
                let answers: Map<_, _> = questions
                    .zip(answers.into_iter().map(Value::from))
                    .collect();
                json!({"behavior": "allow", "updatedInput": {"questions": request["questions"], "answers": answers}})
            }
        };
        let response =
            json!({"subtype": "success", "request_id": request["id"], "response": response});
        cx.write_line(json!({"type": "control_response", "response": response}));
    }

    fn interrupt(&mut self, cx: &mut SessionContext) {
        send_control_request(
            "interrupt",
            json!({"subtype": "interrupt", "cancel_queued": true}),
            cx,
        );
    }
}

fn image_block(image: &Image) -> Value {
    let source = json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
    json!({"type": "image", "source": source})
}

/// Sends a request whose response comes back under `purpose`.
fn send_control_request(purpose: &str, request: Value, cx: &mut SessionContext) {
    cx.write_line(json!({"type": "control_request", "request_id": purpose, "request": request}));
}

impl ClaudeAdapter {
    fn new(folder: String, launch: &Launch) -> Self {
        ClaudeAdapter {
            folder,
            resumed: launch.session.is_some(),
            model: Some(launch.model_or_default().to_owned()),
            has_effort: launch.effort.is_some(),
            ..ClaudeAdapter::default()
        }
    }

    fn on_rate_limit(&mut self, limit: &Value) {
        self.resets_at = if limit["status"] == "rejected" {
            limit["resetsAt"]
                .as_i64()
                .map(|seconds| seconds.saturating_mul(1000))
        } else {
            None
        };
        // Such as `seven_day_opus`. The limits on all models are `five_hour` and `seven_day`.
        self.is_model_limit = limit["status"] == "rejected"
            && text(&limit["rateLimitType"]).starts_with("seven_day_");
    }

    /// Requests the session's total cost. Skipped under a subscription: the cost is notional there,
    /// and each request would make the CLI call its provider.
    fn request_cost(&self, purpose: &str, cx: &mut SessionContext) {
        if self.login != Login::Subscription {
            send_control_request(
                purpose,
                json!({"subtype": "get_usage", "skip_behaviors": true}),
                cx,
            );
        }
    }

    fn on_control_response(&mut self, response: &Value, cx: &mut SessionContext) {
        let body = &response["response"];
        match text(&response["request_id"]) {
            "initialize" if response["subtype"] == "error" => {
                let message = format!(
                    "Claude Code refused the handshake: {}",
                    text(&response["error"])
                );
                cx.fail_run(RunError::new(Class::Fault, message));
            }
            "initialize" => {
                self.login = Login::from_account(&body["account"]);
                if self.has_effort {
                    send_control_request("settings", json!({"subtype": "get_settings"}), cx);
                }
                if self.resumed {
                    self.request_cost("earlier-cost", cx);
                }
                if cx.is_compacting() {
                    // This is the only text that the CLI is allowed to interpret as a command.
                    return cx.write_line(
                        json!({"type": "user", "message": {"role": "user", "content": "/compact"}}),
                    );
                }
                cx.mark_ready();
            }
            // The interrupt arrived before the turn started, so no result will come.
            "interrupt" if cx.is_aborting() && !self.in_turn => {
                if self.background_jobs > 0 {
                    cx.end_turn_with_background_work(None);
                } else {
                    cx.end_turn(None);
                }
            }
            "settings" if body["applied"].is_object() => {
                let applied = &body["applied"];
                cx.report_model(text(&applied["model"]), applied["effort"].as_str());
            }
            "earlier-cost" => self
                .meter
                .set_initial_cost(&body["session"]["total_cost_usd"]),
            "cost" => self
                .meter
                .update_total_cost(&body["session"]["total_cost_usd"], cx),
            _ => {}
        }
    }

    fn on_control_request(&mut self, line: &Value, cx: &mut SessionContext) {
        let id = &line["request_id"];
        let request = &line["request"];
        if request["subtype"] != "can_use_tool" {
            let response = json!({"subtype": "error", "request_id": id, "error": "Belay does not support this request"});
            return cx.write_line(json!({"type": "control_response", "response": response}));
        }
        let tool = text(&request["tool_name"]);
        // Plan mode asks about these, although they are among the allowed tools.
        if tools::is_belay_tool(tool) {
            return self.send_decision(json!({"id": id}), Decision::Allow, cx);
        }
        let input = &request["input"];
        let questions = if tool == "AskUserQuestion" {
            &input["questions"]
        } else {
            &Value::Null
        };
        cx.request_approval(
            id,
            json!({"id": id, "questions": questions}),
            tools::summarize_call(&self.folder, tool, input),
            CliQuestion::parse_list(questions),
            self,
        );
    }

    fn on_system_message(&mut self, line: &Value, cx: &mut SessionContext) {
        match text(&line["subtype"]) {
            "init" => {
                cx.begin_turn();
                self.in_turn = true;
                self.meter.start_turn(line);
                if !self.has_effort {
                    cx.report_model(text(&line["model"]), None);
                }
                self.check_mcp_servers(line, cx);
            }
            "status" if line["status"] == "requesting" => self.job_ended = false,
            "status" if line["compact_result"] == "failed" => {
                cx.report_activity(Kind::Error, "Compacting the session failed")
            }
            "compact_boundary" => {
                self.meter.reset_context();
                cx.report_activity(Kind::Status, "The session was compacted");
            }
            "model_fallback" => {
                cx.report_activity(Kind::Status, "Claude Code fell back to another model")
            }
            "background_tasks_changed" => {
                let jobs = items(&line["tasks"]).len();
                self.job_ended |= jobs < self.background_jobs;
                self.background_jobs = jobs;
            }
            "api_retry" => self.on_api_retry(line, cx),
            _ => {}
        }
    }

    /// The CLI continues without an MCP server that failed, and does not list one that a policy
    /// blocks. Without Belay's server, the model could not complete its task.
    fn check_mcp_servers(&mut self, init: &Value, cx: &mut SessionContext) {
        let mut bridge_status = None;
        for server in items(&init["mcp_servers"]) {
            let name = text(&server["name"]);
            if name == mcp::BELAY_SERVER_NAME {
                bridge_status = server["status"].as_str();
            } else if server["status"] == "failed" {
                cx.report_activity(Kind::Error, &format!("The MCP server {name} did not start"));
            }
        }
        let cause = match bridge_status {
            Some("connected") if tools::lacks_belay_tools(&init["tools"]) => {
                let message = "Claude Code has none of Belay's tools. Check that no rule under \
                    `permissions.deny` in its settings matches `mcp__belay`.";
                return cx.abort_turn(Some(RunError::new(Class::Workspace, message)), self);
            }
            Some("connected") => {
                self.bridge_connected = true;
                return;
            }
            Some("pending") => return,
            None if !init["mcp_servers"].is_array() => return,
            _ if self.bridge_connected => {
                let error = RunError::new(Class::Fault, "Belay's MCP server has stopped");
                return cx.abort_turn(Some(error), self);
            }
            Some(status) => format!("its status is `{status}`"),
            None => "it is not among the CLI's servers".to_owned(),
        };
        let message = format!(
            "Belay's MCP server did not start in Claude Code: {cause}. Check that \
             `allowedMcpServers`, `deniedMcpServers` and managed-mcp.json allow the server `{}`.",
            mcp::BELAY_SERVER_NAME
        );
        cx.abort_turn(Some(RunError::new(Class::Workspace, message)), self);
    }

    fn on_api_retry(&mut self, line: &Value, cx: &mut SessionContext) {
        let error = text(&line["error"]);
        let attempt = line["attempt"].as_i64().unwrap_or(1);
        // The CLI would retry a wrong key for three minutes.
        if error == "authentication_failed" && (self.login == Login::Key || attempt > 1) {
            let error = RunError::new(
                Class::Login,
                "The provider refused Claude Code's login or key",
            );
            return cx.abort_turn(Some(error), self);
        }
        let cause = line["error_status"]
            .as_i64()
            .map_or("no reply".into(), |status| format!("status {status}"));
        cx.report_activity(
            Kind::Status,
            &format!(
                "The model request failed ({cause}); retry {attempt} of {}",
                line["max_retries"]
            ),
        );
    }

    fn on_stream_event(&mut self, event: &Value, cx: &mut SessionContext) {
        match text(&event["type"]) {
            "message_start" => self.meter.start_request(&event["message"]["usage"]),
            "content_block_start" => cx.start_block(),
            "content_block_delta" if event["delta"]["type"] == "text_delta" => {
                cx.stream_text(text(&event["delta"]["text"]))
            }
            "message_delta" => self.meter.end_request(&event["usage"], cx),
            "message_stop" => self.request_cost("cost", cx),
            _ => {}
        }
    }

    fn on_assistant_message(&mut self, line: &Value, cx: &mut SessionContext) {
        let content = &line["message"]["content"];
        let is_main_agent = line["parent_tool_use_id"].is_null();
        // The CLI formats an API error as an assistant message.
        if let Some(error) = line["error"].as_str() {
            if is_main_agent {
                self.error = Some(error.into());
            } else {
                cx.report_activity(Kind::Error, &content_text(content));
            }
            return;
        }
        cx.report_session(text(&line["session_id"]));
        if !is_main_agent {
            self.request_cost("cost", cx);
        }
        for block in items(content) {
            match text(&block["type"]) {
                "text" if is_main_agent => cx.report_text(text(&block["text"])),
                "thinking" if is_main_agent => {
                    cx.report_activity(Kind::Thinking, text(&block["thinking"]))
                }
                "tool_use" => cx.report_tool_call(
                    text(&block["id"]),
                    tools::summarize_call(&self.folder, text(&block["name"]), &block["input"]),
                ),
                _ => {}
            }
        }
    }

    fn on_tool_results(&mut self, line: &Value, cx: &mut SessionContext) {
        for block in
            items(&line["message"]["content"]).filter(|block| block["type"] == "tool_result")
        {
            cx.report_tool_result(
                text(&block["tool_use_id"]),
                block["is_error"] != true,
                content_text(&block["content"]),
            );
        }
    }

    fn on_result(&mut self, line: &Value, cx: &mut SessionContext) {
        if let Some(error) = errors::startup_error(line) {
            return cx.fail_run(error);
        }
        self.in_turn = false;
        self.meter.end_turn(line, cx);
        cx.report_session(text(&line["session_id"]));
        for key in items(&line["user_message_uuids"]) {
            cx.mark_saved(text(key));
        }
        let error = self.error.take();
        if cx.finish_compaction() {
            return;
        }
        // `subtype` says `success` even when the API failed.
        let error = if line["is_error"] == true {
            let limited_model = self.model.clone().filter(|_| self.is_model_limit);
            let error = errors::turn_error(line, error.as_deref());
            Some(
                error
                    .with_reset_time(self.resets_at)
                    .with_limited_model(limited_model),
            )
        } else {
            None
        };
        let job_ended = std::mem::take(&mut self.job_ended) && !cx.is_aborting();
        if self.background_jobs > 0 || job_ended {
            cx.end_turn_with_background_work(error);
        } else {
            cx.end_turn(error);
        }
    }
}
