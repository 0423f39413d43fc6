//! Codex, over the JSON-RPC of `codex app-server`. A request's id names its purpose.

mod items;
pub mod launch;

use std::collections::BTreeMap;

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::conversation::{Asked, Cx, Decision, Dialect, Input};
use super::outcome::Trouble;
use super::tools::{Call, content_text};
use super::usage::Spent;
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Codex {
    folder: String,
    /// The parameters that start or resume the thread, until they are sent. A probe has none.
    opening: Value,
    /// Added to its instructions. A checkout that is made for the run brings its own.
    pub claude_md: Option<String>,
    /// The folder of the agent's skills, until Codex is told of it.
    skills: Option<String>,
    resumed: bool,
    thread: String,
    model: String,
    turn: Option<String>,
    /// The inputs that Codex has taken into the running turn, and whether the model has seen each.
    taken: BTreeMap<String, bool>,
    /// The tools that are running, by item. An approval names only the item.
    running: BTreeMap<String, Call>,
    /// The last running total of each thread: ours, and those of its subagents.
    totals: BTreeMap<String, Spent>,
    resets_at: Option<i64>,
}

impl Dialect for Codex {
    const NAME: &str = "Codex";
    const LOGS_ON_STDERR: bool = true;

    fn start(&mut self, cx: &mut Cx) {
        let client = json!({"name": "belay", "version": belay_protocol::VERSION});
        request(
            "initialize",
            "initialize",
            json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
            cx,
        );
    }

    fn read(&mut self, line: &Value, cx: &mut Cx) {
        match (line["method"].as_str(), line["id"].is_null()) {
            (Some(method), true) => self.notification(method, &line["params"], cx),
            (Some(method), false) => self.request(&line["id"], method, &line["params"], cx),
            (None, _) if line["error"].is_null() => self.response(text(&line["id"]), &line["result"], cx),
            (None, _) => self.refusal(text(&line["id"]), text(&line["error"]["message"]), cx),
        }
    }

    /// `turn/start` joins a running turn, and unlike `turn/steer` it cannot miss one that has just ended.
    fn send(&mut self, input: &Input, cx: &mut Cx) {
        let params = json!({"threadId": self.thread, "input": words(&input.text), "clientUserMessageId": input.key});
        request(&format!("input:{}", input.key), "turn/start", params, cx);
    }

    fn answer(&mut self, asked: Value, decision: Decision, cx: &mut Cx) {
        // A refusal has no field for its reason, so that goes ahead as a message.
        if let (Decision::Deny(reason), Some(turn)) = (&decision, &self.turn) {
            request(
                "reason",
                "turn/steer",
                json!({"threadId": self.thread, "expectedTurnId": turn, "input": words(reason)}),
                cx,
            );
        }
        let allow = !matches!(decision, Decision::Deny(_));
        let verdict = if allow { "accept" } else { "decline" };
        let result = match text(&asked["method"]) {
            "mcpServer/elicitation/request" => json!({"action": verdict, "content": {}}),
            "item/permissions/requestApproval" if allow => json!({"permissions": asked["about"], "scope": "turn"}),
            "item/permissions/requestApproval" => json!({"permissions": {}, "scope": "turn"}),
            "item/tool/requestUserInput" => {
                let answers = if let Decision::Answers(answers) = decision { answers } else { Vec::new() };
                let pair =
                    |(question, answer): (&Value, _)| (text(&question["id"]).to_owned(), json!({"answers": [answer]}));
                json!({"answers": items(&asked["about"]).zip(answers).map(pair).collect::<Map<_, _>>()})
            }
            _ => json!({"decision": verdict}),
        };
        cx.write(json!({"id": asked["id"], "result": result}));
    }

    /// A turn that has no id yet is interrupted when it gets one.
    fn interrupt(&mut self, cx: &mut Cx) {
        if let Some(turn) = &self.turn {
            request("interrupt", "turn/interrupt", json!({"threadId": self.thread, "turnId": turn}), cx);
        }
    }
}

fn request(purpose: &str, method: &str, params: Value, cx: &mut Cx) {
    cx.write(json!({"id": purpose, "method": method, "params": params}));
}

