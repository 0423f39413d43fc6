//! The saved state of a session, which is the same for every CLI.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::images::Image;
use crate::adapters::outcome::{RunError, StderrTail};
use crate::adapters::tools::ToolSummary;
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionState {
    pub id: String,
    pub probe: bool,
    pub allow_all: bool,
    /// The model has not been reported yet. False for a launch that an earlier version saved, whose
    /// journal must replay as it did then.
    pub must_report_model: bool,
    /// The session must be compacted before the first input, and the compaction has not finished.
    pub compacting: bool,
    pub ready: bool,
    pub turn: TurnState,
    #[serde(rename = "ending")]
    pub shutdown: Shutdown,
    /// The inputs that are not saved yet, oldest first.
    pub inputs: Vec<PendingInput>,
    /// For the first input. They are dropped once it is sent, which keeps checkpoints small.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub approvals: Vec<Approval>,
    /// The names of the running tools, by call id.
    pub tools: BTreeMap<String, String>,
    /// How many ids have been generated.
    #[serde(rename = "serial")]
    pub id_counter: u64,
    pub session: Option<String>,
    /// The block that the model is writing.
    pub partial: String,
    /// The model's last complete text block in this turn.
    #[serde(rename = "last_words")]
    pub last_text: String,
    /// The fatal error of the run, or else the error of its last turn.
    #[serde(rename = "trouble")]
    pub error: Option<RunError>,
    pub stderr: StderrTail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) enum TurnState {
    #[default]
    Idle,
    Running,
    /// The CLI was told to end the turn: by a user, or because of this error.
    Aborting(Option<RunError>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Shutdown {
    #[default]
    #[serde(rename = "No")]
    NotRequested,
    /// The server asked the run to finish. Stdin closes only when the turn ends, because some CLIs
    /// would drop the turn.
    AfterTurn,
    Finished,
    #[serde(rename = "GaveUp")]
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PendingInput {
    pub(super) id: String,
    /// The id that the CLI knows the input by. Each send uses a new key, because a CLI skips an id
    /// that it has seen.
    pub key: String,
    pub text: String,
    pub(super) stage: InputStage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum InputStage {
    #[default]
    Queued,
    Sent,
    Delivered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Approval {
    pub id: String,
    /// The CLI's id for the request.
    pub key: Value,
    pub request: Value,
    pub call: ToolSummary,
    pub questions: Vec<CliQuestion>,
    pub answers: Vec<String>,
}

/// One question of a CLI's own question tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CliQuestion {
    pub text: String,
    pub choices: Vec<String>,
}

impl CliQuestion {
    /// Reads `[{question, options: [{label}]}]`, the shape that the CLIs share.
    pub fn parse_list(questions: &Value) -> Vec<CliQuestion> {
        let parsed = items(questions).map(|question| CliQuestion {
            text: text(&question["question"]).into(),
            choices: items(&question["options"])
                .map(|option| text(&option["label"]).into())
                .collect(),
        });
        parsed.collect()
    }
}

impl SessionState {
    pub fn queue_input(&mut self, id: &str, text: &str) {
        if self.inputs.iter().all(|input| input.id != id) {
            self.inputs.push(PendingInput {
                id: id.into(),
                key: String::new(),
                text: text.into(),
                stage: InputStage::Queued,
            });
        }
    }

    /// Generates a UUID that is unique across runs, and the same on every replay.
    pub fn new_id(&mut self) -> String {
        self.id_counter += 1;
        let hash = Sha256::digest(format!("{}/{}", self.id, self.id_counter));
        uuid::Builder::from_random_bytes(std::array::from_fn(|index| hash[index]))
            .into_uuid()
            .to_string()
    }

    pub fn stdin_is_open(&self) -> bool {
        matches!(self.shutdown, Shutdown::NotRequested | Shutdown::AfterTurn)
    }
}
