//! Handlers that list and decide approvals.

use belay_protocol::api::{
    self, ApprovalFilter, ApprovalScope, Decision, NewGlobalRule, Page, RuleEffect,
};

use super::{hosts, rules as rule_handlers, views};
use crate::api::core::registry::Registry;
use crate::db::approvals::{self, Approval, ApprovalQuery};
use crate::db::conversations::Conversation;
use crate::db::paging::PageRequest;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::runs::approval_requests::{self, Verdict};
use crate::services::runs::{cli_questions, plan_first};
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListApprovals>(list);
    registry.command::<api::DecideApproval>(decide);
    rule_handlers::register(registry);
}

fn list(db: &Db, caller: &Caller, input: ApprovalFilter) -> Result<Page<api::Approval>> {
    let task = input
        .task
        .map(|key| resolve::task(db, caller, &key))
        .transpose()?;
    let query = ApprovalQuery {
        org: caller.org(),
        viewer: caller.id(),
        state: input.state,
        conversation: task.map(|task| task.conversation),
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    approvals::list(db, &query, &page)?.into_page(|approval| views::approval(db, caller, approval))
}

fn decide(tx: &Tx, caller: &Caller, input: Decision) -> Result<api::Approval> {
    let approval = match approvals::find(tx, input.approval)? {
        Some(approval) if resolve::can_open(tx, caller, approval.conversation)? => approval,
        _ => return Err(resolve::not_found("approval", &input.approval.to_string())),
    };
    access::require_can_direct_if_agent(tx, &caller.actor, Some(approval.agent))?;
    let scope = input.scope.unwrap_or(ApprovalScope::Once);
    if !views::available_scopes(tx, caller, &approval)?.contains(&scope) {
        return Err(Error::invalid_input(format!(
            "This decision cannot be remembered for the {scope}."
        )));
    }
    let input = Decision {
        reason: validate::optional_text("reason", input.reason)?,
        ..input
    };
    if approval.host.is_some() {
        hosts::decide(tx, caller, &approval, scope, input)?;
    } else if approval.is_proposed_plan() {
        let comments = input.reason.as_deref();
        plan_first::decide(tx, &caller.actor, &approval, input.allow, comments)?;
    } else if approval.question.is_some() && input.allow {
        let answer = validate::required_text("answer", input.answer.unwrap_or_default())?;
        cli_questions::post_answer(tx, caller.initiator(), &approval, answer)?;
    } else {
        decide_tool_call(tx, caller, &approval, scope, input)?;
    }
    views::approval(tx, caller, tx.get(approval.id)?)
}

fn decide_tool_call(
    tx: &Tx,
    caller: &Caller,
    approval: &Approval,
    scope: ApprovalScope,
    input: Decision,
) -> Result<()> {
    let verdict = if input.allow {
        Verdict::Allow { answer: None }
    } else {
        Verdict::Deny {
            reason: input.reason.clone(),
        }
    };
    approval_requests::decide(tx, caller.initiator(), approval, verdict)?;
    if scope == ApprovalScope::Once {
        return Ok(());
    }

    let (effect, reason) = if input.allow {
        (RuleEffect::Allow, None)
    } else {
        (RuleEffect::Deny, input.reason)
    };
    let rule = NewGlobalRule {
        tool: Some(approval.tool.clone()),
        pattern: input
            .pattern
            .or(approval.rule_subject.clone())
            .unwrap_or_default(),
        effect: Some(effect),
        reason,
    };
    let project = tx.get::<Conversation>(approval.conversation)?.project;
    let conversation = (scope == ApprovalScope::Task).then_some(approval.conversation);
    rule_handlers::add(tx, caller, project, conversation, rule)?;
    approval_requests::apply_rules(tx, caller.initiator(), &tx.get(approval.run)?)
}
