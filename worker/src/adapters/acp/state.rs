//! The state that the ACP adapter keeps between lines of output.

use std::collections::BTreeMap;

use belay_protocol::worker::{Launch, Permission};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calls::ToolCallState;
use super::vendor::Vendor;
use crate::adapters::guidance::Handover;
use crate::adapters::guidance::deny_lists::CommandPrefix;
use crate::adapters::session::SessionContext;
use crate::adapters::usage::UsageCounts;

pub const AUTHENTICATION_REQUIRED: i64 = -32000;

/// Separates the agent's session id from the counted cost, in the id that the server stores.
pub const COST_SEPARATOR: char = '#';

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AcpAdapter {
    pub(super) folder: String,
    pub(super) may_edit: bool,
    /// What the handshake needs to open a session. `None` for a probe.
    #[serde(rename = "opening")]
    pub(super) session_params: Option<SessionParams>,
    /// opencode lets a second prompt join the running turn. ACP does not guarantee that.
    #[serde(rename = "opencode")]
    pub(super) is_opencode: bool,
    pub(super) vendor: Option<Vendor>,
    pub(super) takes_images: bool,
    /// Prepended to the first prompt, for an agent that has no other way to receive instructions.
    pub(super) instructions: String,
    pub(super) session: String,
    pub(super) model: String,
    /// The keys of the prompts that have no reply yet.
    #[serde(rename = "open")]
    pub(super) open_prompts: Vec<String>,
    /// The keys of the prompts that joined a running turn, with no model output after them yet.
    #[serde(rename = "unseen")]
    pub(super) undelivered_prompts: Vec<String>,
    /// The keys and texts of the prompts that wait for the open prompt's reply.
    #[serde(rename = "held")]
    pub(super) queued_prompts: Vec<(String, String)>,
    /// How many denial reasons have been sent as prompts.
    #[serde(rename = "asides")]
    pub(super) denial_count: u64,
    /// Gemini CLI goes on after a denial, and would read the reason in a turn of its own. In a
    /// read-only run, its reply would then take the place of the plan.
    pub(super) omits_denial_reasons: bool,
    /// The text or thought that is being streamed.
    pub(super) block: Option<StreamedBlock>,
    pub(super) calls: BTreeMap<String, ToolCallState>,
    /// The ids of the open permission requests, which a cancellation must answer.
    #[serde(rename = "asking")]
    pub(super) open_permission_requests: Vec<Value>,
    /// The part of the session's running cost that has been reported.
    pub(super) cost: UsageCounts,
    /// The tokens of the turn's requests so far, in case Gemini CLI ends the turn with no usage.
    pub(super) turn_tokens: i64,
    /// The last plan that Gemini CLI wrote to a file. Its request for approval only names the file.
    pub(super) written_plan: String,
    pub(super) forbidden_commands: Vec<CommandPrefix>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionParams {
    pub model: Option<String>,
    /// See `Launch::overrides_model`.
    pub overrides_model: bool,
    pub effort: Option<String>,
    /// The effort is in the agent's settings, so it applies even if the session has no such option.
    pub is_effort_in_settings: bool,
    /// Stdio MCP servers, in ACP's format.
    #[serde(rename = "programs")]
    pub stdio_servers: Vec<Value>,
    /// HTTP MCP servers by name, with the URL of each one that needs no headers.
    #[serde(rename = "addresses")]
    pub http_servers: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamedBlock {
    pub thought: bool,
    pub message: Value,
    pub text: String,
}

impl AcpAdapter {
    pub fn new(folder: String, launch: &Launch, session_params: SessionParams) -> Self {
        let stored_id = launch.session.as_deref().unwrap_or_default();
        let (session, cost) = stored_id
            .rsplit_once(COST_SEPARATOR)
            .unwrap_or((stored_id, ""));
        AcpAdapter {
            folder,
            may_edit: launch.permission() != Permission::Ask,
            instructions: launch.instructions.clone(),
            session: session.into(),
            cost: UsageCounts {
                micro_usd: cost.parse().unwrap_or(0),
                ..UsageCounts::default()
            },
            session_params: Some(session_params),
            ..AcpAdapter::default()
        }
    }

    pub fn set_guidance(&mut self, guidance: Handover) {
        self.forbidden_commands = guidance.forbidden_commands;
        // A resumed session has the text already.
        if self.session.is_empty() {
            self.instructions += &guidance.instructions.unwrap_or_default();
        }
    }
}

pub fn send_request(purpose: &str, method: &str, params: Value, cx: &mut SessionContext) {
    cx.write_line(json!({"jsonrpc": "2.0", "id": purpose, "method": method, "params": params}));
}
