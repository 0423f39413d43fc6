//! Builds an approval's view, with the scopes in which the caller may allow it.

use belay_protocol::api::{self, ApprovalScope, ApprovalState};
use belay_protocol::worker::PLAN_TOOL;

use crate::Result;
use crate::api::projects;
use crate::db::agents::Agent;
use crate::db::approvals::{Approval, Waiter};
use crate::db::conversations::{Conversation, checkouts};
use crate::db::identity::actors;
use crate::db::runs::Run;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::store::Db;

/// The scopes in which the caller can decide an approval.
pub fn available_scopes(
    db: &Db,
    caller: &Caller,
    approval: &Approval,
) -> Result<&'static [ApprovalScope]> {
    let conversation: Conversation = db.get(approval.conversation)?;
    let has_project_scope = if approval.host.is_some() {
        match checkouts::find_project(db, &conversation)? {
            Some(project) => projects::can_manage(db, caller, &db.get(project)?)?,
            None => false,
        }
    } else if approval.rule_subject.is_some() {
        conversation.project.is_some()
    } else {
        return Ok(&[ApprovalScope::Once]);
    };
    Ok(if has_project_scope {
        ApprovalScope::ALL
    } else {
        &[ApprovalScope::Once, ApprovalScope::Task]
    })
}

pub fn approval(db: &Db, caller: &Caller, approval: Approval) -> Result<api::Approval> {
    let agent: Agent = db.get(approval.agent)?;
    let conversation: Conversation = db.get(approval.conversation)?;
    let task = match approval.run {
        Some(run) => db.get::<Run>(run)?.task_key,
        None => Some(conversation.name),
    };
    let may_decide = approval.state == ApprovalState::Pending
        && !caller.actor.is_agent()
        && access::can_direct(db, &caller.actor, &agent)?;
    Ok(api::Approval {
        id: approval.id,
        state: approval.state,
        scopes: if may_decide {
            available_scopes(db, caller, &approval)?.to_vec()
        } else {
            Vec::new()
        },
        decided_by: actors::maybe_name(db, approval.decider)?,
        agent: agent.name,
        task,
        parked: approval.state == ApprovalState::Pending && approval.waiter == Waiter::WorkItem,
        implementation_plan: approval.tool == PLAN_TOOL,
        host: approval.host,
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
