//! The changes that the server reacts to, and who caused them.
//!
//! A [`DomainEvent`] is internal: it carries ids, lives for one transaction and is never stored.
//! Clients get [`belay_protocol::events::Event`] instead, which carries names and goes through the
//! outbox.

use belay_protocol::api::{Lifecycle, TaskState, WorkState};
use belay_protocol::ids::{
    ActorId, ApprovalId, ConversationId, MessageId, OrgId, ProjectId, ProviderPauseId, QuestionId,
    RunId, TaskId, WakeBudgetId, WorkItemId, WorkerId,
};

/// Who causes a change. Events and the audit trail record it, and some rules depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Initiator {
    /// The server itself: a timer, the scheduler or a worker's report.
    System,
    /// A person or an agent.
    Actor(ActorId),
}

impl Initiator {
    /// The person or agent, or `None` for the server.
    pub fn actor(self) -> Option<ActorId> {
        match self {
            Self::System => None,
            Self::Actor(actor) => Some(actor),
        }
    }
}

/// A change that has consequences in other areas. `reactions::handle_event` lists them.
#[derive(Clone, Copy, Debug)]
pub enum DomainEvent {
    MemberRemoved(ActorId),
    /// The project's settings changed, or a member left it.
    ProjectChanged(ProjectId),

    TaskCreated(TaskId),
    TaskUpdated(TaskId),
    TaskAssigned(TaskId),
    TaskReviewerChanged(TaskId),
    TaskLinksChanged(TaskId),
    TaskStateChanged {
        task: TaskId,
        from: TaskState,
        to: TaskState,
    },
    TaskMergeStateChanged(TaskId),

    AgentLifecycleChanged {
        agent: ActorId,
        to: Lifecycle,
    },
    WorkItemStateChanged {
        item: WorkItemId,
        to: WorkState,
    },
    RunStarted(RunId),
    RunEnded(RunId),

    WorkerOnline(WorkerId),
    WorkerUpdated(WorkerId),
    WorkerOffline(WorkerId),
    WorkerRevoked(WorkerId),

    MessageAdded {
        org: OrgId,
        message: MessageId,
    },
    ConversationRead {
        conversation: ConversationId,
        reader: ActorId,
    },
    ConversationMemberRemoved(ConversationId),
    /// A conversation of this organization now has another project's checkout, or none.
    ConversationProjectChanged(OrgId),
    QuestionChanged(QuestionId),
    ApprovalChanged(ApprovalId),
    /// `conversation` is where an agent could not be woken.
    WakeBudgetExhausted {
        budget: WakeBudgetId,
        conversation: ConversationId,
    },
    WakeBudgetReleased(WakeBudgetId),

    BudgetsChanged(OrgId),
    OrgPauseChanged(OrgId),
    ProviderPauseChanged {
        org: OrgId,
        pause: ProviderPauseId,
    },
}
