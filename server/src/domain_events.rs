//! The changes that the server reacts to, and who caused them.
//!
//! A [`DomainEvent`] is internal: it carries ids, lives for one transaction and is never stored.
//! Clients get [`belay_protocol::events::Event`] instead, which carries names and goes through the
//! outbox.

use belay_protocol::api::{Lifecycle, TaskState, WorkState};
use belay_protocol::ids::{
    ActorId, ApprovalId, ConversationId, MessageId, OrgId, ProjectId, ProviderPauseId, QuestionId,
    RunId, TaskId, TeamId, WakeBudgetId, WorkItemId, WorkerId,
};
use serde::{Deserialize, Serialize};

/// Who causes a change. Events and the audit trail record it, and some rules depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// The actor has joined a project.
    AccessGranted(ActorId),

    TaskCreated(TaskId),
    TaskUpdated(TaskId),
    TaskAssigned(TaskId),
    TaskReviewerChanged(TaskId),
    TaskDependenciesChanged(TaskId),
    /// The task gained a sub-task or a fallback, or became a fallback.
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
    /// The run has concluded or is being stopped. Its exit may take any amount of time.
    RunOutcomeChanged(RunId),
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

    CascadeRequested(Cascade),
}

/// A change to any number of records, which `reactions::cascades` makes one record at a time, over as
/// many writes as it needs. An unfinished cascade is stored in a timer, so the serialized form of a
/// variant must never change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cascade {
    /// Queues or withdraws the work of the tasks that are linked to a task that has changed.
    UpdateWaiters(TaskId),
    /// Cancels the unfinished sub-tasks of a canceled task.
    CancelSubtasks(TaskId),

    /// Releases everyone who is not a member of a private project from their work in it.
    ReleaseNonMembers(ProjectId),
    /// Removes an archived agent or a removed member from its tasks, project by project.
    ReleaseTasks(ActorId),
    /// Removes an actor from its tasks in a project that it can no longer work in.
    ReleaseTasksInProject(ActorId, ProjectId),
    /// Cancels an agent's turns and reflections in the conversations that it can no longer work in.
    ReleaseTurns(ActorId),
    /// Drops an agent's pending inputs in the conversations that it can no longer work in.
    ReleaseInputs(ActorId),
    /// Drops the inputs that an agent has pending in a conversation now.
    DropInputs(ActorId, ConversationId),
    /// The same, except for those that are held or with a run.
    DropUnsentInputs(ActorId, ConversationId),
    /// Removes a deleted team from its tasks, and then removes the team itself.
    RemoveTeam(TeamId),

    /// Lets go of the tasks that a wake budget held back, as the person decided.
    ReleaseHeldTasks(WakeBudgetId, ReleaseDecision),
    /// The same for inputs.
    ReleaseHeldInputs(WakeBudgetId, ReleaseDecision),
    /// Closes the inbox items of the mentions that a person has read.
    CloseReadMentions(ActorId, ConversationId),

    /// Stops the runs that an organization has now.
    StopRuns(OrgId),
    /// Applies the budgets to each agent.
    CheckAgentBudgets(OrgId),
    /// Applies the budgets to each task in one state.
    CheckTaskBudgets(OrgId, TaskState),
    /// Makes the cleanups of a project's finished folders due.
    DeleteFolders(ProjectId),
}

/// What a person decides to do with an exhausted wake budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseDecision {
    /// Refill the budget, so that the held wakes can go ahead.
    Renew,
    /// Leave the budget empty, and give up the held wakes.
    End,
}
