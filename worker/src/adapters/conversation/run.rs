//! The state that every dialect shares, and the plainest things that a dialect may do with it.

use std::collections::BTreeMap;

use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{Context, Session, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::adapters::outcome::{StderrTail, Trouble};
use crate::adapters::steps::Effect;
use crate::adapters::tools::Call;
use crate::adapters::usage::Spent;
use crate::json::{items, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Run {
    pub id: String,
    pub probe: bool,
    pub allow_all: bool,
    /// The session is to be compacted before the first input, and that has not ended yet.
    pub compacting: bool,
    pub ready: bool,
    pub turn: Turn,
    pub ending: Ending,
    /// The inputs that are not saved yet, oldest first.
    pub inputs: Vec<Input>,
    pub approvals: Vec<Approval>,
    /// The names of the tools that are running, by call.
    pub tools: BTreeMap<String, String>,
    /// Counts the ids that were made up.
    pub serial: u64,
    pub session: Option<String>,
    /// The block that the model is writing.
    pub partial: String,
    pub last_words: String,
    /// Why the run cannot go on, or else why its last turn failed.
    pub trouble: Option<Trouble>,
    pub stderr: StderrTail,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) enum Turn {
    #[default]
    Idle,
    Running,
    /// The CLI was told to end the turn: by a person, or because of this trouble.
    Aborting(Option<Trouble>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Ending {
    #[default]
    No,
    /// Told to finish. Stdin closes when the turn ends, since some CLIs would drop the turn.
    AfterTurn,
    Finished,
    GaveUp,
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    pub(super) id: String,
    /// The CLI's name for it. Each sending has a new one, since a CLI skips an id that it has seen.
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
    pub call: Call,
    pub questions: Vec<Asked>,
    pub answers: Vec<String>,
}

/// One question of a CLI's own question tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Asked {
    pub text: String,
    pub choices: Vec<String>,
}

impl Asked {
    /// Reads `[{question, options: [{label}]}]`, the shape that the CLIs share.
    pub fn list(questions: &Value) -> Vec<Asked> {
        let asked = items(questions).map(|question| Asked {
            text: text(&question["question"]).into(),
            choices: items(&question["options"]).map(|option| text(&option["label"]).into()).collect(),
        });
        asked.collect()
    }
}

impl Run {
    pub fn queue(&mut self, id: &str, text: &str) {
        if self.inputs.iter().all(|input| input.id != id) {
            self.inputs.push(Input { id: id.into(), key: String::new(), text: text.into(), stage: InputStage::Queued });
        }
    }

    /// A UUID that no other run has, and that a replay makes again.
    pub fn new_id(&mut self) -> String {
        self.serial += 1;
        let hash = Sha256::digest(format!("{}/{}", self.id, self.serial));
        uuid::Builder::from_random_bytes(std::array::from_fn(|at| hash[at])).into_uuid().to_string()
    }

    fn stdin_is_open(&self) -> bool {
        matches!(self.ending, Ending::No | Ending::AfterTurn)
    }
}

/// The shared state and the effects of one step, as a dialect may use them.
pub struct Cx<'a> {
    pub(super) run: &'a mut Run,
    pub(super) effects: &'a mut Vec<Effect>,
}

impl Cx<'_> {
    pub(super) fn close(&mut self, ending: Ending) {
        if self.run.stdin_is_open() {
            self.run.ending = ending;
            self.effects.push(Effect::CloseStdin);
        }
    }

    pub(super) fn event(&mut self, what: What) {
        self.effects.push(Effect::Event(what));
    }

    pub fn is_aborting(&self) -> bool {
        matches!(self.run.turn, Turn::Aborting(_))
    }

    pub fn write(&mut self, line: Value) {
        if self.run.stdin_is_open() {
            self.effects.push(Effect::Write(format!("{line}\n").into_bytes()));
        }
    }

    /// The handshake is done, and the CLI takes messages.
    pub fn ready(&mut self) {
        self.run.ready = true;
    }

    /// Whether the dialect must have the CLI compact the session, in place of calling [`Self::ready`].
    pub fn is_compacting(&self) -> bool {
        self.run.compacting
    }

    /// Takes the end of a CLI's turn. True if it was only the compaction, which is no turn of the run's.
    pub fn compaction_ended(&mut self) -> bool {
        let ended = std::mem::take(&mut self.run.compacting);
        self.run.ready |= ended;
        ended && !self.is_aborting()
    }

    /// The session's context holds `used` tokens, and can hold `size` if the CLI has said.
    pub fn context(&mut self, used: i64, size: &Value) {
        if used > 0 {
            self.event(What::Context(Context { used, size: size.as_i64().unwrap_or(0) }));
        }
    }

    /// The run cannot go on: it ends with `trouble` once the CLI has exited.
    pub fn give_up(&mut self, trouble: Trouble) {
        if self.run.stdin_is_open() {
            self.run.trouble = Some(trouble);
            self.close(Ending::GaveUp);
        }
    }

    /// The session `id` can be resumed from now on.
    pub fn session(&mut self, id: &str) {
        if !id.is_empty() && self.run.session.as_deref() != Some(id) {
            self.run.session = Some(id.into());
            self.event(What::Session(Session { id: id.into() }));
        }
    }

    pub fn spent(&mut self, model: &str, spent: Spent, partial: bool) {
        if spent != Spent::default() {
            self.event(What::Usage(Usage {
                model: model.into(),
                input_tokens: spent.input,
                output_tokens: spent.output,
                cache_read_tokens: spent.cache_read,
                cache_write_tokens: spent.cache_write,
                cost_micro_usd: spent.micro_usd,
                partial,
            }));
        }
    }
}
