//! From `initialize` to a session that takes prompts.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::state::{Acp, Opening, request};
use crate::adapters::conversation::Cx;
use crate::adapters::outcome::Trouble;
use crate::json::{items, text};

impl Acp {
    pub(super) fn handshake(&mut self, purpose: &str, result: &Value, cx: &mut Cx) {
        match (purpose, self.opening.clone()) {
            ("initialize", _) if result["protocolVersion"] != 1 => {
                let message =
                    format!("The agent speaks version {} of ACP, and Belay version 1", result["protocolVersion"]);
                cx.give_up(Trouble::new(Class::Fault, message));
            }
            ("initialize", Some(opening)) => self.open_session(opening, result, cx),
            ("new" | "resume", Some(opening)) => {
                if purpose == "new" {
                    self.session = text(&result["sessionId"]).into();
                }
                let option =
                    items(&result["configOptions"]).find(|it| it["category"] == "model" || it["id"] == "model");
                let current = option.map_or(&result["models"]["currentModelId"], |option| &option["currentValue"]);
                self.model = opening.model.unwrap_or_else(|| text(current).into());
                let (session, model) = (&self.session, &self.model);
                match option {
                    _ if model == text(current) => self.opened(cx),
                    Some(option) => {
                        let params = json!({"sessionId": session, "configId": option["id"], "value": model});
                        request("model", "session/set_config_option", params, cx);
                    }
                    None => request("model", "session/set_model", json!({"sessionId": session, "modelId": model}), cx),
                }
            }
            ("initialize" | "model", _) => self.opened(cx),
            ("compact", _) if cx.compaction_ended() => cx.note(Kind::Status, "The session was compacted"),
            _ => {}
        }
    }

    /// The protocol has no way to compact. For an agent with no command for it, a new session is the nearest thing.
    fn opened(&self, cx: &mut Cx) {
        match (cx.is_compacting(), self.opencode) {
            (false, _) => cx.ready(),
            (true, true) => {
                let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": "/compact"}]});
                request("compact", "session/prompt", params, cx);
            }
            (true, false) => cx.give_up(Trouble::new(
                Class::SessionLost,
                "This agent cannot compact a session, so it starts a new one",
            )),
        }
    }

    fn open_session(&mut self, opening: Opening, agent: &Value, cx: &mut Cx) {
        let can = &agent["agentCapabilities"];
        let mut servers = opening.programs;
        self.opencode = text(&agent["agentInfo"]["name"]).eq_ignore_ascii_case("opencode");
        if self.opencode {
            self.instructions.clear();
        }
        for (name, url) in opening.addresses.into_iter().filter(|_| !self.opencode) {
            match url.filter(|_| can["mcpCapabilities"]["http"] == true) {
                Some(url) => servers.push(json!({"type": "http", "name": name, "url": url, "headers": []})),
                None => cx.note(Kind::Error, &format!("This agent cannot be given the MCP server {name}")),
            }
        }
        let mut params = json!({"cwd": self.folder, "mcpServers": servers});
        if self.session.is_empty() {
            return request("new", "session/new", params, cx);
        }
        params["sessionId"] = json!(self.session);
        match (can["loadSession"] == true, can["sessionCapabilities"]["resume"].is_object()) {
            (_, true) => request("resume", "session/resume", params, cx),
            (true, false) => request("resume", "session/load", params, cx),
            (false, false) => cx.give_up(Trouble::new(Class::SessionLost, "This agent cannot resume a session")),
        }
    }
}
