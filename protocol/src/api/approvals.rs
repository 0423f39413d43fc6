//! Approvals: requests for permission to use a tool or to reach a host, and the rules that decide
//! them in advance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page, Paging};
use crate::ids::{ApprovalId, ConversationId, MessageId, RuleId};
use crate::time::Time;

operations! {
    /// Lists agents' requests to use a tool or to reach a host, newest first. Those that wait for a
    /// decision are `pending`.
    ListApprovals "list_approvals": Get "/approvals"
        (ApprovalFilter) -> Page<Approval>, for People, tool;

    /// Allows or denies an agent's request or implementation plan, or answers a question from its
    /// CLI.
    DecideApproval "decide_approval": Post "/approvals/{approval}/decide"
        (Decision) -> Approval, for People;

    /// Lists the approval rules of a project and its tasks, oldest first. The rules for all
    /// projects apply there too.
    ListRules "list_rules": Get "/projects/{project}/rules" (RuleFilter) -> Page<Rule>, for People;

    /// Adds an approval rule to a project. The rule applies to the agents that the caller may
    /// direct.
    CreateRule "create_rule": Post "/projects/{project}/rules" (NewRule) -> Rule, for People;

    /// Lists the approval rules that apply in all projects and conversations, oldest first.
    ListGlobalRules "list_global_rules": Get "/rules" (Paging) -> Page<Rule>, for People;

    /// Adds an approval rule for all projects and conversations. The rule applies to the agents
    /// that the caller may direct.
    CreateGlobalRule "create_global_rule": Post "/rules" (NewGlobalRule) -> Rule, for People;

    /// Changes a rule's pattern. The caller becomes the rule's author.
    UpdateRule "update_rule": Patch "/rules/{rule}" (RuleChanges) -> Rule, for People;

    /// Deletes a rule, so that agents ask for approval again. Only its author or an admin may delete
    /// a rule that denies.
    DeleteRule "delete_rule": Delete "/rules/{rule}" (RuleName) -> Done, for People;
}

string_enum! {
    ApprovalState {
        Pending = "pending",
        Allowed = "allowed",
        Denied = "denied",
        /// The work no longer needs a decision.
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

string_enum! {
    /// What a rule does with the requests that it matches. If both kinds match, `deny` wins.
    RuleEffect {
        Allow = "allow",
        Deny = "deny",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub approval: ApprovalId,
    pub allow: bool,
    /// `once` by default. Any other scope creates a rule, except that a host is allowed for the
    /// task, or added to the project's `allow_hosts`.
    pub scope: Option<ApprovalScope>,
    /// The new rule's pattern, or the entry for `allow_hosts`. Defaults to exactly what the agent
    /// requested.
    pub pattern: Option<String>,
    /// The reason for a denial, or comments on the plan of a `plan_first` task. It is passed to the
    /// model.
    pub reason: Option<String>,
    /// For a question: one of its choices, or any other text.
    pub answer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    pub project: String,
    /// `Bash` by default, which matches the shell tool of every CLI. A rule that denies can also
    /// name `Network`, with a host as its pattern.
    pub tool: Option<String>,
    /// The exact command or argument, or a prefix followed by `*`.
    pub pattern: String,
    /// `allow` by default.
    pub effect: Option<RuleEffect>,
    /// Why the rule denies. It is passed to the model.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGlobalRule {
    /// `Bash` by default, which matches the shell tool of every CLI. A rule that denies can also
    /// name `Network`, with a host as its pattern.
    pub tool: Option<String>,
    /// The exact command or argument, or a prefix followed by `*`.
    pub pattern: String,
    /// `allow` by default.
    pub effect: Option<RuleEffect>,
    /// Why the rule denies. It is passed to the model.
    pub reason: Option<String>,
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
    /// Set if the sandbox refused this host. `tool` is then `Network`.
    pub host: Option<String>,
    /// Whether the work is parked until the decision, so that its agent can do other work.
    #[serde(default)]
    pub parked: bool,
    pub tool: String,
    /// The tool's main argument, such as the command or the path.
    pub argument: String,
    /// The tool's full input, formatted for display. For an edit, a unified diff.
    pub detail: Option<String>,
    pub detail_language: Option<String>,
    /// Whether the request is to approve an implementation plan. `detail` is then its Markdown.
    #[serde(default)]
    pub implementation_plan: bool,
    /// Set when the CLI asks a question, which needs an `answer`. `answer_question` takes this
    /// approval's id too.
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
    /// Null if the rule applies to all projects.
    pub project: Option<String>,
    pub effect: RuleEffect,
    pub tool: String,
    pub pattern: String,
    /// Why the rule denies.
    pub reason: Option<String>,
    pub author: String,
    pub created_at: Time,
}
