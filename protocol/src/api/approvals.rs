//! Approvals: a CLI's requests for permission to act, and the rules that allow them automatically.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page};
use crate::ids::{ApprovalId, ConversationId, MessageId, RuleId};
use crate::time::Time;

operations! {
    /// Lists approvals, newest first.
    ListApprovals "list_approvals": Get "/approvals" (ApprovalFilter) -> Page<Approval>, for People;

    /// Allows or denies an agent's request, or answers a question from its CLI.
    DecideApproval "decide_approval": Post "/approvals/{approval}/decide"
        (Decision) -> Approval, for People;

    /// Lists the rules that allow actions without approval in a project and its tasks, oldest
    /// first.
    ListRules "list_rules": Get "/projects/{project}/rules" (RuleFilter) -> Page<Rule>, for People;

    /// Adds an approval rule to a project. The rule applies to the agents that the caller may
    /// direct.
    CreateRule "create_rule": Post "/projects/{project}/rules" (NewRule) -> Rule, for People;

    /// Changes a rule's pattern. The caller becomes the rule's author.
    UpdateRule "update_rule": Patch "/rules/{rule}" (RuleChanges) -> Rule, for People;

    /// Deletes a rule, so that agents ask for approval again.
    DeleteRule "delete_rule": Delete "/rules/{rule}" (RuleName) -> Done, for People;
}

string_enum! {
    ApprovalState {
        Pending = "pending",
        Allowed = "allowed",
        Denied = "denied",
        /// The CLI stopped waiting for a decision.
        Withdrawn = "withdrawn",
    }
}

string_enum! {
    /// The scope of an approval.
    #[schemars(rename = "Reach")]
    ApprovalScope {
        Once = "once",
        /// For the rest of this task or conversation.
        Task = "task",
        Project = "project",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub approval: ApprovalId,
    pub allow: bool,
    /// Used with `allow`. `once` by default. Any other scope creates a rule.
    pub scope: Option<ApprovalScope>,
    /// The new rule's pattern. Defaults to exactly what the agent requested.
    pub pattern: Option<String>,
    /// The reason for a denial. It is passed to the model.
    pub reason: Option<String>,
    /// For a question: one of its choices, or any other text.
    pub answer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    pub project: String,
    /// `Bash` by default, which matches the shell tool of every CLI.
    pub tool: Option<String>,
    /// The exact command or argument, or a prefix followed by `*`.
    pub pattern: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleChanges {
    pub rule: RuleId,
    pub pattern: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleName {
    pub rule: RuleId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalFilter {
    pub state: Option<ApprovalState>,
    /// A task's key.
    pub task: Option<String>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleFilter {
    pub project: String,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub state: ApprovalState,
    pub agent: String,
    pub task: Option<String>,
    pub conversation: ConversationId,
    /// The message that shows the approval in the conversation.
    pub message: MessageId,
    pub tool: String,
    /// The tool's main argument, such as the command or the path.
    pub argument: String,
    /// The tool's full input, formatted for display. For an edit, a unified diff.
    pub detail: Option<String>,
    pub detail_language: Option<String>,
    /// Set when the CLI asks a question, which needs an `answer`.
    pub question: Option<String>,
    pub choices: Vec<String>,
    /// The scopes that the caller may grant. Empty if the caller cannot decide this approval.
    pub scopes: Vec<ApprovalScope>,
    pub decided_by: Option<String>,
    /// The reason for a denial, or the answer to a question.
    pub remark: Option<String>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    pub id: RuleId,
    /// Set if the rule applies to one task only.
    pub task: Option<String>,
    pub tool: String,
    pub pattern: String,
    pub author: String,
    pub created_at: Time,
}
