//! What needs a person. An item is opened and closed by the state that it stands for, never by hand.

use super::approvals::Approval;
use super::common::{Done, Page};
use super::messages::Question;
use crate::ids::{AttentionId, ChainId, ConversationId, MessageId};
use crate::time::Time;

operations! {
    /// Lists what needs you, newest first: questions, approvals, blocked tasks, results to review, failed agents, spent
    /// chains and unread mentions.
    ListAttention "list_attention": Get "/attention" (AttentionFilter) -> Page<Attention>, for People, tool;

    /// Takes one of an item's `actions`. The item goes once the state that it stands for is over.
    ResolveAttention "resolve_attention": Post "/attention/{item}/resolve" (Resolution) -> Done, for People;
}

words! {
    AttentionKind {
        Question = "question",
        Approval = "approval",
        BlockedTask = "blocked_task",
        Review = "review",
        FailedAgent = "failed_agent",
        /// A run has printed nothing for too long.
        SilentRun = "silent_run",
        /// A worker has been offline for too long, with work on it.
        LostWorker = "lost_worker",
        /// The agent that was to review a task could not.
        FailedReview = "failed_review",
        SpentChain = "spent_chain",
        Mention = "mention",
        BudgetWarning = "budget_warning",
        BudgetSpent = "budget_spent",
        /// The organization is paused.
        Paused = "paused",
        /// A runtime's CLI must be logged in again.
        Login = "login",
        ProviderLimit = "provider_limit",
        /// Notifications do not reach one of their destinations.
        FailedDestination = "failed_destination",
        /// The disk of the server or of a worker is nearly full.
        LowDisk = "low_disk",
        /// The server's last scheduled backup failed.
        FailedBackup = "failed_backup",
        /// A schedule or a trigger could not do what it is for.
        FailedAutomation = "failed_automation",
    }
}

words! {
    /// How far an item has gone for want of an answer.
    AttentionStage {
        New = "new",
        Reminded = "reminded",
        /// It is now for the admins too.
        Escalated = "escalated",
    }
}

words! {
    Remedy {
        Retry = "retry",
        /// Give the task, or its review, to another.
        Reassign = "reassign",
        /// Move the agent to another worker.
        Move = "move",
        Cancel = "cancel",
    }
}

inputs! {
    Resolution {
        item: AttentionId,
        action: Remedy,
        /// For `reassign`, a person, an agent or a team. For `move`, a worker: by default the least crowded that fits.
        to: Option<String>,
    }
}

paged_inputs! {
    AttentionFilter {
        kind: Option<AttentionKind>,
    }
}

outputs! {
    Attention {
        id: AttentionId,
        kind: AttentionKind,
        stage: AttentionStage,
        summary: String,
        task: Option<String>,
        agent: Option<String>,
        conversation: Option<ConversationId>,
        /// The message that asks or mentions.
        message: Option<MessageId>,
        question: Option<Question>,
        approval: Option<Approval>,
        chain: Option<ChainId>,
        opened_at: Time,
        /// What the caller may do to resolve it.
        actions: Vec<Remedy>,
    }
}
