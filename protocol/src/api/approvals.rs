//! Approvals: what a CLI asks before it acts, and the rules that answer for people.

use super::common::{Done, Page};
use crate::ids::{ApprovalId, ConversationId, MessageId, RuleId};
use crate::time::Time;

operations! {
    /// Lists approvals, newest first.
    ListApprovals "list_approvals": Get "/approvals" (ApprovalFilter) -> Page<Approval>, for People;

    /// Allows or denies what an agent asked to do, or answers its CLI's own question.
    DecideApproval "decide_approval": Post "/approvals/{approval}/decide" (Decision) -> Approval, for People;

    /// Lists the rules that allow things unasked in a project and its tasks, oldest first.
    ListRules "list_rules": Get "/projects/{project}/rules" (RuleFilter) -> Page<Rule>, for People;

    /// Adds a rule to a project. It holds for the agents that the caller may direct.
    CreateRule "create_rule": Post "/projects/{project}/rules" (NewRule) -> Rule, for People;

    /// Changes a rule's pattern. The rule then stands in the caller's name.
    UpdateRule "update_rule": Patch "/rules/{rule}" (RuleChanges) -> Rule, for People;

    /// Deletes a rule, so that agents ask again.
    DeleteRule "delete_rule": Delete "/rules/{rule}" (RuleName) -> Done, for People;
}

words! {
    ApprovalState {
        Pending = "pending",
        Allowed = "allowed",
        Denied = "denied",
        /// The CLI stopped waiting.
        Withdrawn = "withdrawn",
    }
}

words! {
    /// How far an allowance reaches.
    Reach {
        Once = "once",
        /// For the rest of this task, or of this conversation.
        Task = "task",
        Project = "project",
    }
}

inputs! {
    Decision {
        approval: ApprovalId,
        allow: bool,
        /// With `allow`: `once` by default. Any other makes a rule.
        scope: Option<Reach>,
        /// The new rule's pattern. By default, exactly what was asked.
        pattern: Option<String>,
        /// Why it is denied. The model reads this.
        reason: Option<String>,
        /// For a question: one of its choices, or any other text.
        answer: Option<String>,
    }

    NewRule {
        project: String,
        /// `Bash` by default, which stands for every CLI's shell.
        tool: Option<String>,
        /// The exact command or argument, or its beginning and a `*`.
        pattern: String,
    }

    RuleChanges {
        rule: RuleId,
        pattern: String,
    }

    RuleName {
        rule: RuleId,
    }
}

paged_inputs! {
    ApprovalFilter {
        state: Option<ApprovalState>,
        /// A task's key.
        task: Option<String>,
    }

    RuleFilter {
        project: String,
    }
}

outputs! {
    Approval {
        id: ApprovalId,
        state: ApprovalState,
        agent: String,
        task: Option<String>,
        conversation: ConversationId,
        /// Its card in the conversation.
        message: MessageId,
        tool: String,
        /// The readable argument, such as the command or the path.
        argument: String,
        /// The whole input, made readable: a unified diff for an edit.
        detail: Option<String>,
        detail_language: Option<String>,
        /// Set when the CLI asks a question, which needs an `answer`.
        question: Option<String>,
        choices: Vec<String>,
        /// How far the caller may allow it. Empty if the caller cannot decide it.
        scopes: Vec<Reach>,
        decided_by: Option<String>,
        /// The reason for a denial, or the answer to a question.
        remark: Option<String>,
        created_at: Time,
    }

    Rule {
        id: RuleId,
        /// Set if it holds for one task only.
        task: Option<String>,
        tool: String,
        pattern: String,
        author: String,
        created_at: Time,
    }
}
