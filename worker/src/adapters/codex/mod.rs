//! The adapter for Codex, which speaks the JSON-RPC protocol of `codex app-server`. The id of each
//! request names its purpose, so no table of open requests is needed.

mod items;
pub mod launch;
mod notifications;
pub mod sandbox;

use std::collections::BTreeMap;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::outcome::RunError;
use super::session::{CliProtocol, CliQuestion, Decision, PendingInput, SessionContext};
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
    /// Appended to the instructions. If a checkout is created for the run, its file replaces this.
    pub claude_md: Option<String>,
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
        let params = json!({"threadId": self.thread, "input": text_input(&input.text), "clientUserMessageId": input.key});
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

fn text_input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

impl CodexAdapter {
    fn new(folder: String, thread_params: Value) -> Self {
        CodexAdapter {
            folder,
            resumed: !thread_params["threadId"].is_null(),
            thread_params,
            ..CodexAdapter::default()
        }
    }

    fn open_thread(&mut self, cx: &mut SessionContext) {
        let instructions = text(&self.thread_params["developerInstructions"]).to_owned();
        self.thread_params["developerInstructions"] =
            json!(instructions + &self.claude_md.take().unwrap_or_default());
        send_request(
            "thread",
            if self.resumed {
                "thread/resume"
            } else {
                "thread/start"
            },
            self.thread_params.take(),
            cx,
        );
    }

    fn on_response(&mut self, purpose: &str, result: &Value, cx: &mut SessionContext) {
        match purpose.split_once(':').unwrap_or((purpose, "")) {
            ("initialize", _) if self.thread_params.is_null() => cx.mark_ready(),
            ("initialize", _) => {
                cx.write_line(json!({"method": "initialized"}));
                match self.skills.take() {
                    Some(folder) => send_request(
                        "skills",
                        "skills/extraRoots/set",
                        json!({"extraRoots": [folder]}),
                        cx,
                    ),
                    None => self.open_thread(cx),
                }
            }
            ("skills", _) => self.open_thread(cx),
            ("thread", _) => {
                self.thread = text(&result["thread"]["id"]).into();
                self.model = text(&result["model"]).into();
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
        // Codex uses one code for all errors, so only the message shows that the session is lost.
        let is_session_lost = ["no rollout found", "invalid session id"]
            .iter()
            .any(|phrase| message.contains(phrase));
        let class = match purpose {
            "clean" => return cx.end_turn(None),
            "compact" if cx.finish_compaction() => {
                return cx.report_activity(Kind::Error, "Compacting the session failed");
            }
            "interrupt" | "reason" => return,
            "thread" if self.resumed && is_session_lost => Class::SessionLost,
            _ => Class::Fault,
        };
        cx.fail_run(RunError::new(class, format!("Codex refused: {message}")));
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
        cx.request_approval(
            id,
            json!({"id": id, "method": method, "about": details}),
            call,
            CliQuestion::parse_list(details),
            self,
        );
    }
}
