//! The events that clients receive. An event identifies what changed, and clients fetch the current
//! state themselves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::*;
use crate::ids::*;
use crate::time::Time;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventRecord {
    /// The cursor to resume from. Null for a transient event, which is not stored.
    pub id: Option<String>,
    pub at: Time,
    /// Who caused the event. Null for the server.
    pub actor: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

/// Declares [`Event`], with the published name of each variant.
macro_rules! events {
    ($($(#[$meta:meta])* $variant:ident = $name:literal { $($field:ident: $type:ty),* $(,)? })+) => {
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type")]
        pub enum Event {
            $($(#[$meta])* #[serde(rename = $name)] $variant { $($field: $type),* },)+
        }

        impl Event {
            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)+
                }
            }
        }
    };
}

events! {
    /// The first event of a stream that resumes at the requested cursor.
    StreamReady = "stream.ready" {}
    /// The first event of a stream that could not resume. Events were missed, so reload all data.
    StreamReset = "stream.reset" {}
    /// Sent every 15 seconds, so that a client can tell a quiet stream from a dead one.
    StreamAlive = "stream.alive" {}

    OrganizationCreated = "identity.organization.created" { organization: String }
    MemberJoined = "identity.member.joined" { member: String, role: Role }
    MemberRoleChanged = "identity.member.role_changed" { member: String, role: Role }
    MemberRemoved = "identity.member.removed" { member: String, member_id: ActorId }
    /// The operator reset the member's password directly in the data folder.
    MemberRecovered = "identity.member.recovered" { member: String }
    InvitationCreated = "identity.invitation.created" { invitation: InvitationId, role: Role }
    InvitationEnded = "identity.invitation.ended" {
        invitation: InvitationId,
        state: InvitationState,
    }
    SignedIn = "identity.session.opened" {}
    SignedOut = "identity.session.ended" {}
    PasswordChanged = "identity.password.changed" {}
    OidcLinked = "identity.oidc.linked" { identity: String }
    OidcUnlinked = "identity.oidc.unlinked" {}
    SecretSet = "secret.set" { secret: String }
    SecretDeleted = "secret.deleted" { secret: String }
    /// A run received the secret's value.
    SecretUsed = "secret.used" { secret: String, agent: String, worker: String, run: RunId }
    TokenCreated = "identity.token.created" { name: String }
    TokenRevoked = "identity.token.revoked" { name: String }

    ProjectCreated = "pm.project.created" { project: String }
    ProjectUpdated = "pm.project.updated" { project: String }
    RepositoryProbed = "pm.project.access_tested" { project: String, state: ProbeState }
    /// The entries, candidates or flaky checks of the project's merge queue changed.
    MergeQueueChanged = "pm.project.merge_queue_changed" { project: String }
    WarmFoldersChanged = "pm.project.warm_folders_changed" { project: String }
    ProjectMemberAdded = "pm.project.member_added" { project: String, member: String }
    ProjectMemberRemoved = "pm.project.member_removed" { project: String, member: String }
    TaskCreated = "pm.task.created" { task: String }
    TaskUpdated = "pm.task.updated" { task: String }
    TaskAssigned = "pm.task.assigned" { task: String, assignee: Option<String> }
    TaskReviewerChanged = "pm.task.reviewer_changed" { task: String, reviewer: Option<String> }
    /// The task's dependencies, parent or fallback changed.
    TaskLinked = "pm.task.linked" { task: String }
    TaskStateChanged = "pm.task.state_changed" { task: String, from: TaskState, to: TaskState }
    /// The task's branch, commit, diff, line comments or pull request changed.
    TaskCodeChanged = "pm.task.code_changed" { task: String }
    TaskMergeStateChanged = "pm.task.landing_changed" { task: String, landing: Option<MergeState> }
    /// A person opened a tunnel. `target` is the start of the command, `shell`, or such as `port 80`.
    TunnelOpened = "pm.task.tunnel_opened" { task: String, worker: String, target: String }
    IssueCreated = "pm.issue.created" { issue: String }
    IssueUpdated = "pm.issue.updated" { issue: String }
    IssueStateChanged = "pm.issue.state_changed" { issue: String, from: IssueState, to: IssueState }

    AgentCreated = "agent.created" { agent: String }
    AgentUpdated = "agent.updated" { agent: String }
    AgentDeleted = "agent.deleted" { agent: String }
    /// The role was created or edited.
    RoleSaved = "role.saved" { name: String }
    RoleDeleted = "role.deleted" { name: String }
    SkillSaved = "skill.saved" { name: String }
    SkillDeleted = "skill.deleted" { name: String }
    AgentLifecycleChanged = "agent.lifecycle_changed" {
        agent: String,
        from: Lifecycle,
        to: Lifecycle,
    }
    /// `from` is null for a new work item.
    WorkItemTransitioned = "agent.work_item_transitioned" {
        agent: String,
        item: WorkItemId,
        task: Option<String>,
        conversation: ConversationId,
        from: Option<WorkState>,
        to: WorkState,
    }
    RunStarted = "agent.run_started" {
        agent: String,
        run: RunId,
        task: Option<String>,
        conversation: ConversationId,
    }
    RunEnded = "agent.run_ended" {
        agent: String,
        run: RunId,
        task: Option<String>,
        conversation: ConversationId,
    }
    /// Activity was stored, up to the entry `through`.
    ActivityAdded = "agent.activity_added" {
        agent: String,
        task: Option<String>,
        conversation: ConversationId,
        through: i64,
    }
    /// Transient.
    StepChanged = "agent.step_changed" { step: Step }
    /// Transient. The text so far of the reply that an agent is writing.
    PartialReply = "agent.partial_reply" {
        agent: String,
        task: Option<String>,
        conversation: ConversationId,
        text: String,
    }

    ConversationCreated = "conversation.created" { conversation: ConversationId }
    ConversationProjectChanged = "conversation.project_changed" { conversation: ConversationId }
    ConversationMemberAdded = "conversation.member_added" {
        conversation: ConversationId,
        member: String,
    }
    ConversationMemberRemoved = "conversation.member_removed" {
        conversation: ConversationId,
        member: String,
    }
    /// The viewer's own read cursor or follow setting changed.
    ConversationRead = "conversation.read" { conversation: ConversationId }
    MessageAdded = "conversation.message_added" {
        conversation: ConversationId,
        message: MessageId,
        seq: i64,
    }
    DeliveryChanged = "conversation.delivery_changed" {
        conversation: ConversationId,
        message: MessageId,
    }
    QuestionChanged = "conversation.question_changed" {
        conversation: ConversationId,
        message: MessageId,
        question: QuestionId,
        state: QuestionState,
    }
    ApprovalChanged = "conversation.approval_changed" {
        conversation: ConversationId,
        message: MessageId,
        approval: ApprovalId,
        state: ApprovalState,
    }
    RuleChanged = "pm.project.rule_changed" {
        rule: RuleId,
        tool: String,
        pattern: String,
        deleted: bool,
    }
    FileAdded = "conversation.file_added" { conversation: ConversationId, file: FileId }
    FileRemoved = "conversation.file_removed" { conversation: ConversationId, file: FileId }
    /// A file attached to this message was deleted.
    AttachmentRemoved = "conversation.attachment_removed" {
        conversation: ConversationId,
        message: MessageId,
    }
    WakeBudgetExhausted = "conversation.chain_spent" { chain: WakeBudgetId, conversation: ConversationId }
    WakeBudgetReleased = "conversation.chain_released" { chain: WakeBudgetId, continued: bool }

    InboxItemOpened = "attention.opened" { item: InboxItemId, kind: InboxItemKind }
    /// An unanswered inbox item moved to the next escalation stage.
    InboxItemEscalated = "attention.raised" {
        item: InboxItemId,
        kind: InboxItemKind,
        stage: InboxItemStage,
    }
    InboxItemClosed = "attention.closed" { item: InboxItemId, kind: InboxItemKind }

    ScheduleChanged = "schedule.changed" { schedule: String, deleted: bool }
    ScheduleFired = "schedule.fired" { schedule: String, outcome: ExecutionStatus }
    /// The reminder was set or, if `gone` is true, it fired or was canceled.
    ReminderChanged = "schedule.reminder_changed" {
        reminder: ReminderId,
        agent: String,
        conversation: ConversationId,
        gone: bool,
    }
    TriggerChanged = "trigger.changed" { trigger: String, trusted: bool, deleted: bool }
    TriggerFired = "trigger.fired" { trigger: String, outcome: ExecutionStatus }

    NoteChanged = "memory.note_changed" { note: String, version: u32, change: NoteChange }
    ReflectionChanged = "memory.reflection_changed" { agent: String }

    DestinationCreated = "notifications.destination_created" { destination: String }
    DestinationUpdated = "notifications.destination_updated" { destination: String }
    DestinationDeleted = "notifications.destination_deleted" { destination: String }
    NotificationChanged = "notifications.changed" {
        notification: NotificationId,
        state: NotificationState,
    }
    NotificationSettingsChanged = "notifications.settings_changed" {}

    BudgetSet = "spending.budget_set" { budget: BudgetId }
    BudgetDeleted = "spending.budget_deleted" { budget: BudgetId }
    OrganizationPaused = "spending.paused" {}
    OrganizationResumed = "spending.resumed" {}
    /// `phase` is null when the pause has ended.
    ProviderPauseChanged = "spending.provider_pause_changed" {
        pause: ProviderPauseId,
        phase: Option<ProviderPausePhase>,
    }

    JoinTokenCreated = "workforce.join_token.created" {}
    TeamChanged = "workforce.team.changed" { team: String }
    TeamDeleted = "workforce.team.deleted" { team: String }
    DeadlinesChanged = "workforce.deadlines_changed" {}
    WorkerJoined = "workforce.worker.joined" { worker: String }
    WorkerOnline = "workforce.worker.online" { worker: String }
    WorkerOffline = "workforce.worker.offline" { worker: String }
    /// The worker's runtimes, slots or sharing changed.
    WorkerUpdated = "workforce.worker.updated" { worker: String }
    WorkerRevoked = "workforce.worker.revoked" { worker: String }
}
