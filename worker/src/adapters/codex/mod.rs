//! The adapter for Codex, which speaks the JSON-RPC protocol of `codex app-server`. The id of each
//! request names its purpose, so no table of open requests is needed.

mod api_key;
pub mod guidance;
mod handshake;
mod items;
pub mod launch;
mod notifications;
pub mod sandbox;

use std::collections::BTreeMap;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::api_key::KeySource;
use super::guidance::deny_lists::CommandPrefix;
use super::outcome::RunError;
use super::session::{
    CliProtocol, CliQuestion, Decision, Image, PendingInput, SessionContext, content_blocks,
};
use super::tools::ToolSummary;
use super::usage::UsageCounts;
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CodexAdapter {
    folder: String,
    /// The parameters that start or resume the thread, until they are sent. A probe has none.
    #[serde(rename = "opening")]
    thread_params: Value,
    /// Appended to the instructions.
    #[serde(rename = "claude_md")]
    repository_instructions: Option<String>,
    forbidden_commands: Vec<CommandPrefix>,
    /// Set until the handshake has decided whether to use the key.
    key_source: Option<KeySource>,
    /// The run's commands do not use Codex's own sandbox.
    skips_own_sandbox: bool,
    /// Codex repeats a warning for the thread.
    last_warning: String,
    /// False for a launch that version 1 saved, whose journal must replay as it did then.
    reports_warnings: bool,
    /// The launch's model, as the server names it.
    launch_model: Option<String>,
    /// The folder of the agent's skills, until it has been sent to Codex.
    skills: Option<String>,
    resumed: bool,
    thread: String,
    model: String,
    turn: Option<String>,
    /// The inputs that Codex has accepted into the running turn, and whether the model has seen
    /// each.
    #[serde(rename = "taken")]
    accepted_inputs: BTreeMap<String, bool>,
    /// The running tool calls, by item id. An approval request names only the item.
    #[serde(rename = "running")]
    running_tools: BTreeMap<String, ToolSummary>,
    /// The latest total usage of each thread: the main thread and those of its subagents.
    totals: BTreeMap<String, UsageCounts>,
    resets_at: Option<i64>,
    /// The limit that was reached leaves other models usable.
    is_model_limit: bool,
}

impl CliProtocol for CodexAdapter {
    const NAME: &str = "Codex";
    const LOGS_ON_STDERR: bool = true;

    fn start(&mut self, cx: &mut SessionContext) {
        let client = json!({"name": "belay", "version": belay_protocol::VERSION});
        let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        send_request("initialize", "initialize", params, cx);
    }

    fn on_line(&mut self, line: &Value, cx: &mut SessionContext) {
        match (line["method"].as_str(), line["id"].is_null()) {
            (Some(method), true) => self.on_notification(method, &line["params"], cx),
            (Some(method), false) => self.on_request(&line["id"], method, &line["params"], cx),
            (None, _) if line["error"].is_null() => {
                self.on_response(text(&line["id"]), &line["result"], cx)
            }
            (None, _) => {
                self.on_error_response(text(&line["id"]), text(&line["error"]["message"]), cx)
            }
        }
    }

    /// `turn/start` joins a running turn, and unlike `turn/steer` it cannot miss one that has just
    /// ended.
    fn send_input(&mut self, input: &PendingInput, cx: &mut SessionContext) {
        let content = content_blocks(&input.text, &cx.take_images(), image_block);
        let params =
            json!({"threadId": self.thread, "input": content, "clientUserMessageId": input.key});
        send_request(&format!("input:{}", input.key), "turn/start", params, cx);
    }

    fn send_decision(&mut self, request: Value, decision: Decision, cx: &mut SessionContext) {
        // A denial has no field for its reason, so the reason is sent first as a message.
        if let (Decision::Deny(reason), Some(turn)) = (&decision, &self.turn) {
            let params = json!({"threadId": self.thread, "expectedTurnId": turn, "input": text_input(reason)});
            send_request("reason", "turn/steer", params, cx);
        }
        let allow = !matches!(decision, Decision::Deny(_));
        let verdict = if allow { "accept" } else { "decline" };
        let result = match text(&request["method"]) {
            "mcpServer/elicitation/request" => json!({"action": verdict, "content": {}}),
            "item/permissions/requestApproval" if allow => {
                json!({"permissions": request["about"], "scope": "turn"})
            }
            "item/permissions/requestApproval" => json!({"permissions": {}, "scope": "turn"}),
            "item/tool/requestUserInput" => {
                let answers = if let Decision::Answers(answers) = decision {
                    answers
                } else {
                    Vec::new()
                };
                let pair = |(question, answer): (&Value, _)| {
                    (
                        text(&question["id"]).to_owned(),
                        json!({"answers": [answer]}),
                    )
                };
                json!({"answers": items(&request["about"]).zip(answers).map(pair).collect::<Map<_, _>>()})
            }
            _ => json!({"decision": verdict}),
        };
        cx.write_line(json!({"id": request["id"], "result": result}));
    }

