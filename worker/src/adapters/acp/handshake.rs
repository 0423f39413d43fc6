//! The ACP handshake: from `initialize` to a session that accepts prompts.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::prompts::error_message;
use super::state::{AUTHENTICATION_REQUIRED, AcpAdapter, SessionParams, send_request};
use crate::adapters::outcome::RunError;
use crate::adapters::session::SessionContext;
use crate::json::text;

impl AcpAdapter {
    pub(super) fn on_handshake_response(
        &mut self,
        purpose: &str,
        result: &Value,
        cx: &mut SessionContext,
    ) {
        match (purpose, self.session_params.clone()) {
            ("initialize", _) if result["protocolVersion"] != 1 => {
                let message = format!(
                    "The agent speaks version {} of ACP, and Belay version 1",
                    result["protocolVersion"]
                );
                cx.fail_run(RunError::new(Class::Fault, message));
            }
            ("initialize", Some(session_params)) => self.open_session(session_params, result, cx),
            ("new" | "resume", Some(session_params)) => {
                if purpose == "new" {
                    self.session = text(&result["sessionId"]).into();
                }
                self.select_model(session_params.model, result, cx);
            }
            ("login", _) => {
                let message = "The agent is logged in, but refuses to resume the session";
                cx.fail_run(RunError::new(Class::SessionLost, message));
            }
            ("initialize", _) => self.finish_handshake(cx),
            ("model", _) => self.select_effort(result, cx),
            ("effort", _) => self.confirm_settings(result, cx),
            ("compact", _) if cx.finish_compaction() => {
                cx.report_activity(Kind::Status, "The session was compacted")
            }
            _ => {}
        }
    }

    pub(super) fn on_handshake_error(&self, purpose: &str, error: &Value, cx: &mut SessionContext) {
        let params = self.session_params.as_ref();
        let overrides_model = params.is_some_and(|params| params.overrides_model);
        let class = match (purpose, error["code"] == AUTHENTICATION_REQUIRED) {
            // An agent can refuse only this request for want of a login. That must not pause the
            // whole runtime, so a new session tests the login.
            ("resume", true) => {
                let params = json!({"cwd": self.folder, "mcpServers": []});
                return send_request("login", "session/new", params, cx);
            }
            (_, true) => Class::Login,
            // opencode reports a missing session only as an internal error.
            ("resume", false) => Class::SessionLost,
            ("effort", false) => return self.confirm_settings(&Value::Null, cx),
            ("model", false) if overrides_model => Class::Workspace,
            (_, false) => Class::Fault,
        };
        let message = format!("The ACP agent refused: {}", error_message(error));
        cx.fail_run(RunError::new(class, message));
    }

    /// Ends the handshake, after compacting the session if the launch asks for that. ACP has no
    /// compaction request, so an agent without a command for it starts a new session instead.
    pub(super) fn finish_handshake(&self, cx: &mut SessionContext) {
        if !cx.is_compacting() {
            cx.mark_ready();
        } else if self.is_opencode {
            let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": "/compact"}]});
            send_request("compact", "session/prompt", params, cx);
        } else {
            let message = "This agent cannot compact a session, so it starts a new one";
            cx.fail_run(RunError::new(Class::SessionLost, message));
        }
    }

    fn open_session(
        &mut self,
        session_params: SessionParams,
        agent: &Value,
        cx: &mut SessionContext,
    ) {
        let capabilities = &agent["agentCapabilities"];
        self.takes_images = capabilities["promptCapabilities"]["image"] == true;
        let mut servers = session_params.stdio_servers;
        self.is_opencode = text(&agent["agentInfo"]["name"]).eq_ignore_ascii_case("opencode");
        if self.is_opencode {
            // opencode gets its instructions and HTTP servers from its configuration.
            self.instructions.clear();
        } else {
            for (name, url) in session_params.http_servers {
                match url {
                    Some(url) if capabilities["mcpCapabilities"]["http"] == true => {
                        servers
                            .push(json!({"type": "http", "name": name, "url": url, "headers": []}));
                    }
                    _ => cx.report_activity(
                        Kind::Error,
                        &format!("This agent cannot be given the MCP server {name}"),
                    ),
                }
            }
        }
        let mut params = json!({"cwd": self.folder, "mcpServers": servers});
        if self.session.is_empty() {
            return send_request("new", "session/new", params, cx);
        }
        params["sessionId"] = json!(self.session);
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            send_request("resume", "session/resume", params, cx);
        } else if capabilities["loadSession"] == true {
            send_request("resume", "session/load", params, cx);
        } else {
            cx.fail_run(RunError::new(
                Class::SessionLost,
                "This agent cannot resume a session",
            ));
        }
    }
}
