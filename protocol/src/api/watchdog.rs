//! The deadlines that the watchdog uses to detect stalled work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::NoInput;

operations! {
    /// Shows the organization's deadlines.
    GetDeadlines "get_deadlines": Get "/deadlines" (NoInput) -> Deadlines, for People;

    /// Changes the organization's deadlines. Omitted fields are unchanged.
    UpdateDeadlines "update_deadlines": Patch "/deadlines"
        (DeadlineChanges) -> Deadlines, for Admins;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadlineChanges {
    pub start_seconds: Option<u32>,
    pub silence_seconds: Option<u32>,
    pub task_seconds: Option<u32>,
    pub offline_seconds: Option<u32>,
}

/// The first three deadlines count time only while the worker is awake and connected, and the work
/// is not waiting for a person.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deadlines {
    /// An agent fails if its worker does not acknowledge the start within this time. A run or a
    /// job that takes this long to stop opens an inbox item.
    pub start_seconds: u32,
    /// A run or a job with no output for this long opens an inbox item. It is not stopped.
    pub silence_seconds: u32,
    /// A task is stopped and blocked when its total run time reaches this limit. A review, a
    /// conversation, a reflection or a job is stopped too.
    pub task_seconds: u32,
    /// Work on a worker that is offline for this long opens an inbox item.
    pub offline_seconds: u32,
}
