//! Claude Code, over its stream-json protocol.

pub mod launch;
mod meter;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::meter::Meter;
use super::conversation::{Asked, Cx, Decision, Dialect, Input};
use super::mcp;
use super::outcome::{Trouble, class_of_status};
use super::tools::{Call, content_text};
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claude {
    folder: String,
    resumed: bool,
    login: Login,
    meter: Meter,
    /// The CLI has begun a turn, and owes its result.
    in_turn: bool,
    background_jobs: usize,
    /// A job has ended since the last request, so the CLI will start a turn to tell the model.
    job_ended: bool,
    /// The CLI's word for the turn's API error.
    error: Option<String>,
    resets_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Login {
    /// A key that stays the same, so one refusal is final.
    Key,
    /// A cloud account, a gateway or a key helper, which the CLI renews after a refusal.
    Renewed,
    /// Renewed too, and not paid by the token.
    #[default]
    Subscription,
}

impl Dialect for Claude {
    const NAME: &str = "Claude Code";

    fn start(&mut self, cx: &mut Cx) {
        control("initialize", json!({"subtype": "initialize"}), cx);
    }

    fn read(&mut self, line: &Value, cx: &mut Cx) {
        match text(&line["type"]) {
            "control_response" => self.response(&line["response"], cx),
            "control_request" => self.request(line, cx),
            "control_cancel_request" => cx.withdraw(&line["request_id"]),
            "command_lifecycle" if line["state"] == "started" => {
                self.in_turn = true;
                cx.delivered(text(&line["command_uuid"]));
            }
            "system" => self.system(line, cx),
            "stream_event" if line["parent_tool_use_id"].is_null() => self.stream(&line["event"], cx),
            "assistant" => self.assistant(line, cx),
            "user" => self.tool_results(line, cx),
            "rate_limit_event" => {
                let limit = &line["rate_limit_info"];
                let seconds = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                self.resets_at = seconds.map(|seconds| seconds.saturating_mul(1000));
            }
            "result" => self.result(line, cx),
            _ => {}
        }
    }

    fn send(&mut self, input: &Input, cx: &mut Cx) {
        // Without `client_composed`, a leading `/clear` wipes the session and `@path` reads any file.
        let message = json!({"role": "user", "content": input.text});
        cx.write(json!({"type": "user", "uuid": input.key, "client_composed": true, "message": message}));
    }

    fn answer(&mut self, request: Value, decision: Decision, cx: &mut Cx) {
        let response = match decision {
            Decision::Allow => json!({"behavior": "allow"}),
            Decision::Deny(reason) => json!({"behavior": "deny", "message": reason}),
            Decision::Answers(answers) => {
                let asked = Asked::list(&request["questions"]).into_iter().map(|question| question.text);
                let answers: Map<_, _> = asked.zip(answers.into_iter().map(Value::from)).collect();
                json!({"behavior": "allow", "updatedInput": {"questions": request["questions"], "answers": answers}})
            }
        };
        let response = json!({"subtype": "success", "request_id": request["id"], "response": response});
        cx.write(json!({"type": "control_response", "response": response}));
    }

    fn interrupt(&mut self, cx: &mut Cx) {
        control("interrupt", json!({"subtype": "interrupt", "cancel_queued": true}), cx);
    }
}

/// Sends a request whose response comes back under `purpose`.
fn control(purpose: &str, request: Value, cx: &mut Cx) {
    cx.write(json!({"type": "control_request", "request_id": purpose, "request": request}));
}

impl Claude {
    fn new(folder: String, resumed: bool) -> Self {
        Claude { folder, resumed, ..Claude::default() }
    }

    /// Under a subscription the cost is notional, and asking would make the CLI call its provider each time.
    fn ask_cost(&self, purpose: &str, cx: &mut Cx) {
        if self.login != Login::Subscription {
            control(purpose, json!({"subtype": "get_usage", "skip_behaviors": true}), cx);
        }
    }

    fn response(&mut self, response: &Value, cx: &mut Cx) {
        let body = &response["response"];
        match text(&response["request_id"]) {
            "initialize" if response["subtype"] == "error" => {
                let message = format!("Claude Code refused the handshake: {}", text(&response["error"]));
                cx.give_up(Trouble::new(Class::Fault, message));
            }
            "initialize" => {
                let account = &body["account"];
                let elsewhere = account["apiProvider"].as_str().is_some_and(|provider| provider != "firstParty");
                self.login = match account["apiKeySource"].as_str() {
                    Some("ANTHROPIC_API_KEY") => Login::Key,
                    Some(_) if account["subscriptionType"].is_null() => Login::Renewed,
                    _ if elsewhere || account["tokenSource"] == "ANTHROPIC_AUTH_TOKEN" => Login::Renewed,
                    _ => Login::Subscription,
                };
                if self.resumed {
                    self.ask_cost("earlier-cost", cx);
                }
                if cx.is_compacting() {
                    // The one text that is sent for the CLI to interpret.
                    return cx.write(json!({"type": "user", "message": {"role": "user", "content": "/compact"}}));
                }
                cx.ready();
            }
            // The interrupt overtook the turn, so no result will come.
            "interrupt" if cx.is_aborting() && !self.in_turn => cx.end_turn(None, self.background_jobs > 0),
            "earlier-cost" => self.meter.starts_at(&body["session"]["total_cost_usd"]),
            "cost" => self.meter.cost_is(&body["session"]["total_cost_usd"], cx),
            _ => {}
        }
    }

    fn request(&mut self, line: &Value, cx: &mut Cx) {
        let (id, request) = (&line["request_id"], &line["request"]);
        if request["subtype"] != "can_use_tool" {
            let response =
                json!({"subtype": "error", "request_id": id, "error": "Belay does not support this request"});
            return cx.write(json!({"type": "control_response", "response": response}));
        }
        let (tool, input) = (text(&request["tool_name"]), &request["input"]);
        let questions = if tool == "AskUserQuestion" { &input["questions"] } else { &Value::Null };
        cx.ask(id, json!({"id": id, "questions": questions}), self.call(tool, input), Asked::list(questions), self);
    }

    fn system(&mut self, line: &Value, cx: &mut Cx) {
        match text(&line["subtype"]) {
            "init" => {
                cx.begin_turn();
                self.in_turn = true;
                self.meter.turn_began(line);
                self.check_servers(line, cx);
            }
            "status" if line["status"] == "requesting" => self.job_ended = false,
            "status" if line["compact_result"] == "failed" => cx.note(Kind::Error, "Compacting the session failed"),
            "compact_boundary" => {
                self.meter.compacted();
                cx.note(Kind::Status, "The session was compacted");
            }
            "model_fallback" => cx.note(Kind::Status, "Claude Code fell back to another model"),
            "background_tasks_changed" => {
                let jobs = items(&line["tasks"]).len();
                self.job_ended |= jobs < self.background_jobs;
                self.background_jobs = jobs;
            }
            "api_retry" => self.retry(line, cx),
            _ => {}
        }
    }

    /// The CLI carries on without a server that failed. Without Belay's, the model could not end its task.
    fn check_servers(&mut self, init: &Value, cx: &mut Cx) {
        for server in items(&init["mcp_servers"]).filter(|server| server["status"] == "failed") {
            let message = format!("The MCP server {} did not start", text(&server["name"]));
            match server["name"] == mcp::BELAY {
                true => cx.abort_turn(Some(Trouble::new(Class::Fault, message)), self),
                false => cx.note(Kind::Error, &message),
            }
        }
    }

    fn retry(&mut self, line: &Value, cx: &mut Cx) {
        let (error, attempt) = (text(&line["error"]), line["attempt"].as_i64().unwrap_or(1));
        // The CLI would spend three minutes on a key that is simply wrong.
        if error == "authentication_failed" && (self.login == Login::Key || attempt > 1) {
            let trouble = Trouble::new(Class::Login, "The provider refused Claude Code's login or key");
            return cx.abort_turn(Some(trouble), self);
        }
        let cause = line["error_status"].as_i64().map_or("no reply".into(), |status| format!("status {status}"));
        cx.note(
            Kind::Status,
            &format!("The model request failed ({cause}); retry {attempt} of {}", line["max_retries"]),
        );
    }

    fn stream(&mut self, event: &Value, cx: &mut Cx) {
        match text(&event["type"]) {
            "message_start" => self.meter.request_began(&event["message"]["usage"]),
            "content_block_start" => cx.new_block(),
            "content_block_delta" if event["delta"]["type"] == "text_delta" => {
                cx.writing(text(&event["delta"]["text"]))
            }
            "message_delta" => self.meter.request_ended(&event["usage"], cx),
            "message_stop" => self.ask_cost("cost", cx),
            _ => {}
        }
    }

    fn assistant(&mut self, line: &Value, cx: &mut Cx) {
        let (content, own) = (&line["message"]["content"], line["parent_tool_use_id"].is_null());
        // The CLI words an API error as if the model had said it.
        if let Some(error) = line["error"].as_str() {
            return if own { self.error = Some(error.into()) } else { cx.note(Kind::Error, &content_text(content)) };
        }
        cx.session(text(&line["session_id"]));
        if !own {
            self.ask_cost("cost", cx);
        }
        for block in items(content) {
            match text(&block["type"]) {
                "text" if own => cx.said(text(&block["text"])),
                "thinking" if own => cx.note(Kind::Thinking, text(&block["thinking"])),
                "tool_use" => cx.tool_call(text(&block["id"]), self.call(text(&block["name"]), &block["input"])),
                _ => {}
            }
        }
    }

    fn tool_results(&mut self, line: &Value, cx: &mut Cx) {
        for block in items(&line["message"]["content"]).filter(|block| block["type"] == "tool_result") {
            cx.tool_result(text(&block["tool_use_id"]), block["is_error"] != true, content_text(&block["content"]));
        }
    }

    fn call(&self, tool: &str, input: &Value) -> Call {
        let on_file = || Call::on_file(tool, &self.folder, text(&input["file_path"]));
        match (tool, tool.strip_prefix("mcp__").and_then(|name| name.split_once("__"))) {
            (_, Some((server, tool))) => Call::mcp(server, tool, input),
            ("Bash", _) => Call::shell(text(&input["command"])),
            ("AskUserQuestion", _) => {
                Call { argument: text(&input["questions"][0]["question"]).into(), ..Call::other(tool, input) }
            }
            ("Read", _) => on_file(),
            ("Edit", _) => on_file().changing(text(&input["old_string"]), text(&input["new_string"])),
            ("Write", _) => on_file().changing("", text(&input["content"])),
            _ => Call::other(tool, input),
        }
    }

    fn result(&mut self, line: &Value, cx: &mut Cx) {
        if let Some(reason) = line["startup_failure_reason"].as_str() {
            let class = if reason == "resume_target_not_found" { Class::SessionLost } else { Class::Fault };
            return cx.give_up(Trouble::new(class, failure_message(line)));
        }
        self.in_turn = false;
        self.meter.settle(line, cx);
        cx.session(text(&line["session_id"]));
        for key in items(&line["user_message_uuids"]) {
            cx.saved(text(key));
        }
        let error = self.error.take();
        if cx.compaction_ended() {
            return;
        }
        // `subtype` says `success` even when the API failed.
        let trouble = (line["is_error"] == true).then(|| {
            let class = classify(line, error.as_deref());
            Trouble::new(class, failure_message(line)).resetting_at(self.resets_at.filter(|_| class == Class::Limit))
        });
        let job_ended = std::mem::take(&mut self.job_ended) && !cx.is_aborting();
        cx.end_turn(trouble, self.background_jobs > 0 || job_ended);
    }
}

fn classify(result: &Value, error: Option<&str>) -> Class {
    match (error, text(&result["terminal_reason"])) {
        (Some("authentication_failed" | "oauth_org_not_allowed"), _) => Class::Login,
        (Some("rate_limit" | "billing_error"), _) => Class::Limit,
        (Some("server_error" | "overloaded"), _) => Class::Provider,
        // Nobody here asked for this, so a signal from outside ended the turn.
        (_, "aborted_streaming" | "aborted_tools") => Class::Fault,
        (_, reason) => match result["api_error_status"].as_i64() {
            Some(status) => class_of_status(status).unwrap_or(Class::Work),
            None if reason == "api_error" && error.is_none_or(|error| error == "unknown") => Class::Provider,
            None => Class::Work,
        },
    }
}

fn failure_message(result: &Value) -> String {
    let said = [content_text(&result["result"]), content_text(&result["errors"])].into_iter().find(|it| !it.is_empty());
    said.unwrap_or_else(|| format!("Claude Code ended the turn with {}", text(&result["subtype"])))
}
