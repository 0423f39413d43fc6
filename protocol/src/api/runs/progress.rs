//! The progress of work, as shown on tasks, agents and conversations: the current step, or the
//! reason for waiting.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::ConversationId;
use crate::time::Time;

string_enum! {
    WaitingReason {
        NoAssignee = "no_assignee",
        /// A dependency is not done.
        AwaitingDependency = "needs",
        /// The task is a fallback for a task that has not failed.
        FallbackNotNeeded = "standby",
        /// The task is assigned to a team, and no agent in the team can start it.
        NoFreeAgent = "no_free_agent",
        AgentStopped = "agent_stopped",
        AgentStarting = "agent_starting",
        AgentFailed = "agent_failed",
        WorkerOffline = "worker_offline",
        WorkerDraining = "worker_draining",
        /// The disk of the worker or the server is nearly full.
        LowDisk = "low_disk",
        /// The work needs a capability that its worker lacks.
        MissingCapability = "missing_capability",
        /// The worker cannot use the project's repository, and will try again.
        RepositoryUnavailable = "repository_unavailable",
        /// Other work is ahead in the agent's queue.
        QueuedBehind = "behind",
        NoFreeSlot = "no_free_slot",
        /// An earlier run or job in the same folder has not exited yet.
        PreviousRun = "previous_run",
        /// The run or the job is alive, but prints nothing. `detail` has a job's current step.
        NoOutput = "no_output",
        AwaitingAnswer = "awaiting_answer",
        AwaitingApproval = "awaiting_approval",
        AwaitingTasks = "awaiting_tasks",
        AwaitingReview = "awaiting_review",
        /// The agent has set a reminder.
        AwaitingReminder = "awaiting_reminder",
        /// The task is assigned to a person.
        AwaitingPerson = "awaiting_person",
        Retry = "retry",
        AccountLimited = "account_limited",
        LoginRequired = "login_required",
        OverBudget = "over_budget",
        /// The organization is paused.
        Paused = "paused",
        /// The wake budget is exhausted: agents have woken each other the maximum number of times
        /// for one action by a person.
        WakeBudgetExhausted = "chain_spent",
        /// Another task of the project is being merged.
        MergeQueue = "merge_queue",
        /// The task's pull request is open.
        PullRequest = "pull_request",
        Blocked = "blocked",
    }
}

/// Why unfinished work is not progressing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub reason: WaitingReason,
    /// The reason as a sentence, with names.
    pub detail: String,
    /// The agent, worker, person or task that the work waits for.
    pub on: Option<String>,
    pub until: Option<Time>,
}

/// What a working agent is doing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub agent: String,
    pub task: Option<String>,
    pub conversation: ConversationId,
    /// The running tool, if any.
    pub tool: Option<String>,
    /// The running tool's argument, or else the agent's latest output.
    pub text: Option<String>,
    pub started_at: Time,
    pub last_output_at: Option<Time>,
}
