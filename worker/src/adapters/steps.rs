//! The inputs and outputs of an adapter's state machine.

use belay_protocol::worker::run_event;
use serde::{Deserialize, Serialize};

/// A request from the server to a run. It is journaled as JSON before the adapter sees it, so its
/// names must not change, and a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Intent {
    Deliver {
        id: String,
        text: String,
    },
    /// A person's answer to the approval `id`.
    Decide {
        id: String,
        allow: bool,
        reason: String,
        answer: Option<String>,
    },
    /// End the running turn and its command.
    Interrupt,
    /// Let the CLI save its session and exit.
    Finish,
    /// The supervisor is stopping the CLI, so its exit is no failure.
    Stop,
}

/// One input of an adapter, taken from the journal.
pub enum Step<'a> {
    Started,
    Intent(&'a Intent),
    /// A whole line, without its newline. `truncated` is set if the line was over the limit.
    Line {
        bytes: &'a [u8],
        stderr: bool,
        truncated: bool,
    },
    /// The last step. The adapter answers it with exactly one `Ended` event, as its last.
    Exited(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The supervisor died or the machine restarted, for this reason.
    Lost(String),
}

#[derive(Clone, Debug, PartialEq)]
#[expect(
    clippy::large_enum_variant,
    reason = "most effects are events, and none is kept for long"
)]
pub enum Effect {
    /// Bytes for the CLI's stdin. The lane numbers a run's writes, so a replayed one is not done
    /// twice.
    Write(Vec<u8>),
    CloseStdin,
    /// An event with text of any length. The lane masks secrets, and then moves long text to a
    /// blob.
    Event(run_event::Payload),
    /// The reply that the model is writing, so far.
    Partial(String),
}
