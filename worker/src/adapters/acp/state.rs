//! What is remembered of an ACP agent between its lines.

use std::collections::BTreeMap;

use belay_protocol::worker::{Launch, Permission};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calls::ToolCall;
use crate::adapters::conversation::Cx;
use crate::adapters::usage::Spent;

pub const AUTHENTICATION_REQUIRED: i64 = -32000;

pub const COST_MARK: char = '#';

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Acp {
    pub(super) folder: String,
    pub(super) may_edit: bool,
    /// A probe has none.
    pub(super) opening: Option<Opening>,
    /// opencode lets a second prompt join the turn. The protocol promises no such thing.
    pub(super) opencode: bool,
    /// Goes before the first prompt, to an agent that has no other place for it.
    pub(super) instructions: String,
    pub(super) session: String,
    pub(super) model: String,
    /// The keys of the prompts that have no reply yet.
    pub(super) open: Vec<String>,
    /// Those that joined a turn, and that the model has written nothing after.
    pub(super) unseen: Vec<String>,
    /// Keys and texts that wait for the open prompt's reply.
    pub(super) held: Vec<(String, String)>,
    pub(super) asides: u64,
    /// The text or thought that is being streamed.
    pub(super) block: Option<Block>,
    pub(super) calls: BTreeMap<String, ToolCall>,
    /// The permission requests that are open, which a cancel must answer.
    pub(super) asking: Vec<Value>,
    /// The part of the session's running cost that has been reported.
    pub(super) cost: Spent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub model: Option<String>,
    /// MCP servers, as the protocol lists them.
    pub programs: Vec<Value>,
    /// MCP servers by name, with the address of each that needs no header.
    pub addresses: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    pub thought: bool,
    pub message: Value,
    pub text: String,
}

impl Acp {
    pub fn new(folder: String, launch: &Launch, opening: Opening) -> Self {
        let handle = launch.session.as_deref().unwrap_or_default();
        let (session, cost) = handle.rsplit_once(COST_MARK).unwrap_or((handle, ""));
        Acp {
            folder,
            may_edit: launch.permission() != Permission::Ask,
            instructions: launch.instructions.clone(),
            session: session.into(),
            cost: Spent { micro_usd: cost.parse().unwrap_or(0), ..Spent::default() },
            opening: Some(opening),
            ..Acp::default()
        }
    }
}

pub fn request(purpose: &str, method: &str, params: Value, cx: &mut Cx) {
    cx.write(json!({"jsonrpc": "2.0", "id": purpose, "method": method, "params": params}));
}
