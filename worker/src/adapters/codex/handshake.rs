//! The requests between Codex's start and its first turn, and what a refusal of each means.

use belay_protocol::worker::failure::Class;
use serde_json::{Value, json};

use super::{CodexAdapter, api_key, send_request};
use crate::adapters::guidance::Handover;
use crate::adapters::mcp::BELAY_SERVER_NAME;
use crate::adapters::outcome::RunError;
use crate::adapters::session::SessionContext;
use crate::json::text;

impl CodexAdapter {
    /// Takes the guidance of the run's checkout, before the handshake.
    pub fn set_guidance(&mut self, guidance: Handover) {
        self.repository_instructions = guidance.instructions;
        if guidance.replaces_own_files {
            self.thread_params["config"]["project_doc_max_bytes"] = json!(0);
        }
        self.forbidden_commands = guidance.forbidden_commands;
        // Codex takes no rules from its client, so it must ask about each command. The session
        // allows the others without a person.
        if !self.forbidden_commands.is_empty() && self.thread_params["approvalPolicy"] == "never" {
            self.thread_params["approvalPolicy"] = json!("untrusted");
        }
    }

    pub(super) fn on_initialized(&mut self, cx: &mut SessionContext) {
        cx.write_line(json!({"method": "initialized"}));
        if self.thread_params.is_null() {
            // Codex sends its warnings before the reply to any further request.
            return send_request("probe", "thread/loaded/list", json!({}), cx);
        }
        self.continue_handshake(cx);
    }

    pub(super) fn on_account(&mut self, account: &Value, cx: &mut SessionContext) {
        if api_key::lacks_login(account) {
            return send_request("providers", "modelProvider/list", json!({}), cx);
        }
        self.key_source = None;
        self.continue_handshake(cx);
    }

    pub(super) fn on_providers(&mut self, providers: &Value, cx: &mut SessionContext) {
        if let Some(key_source) = self.key_source.take() {
            key_source.apply(providers, &mut self.thread_params);
        }
        self.continue_handshake(cx);
    }

    pub(super) fn continue_handshake(&mut self, cx: &mut SessionContext) {
        if let Some(folder) = self.skills.take() {
            let params = json!({"extraRoots": [folder]});
            return send_request("skills", "skills/extraRoots/set", params, cx);
        }
        if self.key_source.is_some() {
            return send_request("account", "account/read", json!({}), cx);
        }
        let mut params = self.thread_params.take();
        let instructions = text(&params["developerInstructions"]).to_owned();
        let guidance = self.repository_instructions.take().unwrap_or_default();
        params["developerInstructions"] = json!(instructions + &guidance);
        let method = if self.resumed {
            "thread/resume"
        } else {
            "thread/start"
        };
        send_request("thread", method, params, cx);
    }

    /// Codex uses one code for most errors, so only the message shows why a thread did not open.
    pub(super) fn classify_thread_error(&self, message: &str) -> RunError {
        let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let bridge_failed = format!("MCP servers failed to initialize: {BELAY_SERVER_NAME}:");
        let bridge_redefined = format!("`mcp_servers.{BELAY_SERVER_NAME}`");
        if contains_any(&[&bridge_failed, &bridge_redefined]) {
            let message = format!(
                "Belay's MCP server did not start in Codex. Check that Codex's settings neither \
                 block nor define a server named `{BELAY_SERVER_NAME}`. Codex said: {message}"
            );
            return RunError::new(Class::Workspace, message);
        }
        // A thread cannot change between a key and a login.
        let lost_phrases = [
            "no rollout found",
            "invalid session id",
            api_key::PROVIDER_ID,
        ];
        let class = if self.resumed && contains_any(&lost_phrases) {
            Class::SessionLost
        } else {
            Class::Fault
        };
        RunError::new(class, format!("Codex refused: {message}"))
    }
}
