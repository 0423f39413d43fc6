//! Waiting for a task in one request, for a client that cannot follow the event stream.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{MergeState, Task, TaskCard, TaskState};

operations! {
    /// Waits until a task has ended or needs a person, and returns it. If `outcome` is `timeout`,
    /// the task is still in progress: call again to keep waiting.
    WaitForTask "wait_for_task": Get "/tasks/{task}/wait" (TaskWait) -> WaitedTask, for People, tool;
}

string_enum! {
    WaitOutcome {
        /// The task is completed, verified, blocked or canceled, and no run, agent's review or merge
        /// is under way.
        Ended = "ended",
        /// The task cannot continue until a person acts. Its `waiting` says why.
        NeedsPerson = "needs_person",
        Timeout = "timeout",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskWait {
    /// A key such as `T12`.
    pub task: String,
    /// 50 by default, because many clients give up on a call after a minute.
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WaitedTask {
    pub outcome: WaitOutcome,
    pub task: Task,
}

impl TaskCard {
    /// Whether nothing more happens to the task by itself. An agent's review starts automatically,
    /// and may send the task back.
    pub fn has_ended(&self, is_reviewed_by_agent: bool) -> bool {
        let is_merging = matches!(
            self.landing,
            Some(MergeState::Queued | MergeState::Merging | MergeState::PullRequest)
        );
        if self.step.is_some() || is_merging {
            return false;
        }
        match self.state {
            TaskState::Open | TaskState::Running | TaskState::Checking => false,
            TaskState::Completed => !is_reviewed_by_agent,
            TaskState::Verified | TaskState::Blocked | TaskState::Canceled => true,
        }
    }
}