fn words(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

impl Codex {
    fn new(folder: String, opening: Value) -> Self {
        Codex { folder, resumed: !opening["threadId"].is_null(), opening, ..Codex::default() }
    }

    fn open_thread(&mut self, cx: &mut Cx) {
        let instructions = text(&self.opening["developerInstructions"]).to_owned();
        self.opening["developerInstructions"] = json!(instructions + &self.claude_md.take().unwrap_or_default());
        request("thread", if self.resumed { "thread/resume" } else { "thread/start" }, self.opening.take(), cx);
    }

    fn response(&mut self, purpose: &str, result: &Value, cx: &mut Cx) {
        match purpose.split_once(':').unwrap_or((purpose, "")) {
            ("initialize", _) if self.opening.is_null() => cx.ready(),
            ("initialize", _) => {
                cx.write(json!({"method": "initialized"}));
                match self.skills.take() {
                    Some(folder) => request("skills", "skills/extraRoots/set", json!({"extraRoots": [folder]}), cx),
                    None => self.open_thread(cx),
                }
            }
            ("skills", _) => self.open_thread(cx),
            ("thread", _) => {
                self.thread = text(&result["thread"]["id"]).into();
                self.model = text(&result["model"]).into();
                if cx.is_compacting() {
                    return request("compact", "thread/compact/start", json!({"threadId": self.thread}), cx);
                }
                cx.ready();
            }
            ("input", key) => drop(self.taken.entry(key.into()).or_default()),
            ("clean", _) => cx.end_turn(None, false),
            _ => {}
        }
    }

    fn refusal(&mut self, purpose: &str, message: &str, cx: &mut Cx) {
        // These refusals share one code with every other.
        let lost = ["no rollout found", "invalid session id"].iter().any(|words| message.contains(words));
        let class = match purpose {
            "clean" => return cx.end_turn(None, false),
            "compact" if cx.compaction_ended() => return cx.note(Kind::Error, "Compacting the session failed"),
            "interrupt" | "reason" => return,
            "thread" if self.resumed && lost => Class::SessionLost,
            _ => Class::Fault,
        };
        cx.give_up(Trouble::new(class, format!("Codex refused: {message}")));
    }

    fn request(&mut self, id: &Value, method: &str, params: &Value, cx: &mut Cx) {
        let meta = &params["_meta"];
        let (call, about) = match method {
            "item/commandExecution/requestApproval" if params["command"].is_string() => {
                (items::shell(text(&params["command"])), &Value::Null)
            }
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                let known = self.running.get(text(&params["itemId"])).cloned();
                (known.unwrap_or_else(|| Call::other("Permission", params)), &Value::Null)
            }
            "item/permissions/requestApproval" => {
                let asked = json!({"reason": params["reason"], "permissions": params["permissions"]});
                (Call::other("Permission", &asked), &params["permissions"])
            }
            "item/tool/requestUserInput" => (Call::named("AskUserQuestion", ""), &params["questions"]),
            "mcpServer/elicitation/request" if meta["codex_approval_kind"] == "mcp_tool_call" => {
                (Call::mcp(text(&params["serverName"]), text(&meta["tool_name"]), &meta["tool_params"]), &Value::Null)
            }
            // Nobody is here to fill in a server's form.
            "mcpServer/elicitation/request" => return cx.write(json!({"id": id, "result": {"action": "decline"}})),
            _ => {
                return cx
                    .write(json!({"id": id, "error": {"code": -32601, "message": "Belay does not support this"}}));
            }
        };
        cx.ask(id, json!({"id": id, "method": method, "about": about}), call, Asked::list(about), self);
    }

    fn notification(&mut self, method: &str, params: &Value, cx: &mut Cx) {
        // Subagents have threads of their own.
        let own = params["threadId"] == self.thread.as_str();
        match method {
            "turn/started" if own => {
                self.turn = Some(text(&params["turn"]["id"]).into());
                cx.begin_turn();
                if cx.is_aborting() {
                    self.interrupt(cx);
                }
            }
            "turn/completed" if own => self.turn_completed(&params["turn"], cx),
            "item/started" => self.item_started(&params["item"], own, cx),
            "item/completed" => self.item_completed(&params["item"], own, cx),
            "item/agentMessage/delta" if own => cx.writing(text(&params["delta"])),
            "thread/tokenUsage/updated" => self.usage(params, own, cx),
            "serverRequest/resolved" => cx.withdraw(&params["requestId"]),
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"].map(|window| &params["rateLimits"][window]);
                let spent = windows.into_iter().filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                self.resets_at = spent.filter_map(|window| window["resetsAt"].as_i64()?.checked_mul(1000)).max();
            }
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                cx.note(Kind::Error, text(&params["error"]))
            }
            "error" if own && params["willRetry"] == true => match items::classify(&params["error"]) {
                Class::Login => {
                    cx.abort_turn(Some(Trouble::new(Class::Login, "The provider refused Codex's login or key")), self)
                }
                _ => cx.note(Kind::Status, &format!("The model request failed: {}", text(&params["error"]["message"]))),
            },
            _ => {}
        }
    }

    fn item_started(&mut self, item: &Value, own: bool, cx: &mut Cx) {
        if let Some(call) = items::call(item, &self.folder) {
            self.running.insert(text(&item["id"]).into(), call.clone());
            cx.tool_call(text(&item["id"]), call);
        } else if own {
            cx.new_block();
        }
    }

    fn item_completed(&mut self, item: &Value, own: bool, cx: &mut Cx) {
        let id = text(&item["id"]);
        match text(&item["type"]) {
            "userMessage" if own => {
                // A thread can be resumed only once it has had a message.
                cx.session(&self.thread);
                if let Some(key) = item["clientId"].as_str() {
                    self.taken.insert(key.into(), true);
                    cx.delivered(key);
                }
            }
            "agentMessage" | "plan" if own => cx.said(text(&item["text"])),
            "reasoning" if own => cx.note(Kind::Thinking, &content_text(&item["summary"])),
            "contextCompaction" if own => cx.note(Kind::Status, "The session was compacted"),
            _ => {
                if !self.running.contains_key(id) {
                    self.item_started(item, false, cx);
                }
                if self.running.remove(id).is_some() {
                    let (ok, returned) = items::result(item);
                    cx.tool_result(id, ok, returned);
                }
            }
        }
    }

    fn usage(&mut self, params: &Value, own: bool, cx: &mut Cx) {
        let [total, last] = ["total", "last"].map(|scope| {
            let names = ["inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens"];
            let spent = Spent::tokens(&params["tokenUsage"][scope], names);
            spent - Spent { input: spent.cache_read.saturating_add(spent.cache_write), ..Spent::default() }
        });
        if own {
            let usage = &params["tokenUsage"];
            cx.context(usage["last"]["totalTokens"].as_i64().unwrap_or(0), &usage["modelContextWindow"]);
        }
        let before = self.totals.insert(text(&params["threadId"]).into(), total);
        // A resumed thread first repeats the total of an earlier run's turn.
        let repeated = own && before.is_none() && params["turnId"].as_str() != self.turn.as_deref();
        if !repeated {
            cx.spent(&self.model, before.map_or(last, |before| total - before), false);
        }
    }

    fn turn_completed(&mut self, turn: &Value, cx: &mut Cx) {
        self.turn = None;
        if cx.compaction_ended() {
            return cx.note(Kind::Error, text(&turn["error"]["message"]));
        }
        // A message that was still waiting when the turn was cut short is gone.
        for (key, seen) in std::mem::take(&mut self.taken) {
            if seen { cx.saved(&key) } else { cx.dropped(&key) }
        }
        if cx.is_aborting() {
            // An interrupt leaves the turn's commands running.
            return request("clean", "thread/backgroundTerminals/clean", json!({"threadId": self.thread}), cx);
        }
        let trouble = match text(&turn["status"]) {
            "completed" => None,
            "failed" => {
                let (class, message) = (items::classify(&turn["error"]), text(&turn["error"]["message"]));
                Some(Trouble::new(class, message).resetting_at(self.resets_at.filter(|_| class == Class::Limit)))
            }
            _ => Some(Trouble::new(Class::Fault, "Codex broke off the turn")),
        };
        cx.end_turn(trouble, false);
    }
}
