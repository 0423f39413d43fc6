//! Builds an approval's view, with the scopes in which the caller may allow it.

use belay_protocol::api::{self, ApprovalScope, ApprovalState};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::Approval;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::runs::Run;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::store::Db;

/// The scopes in which an approval can be allowed. Any scope other than `once` creates a rule.
pub fn available_scopes(db: &Db, approval: &Approval) -> Result<&'static [ApprovalScope]> {
    Ok(
        match (
            &approval.rule_subject,
            db.get::<Conversation>(approval.conversation)?.project,
        ) {
            (None, _) => &[ApprovalScope::Once],
            (Some(_), None) => &[ApprovalScope::Once, ApprovalScope::Task],
            (Some(_), Some(_)) => ApprovalScope::ALL,
        },
    )
}

pub fn approval(db: &Db, caller: &Caller, approval: Approval) -> Result<api::Approval> {
    let run: Run = db.get(approval.run)?;
    let agent: Agent = db.get(run.agent)?;
    let may_decide = approval.state == ApprovalState::Pending
        && !caller.actor.is_agent()
        && access::can_direct(db, &caller.actor, &agent)?;
    Ok(api::Approval {
        id: approval.id,
        state: approval.state,
        scopes: if may_decide {
            available_scopes(db, &approval)?.to_vec()
        } else {
            Vec::new()
        },
        decided_by: actors::maybe_name(db, approval.decider)?,
        agent: agent.name,
        task: run.task_key,
        conversation: approval.conversation,
        message: approval.message,
        tool: approval.tool,
        argument: approval.argument,
        detail: approval.detail,
        detail_language: approval.detail_language,
        question: approval.question,
        choices: approval.choices.0,
        remark: approval.remark,
        created_at: approval.created_at,
    })
}
