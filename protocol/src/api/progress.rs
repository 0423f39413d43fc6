//! How work is going, as tasks, agents and conversations all show it.

use crate::ids::ConversationId;
use crate::time::Time;

words! {
    WaitingReason {
        NoAssignee = "no_assignee",
        /// A task that it depends on is not done.
        Needs = "needs",
        /// It is a fallback, and its task has not failed.
        Standby = "standby",
        /// It is assigned to a team, none of whose agents can start it.
        NoFreeAgent = "no_free_agent",
        AgentStopped = "agent_stopped",
        AgentStarting = "agent_starting",
        AgentFailed = "agent_failed",
        WorkerOffline = "worker_offline",
        WorkerDraining = "worker_draining",
        /// The disk of its worker, or of the server, is nearly full.
        LowDisk = "low_disk",
        /// The agent does other work first.
        Behind = "behind",
        NoFreeSlot = "no_free_slot",
        /// An earlier run or job in the same folder has not exited yet.
        PreviousRun = "previous_run",
        AwaitingAnswer = "awaiting_answer",
        AwaitingApproval = "awaiting_approval",
        AwaitingTasks = "awaiting_tasks",
        AwaitingReview = "awaiting_review",
        /// Its agent has set a reminder.
        AwaitingReminder = "awaiting_reminder",
        /// It is assigned to a person.
        AwaitingPerson = "awaiting_person",
        Retry = "retry",
        AccountLimited = "account_limited",
        LoginRequired = "login_required",
        OverBudget = "over_budget",
        /// The organization is paused.
        Paused = "paused",
        /// Agents have woken each other as often as one action of a person allows.
        ChainSpent = "chain_spent",
        /// Another task of the project is being merged.
        MergeQueue = "merge_queue",
        /// Its pull request is open.
        PullRequest = "pull_request",
        Blocked = "blocked",
    }
}

outputs! {
    /// Why unfinished work is not moving.
    Waiting {
        reason: WaitingReason,
        /// The same in a sentence, with names.
        detail: String,
        /// The agent, worker, person or task that it waits for.
        on: Option<String>,
        until: Option<Time>,
    }

    /// What a working agent is doing.
    Step {
        agent: String,
        task: Option<String>,
        conversation: ConversationId,
        /// The tool that is running, if one is.
        tool: Option<String>,
        /// That tool's argument, or else the last thing that the agent printed.
        text: Option<String>,
        started_at: Time,
        last_output_at: Option<Time>,
    }

    #[derive(Default)]
    Usage {
        input_tokens: i64,
        output_tokens: i64,
        cache_read_tokens: i64,
        cache_write_tokens: i64,
        cost_usd: f64,
        /// A CLI reported only part of what it used.
        partial: bool,
    }
}

impl Usage {
    pub fn tokens(&self) -> i64 {
        self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens
    }
}
