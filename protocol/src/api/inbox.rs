//! The inbox: items that need a person's action. The server opens and closes each item when the
//! underlying state changes. The public name is `attention`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Approval, Done, Page, Question, TaskState};
use crate::ids::{ConversationId, InboxItemId, MessageId, WakeBudgetId};
use crate::time::Time;

operations! {
    /// Lists your inbox, newest first: questions, approvals, blocked tasks, results to review,
    /// failed agents, exhausted wake budgets and unread mentions.
    ListInbox "list_attention": Get "/attention"
        (InboxFilter) -> Page<InboxItem>, for People, tool;

    /// Performs one of an inbox item's `actions`. The item closes when its cause is resolved.
    ResolveInboxItem "resolve_attention": Post "/attention/{item}/resolve"
        (Resolution) -> Done, for People;
}

string_enum! {
    #[schemars(rename = "AttentionKind")]
    InboxItemKind {
        Question = "question",
        Approval = "approval",
        BlockedTask = "blocked_task",
        Review = "review",
        FailedAgent = "failed_agent",
        /// An elastic team cannot reach its size, or its role was changed by someone else.
        TeamProblem = "team_problem",
        /// A run has printed nothing for too long, or does not stop.
        SilentRun = "silent_run",
        /// A job, such as a check or a merge, has printed nothing for too long.
        SilentJob = "silent_job",
        /// A worker with assigned work has been offline for too long.
        OfflineWorker = "lost_worker",
        /// The reviewing agent could not review a task.
        FailedReview = "failed_review",
        ExhaustedWakeBudget = "spent_chain",
        Mention = "mention",
        BudgetWarning = "budget_warning",
        BudgetExhausted = "budget_spent",
        /// The organization is paused.
        Paused = "paused",
        /// A runtime's CLI needs a new login.
        Login = "login",
        ProviderLimit = "provider_limit",
        /// Notifications cannot be delivered to a destination.
        FailedDestination = "failed_destination",
        /// The disk of the server or of a worker is nearly full.
        LowDisk = "low_disk",
        /// Work is waiting for a capability that its worker lacks.
        MissingCapability = "missing_capability",
        /// A worker has no access to a project's repository, or has not reached it for too long.
        RepositoryUnavailable = "repository_unavailable",
        /// The server's last scheduled backup failed.
        FailedBackup = "failed_backup",
        /// A run or a job has reached the limit on stored output, or has filled the server's disk.
        ExcessiveOutput = "excessive_output",
        /// A second machine tried to connect with a worker's credential, and was refused.
        DuplicateWorker = "duplicate_worker",
        /// The server's database is damaged, and must be restored.
        DamagedDatabase = "damaged_database",
        /// The content of a file, a diff or a long line of output is damaged or missing.
        DamagedBlobs = "damaged_blobs",
        /// A schedule or a trigger failed to execute.
        FailedAutomation = "failed_automation",
    }
}

string_enum! {
    /// How far an unanswered inbox item has been escalated.
    #[schemars(rename = "AttentionStage")]
    InboxItemStage {
        New = "new",
        Reminded = "reminded",
        /// Admins now see the item too.
        Escalated = "escalated",
    }
}

string_enum! {
    #[schemars(rename = "Remedy")]
    InboxAction {
        Retry = "retry",
        /// Assign the task, or its review, to someone else.
        Reassign = "reassign",
        /// Move the agent to another worker.
        Move = "move",
        Cancel = "cancel",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub item: InboxItemId,
    pub action: InboxAction,
    /// For `reassign`: a person, an agent or a team. For `move`: a worker, by default the least
    /// loaded eligible one.
    pub to: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InboxFilter {
    pub kind: Option<InboxItemKind>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Attention")]
pub struct InboxItem {
    pub id: InboxItemId,
    pub kind: InboxItemKind,
    pub stage: InboxItemStage,
    pub summary: String,
    pub task: Option<String>,
    pub task_state: Option<TaskState>,
    pub agent: Option<String>,
    pub conversation: Option<ConversationId>,
    /// The message with the question, approval request or mention.
    pub message: Option<MessageId>,
    pub question: Option<Question>,
    pub approval: Option<Approval>,
    pub chain: Option<WakeBudgetId>,
    pub opened_at: Time,
    /// The actions that the caller may take to resolve the item.
    pub actions: Vec<InboxAction>,
}