    /// A turn that has no id yet is interrupted when it gets one.
    fn interrupt(&mut self, cx: &mut SessionContext) {
        if let Some(turn) = &self.turn {
            send_request(
                "interrupt",
                "turn/interrupt",
                json!({"threadId": self.thread, "turnId": turn}),
                cx,
            );
        }
    }
}

fn send_request(purpose: &str, method: &str, params: Value, cx: &mut SessionContext) {
    cx.write_line(json!({"id": purpose, "method": method, "params": params}));
}

fn image_block(image: &Image) -> Value {
    json!({"type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64)})
}

fn text_input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

impl CodexAdapter {
    fn new(folder: String, thread_params: Value) -> Self {
        CodexAdapter {
            folder,
            resumed: !thread_params["threadId"].is_null(),
            thread_params,
            reports_warnings: true,
            ..CodexAdapter::default()
        }
    }

    fn on_response(&mut self, purpose: &str, result: &Value, cx: &mut SessionContext) {
        match purpose.split_once(':').unwrap_or((purpose, "")) {
            ("initialize", _) => self.on_initialized(cx),
            ("probe", _) => cx.mark_ready(),
            ("skills", _) => self.continue_handshake(cx),
            ("account", _) => self.on_account(result, cx),
            ("providers", _) => self.on_providers(result, cx),
            ("thread", _) => {
                self.thread = text(&result["thread"]["id"]).into();
                self.model = text(&result["model"]).into();
                cx.report_model(&self.model, result["reasoningEffort"].as_str());
                if cx.is_compacting() {
                    return send_request(
                        "compact",
                        "thread/compact/start",
                        json!({"threadId": self.thread}),
                        cx,
                    );
                }
                cx.mark_ready();
            }
            ("input", key) => {
                self.accepted_inputs.entry(key.into()).or_default();
            }
            ("clean", _) => cx.end_turn(None),
            _ => {}
        }
    }

    fn on_error_response(&mut self, purpose: &str, message: &str, cx: &mut SessionContext) {
        match purpose {
            "clean" => cx.end_turn(None),
            "compact" if cx.finish_compaction() => {
                cx.report_activity(Kind::Error, "Compacting the session failed")
            }
            "interrupt" | "reason" => {}
            // The run can do without these replies.
            "probe" | "account" | "providers" => self.on_response(purpose, &Value::Null, cx),
            "thread" => cx.fail_run(self.classify_thread_error(message)),
            _ => cx.fail_run(RunError::new(
                Class::Fault,
                format!("Codex refused: {message}"),
            )),
        }
    }

    fn on_request(&mut self, id: &Value, method: &str, params: &Value, cx: &mut SessionContext) {
        let meta = &params["_meta"];
        let (call, details) = match method {
            "item/commandExecution/requestApproval" if params["command"].is_string() => (
                items::summarize_command(text(&params["command"])),
                &Value::Null,
            ),
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                let known = self.running_tools.get(text(&params["itemId"])).cloned();
                (
                    known.unwrap_or_else(|| ToolSummary::generic("Permission", params)),
                    &Value::Null,
                )
            }
            "item/permissions/requestApproval" => {
                let details =
                    json!({"reason": params["reason"], "permissions": params["permissions"]});
                (
                    ToolSummary::generic("Permission", &details),
                    &params["permissions"],
                )
            }
            "item/tool/requestUserInput" => (
                ToolSummary::new("AskUserQuestion", ""),
                &params["questions"],
            ),
            "mcpServer/elicitation/request" if meta["codex_approval_kind"] == "mcp_tool_call" => (
                ToolSummary::mcp(
                    text(&params["serverName"]),
                    text(&meta["tool_name"]),
                    &meta["tool_params"],
                ),
                &Value::Null,
            ),
            // Belay cannot show an MCP server's form to anyone.
            "mcpServer/elicitation/request" => {
                return cx.write_line(json!({"id": id, "result": {"action": "decline"}}));
            }
            _ => {
                return cx.write_line(
                    json!({"id": id, "error": {"code": -32601, "message": "Belay does not support this"}}),
                );
            }
        };
        let request = json!({"id": id, "method": method, "about": details});
        if let Some(reason) = self.reason_to_deny(&call) {
            cx.report_activity(Kind::Status, &reason);
            return self.send_decision(request, Decision::Deny(reason), cx);
        }
        cx.request_approval(id, request, call, CliQuestion::parse_list(details), self);
    }

    fn reason_to_deny(&self, call: &ToolSummary) -> Option<String> {
        let script = call.command.as_ref()?;
        let mut forbidden = self.forbidden_commands.iter();
        let prefix = forbidden.find(|prefix| prefix.matches(script))?;
        Some(format!("The repository forbids `{}`.", prefix.0.join(" ")))
    }
}
