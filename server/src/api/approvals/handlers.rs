//! Handlers that list and decide approvals.

use belay_protocol::api::{self, ApprovalFilter, ApprovalScope, Decision, Page};
use belay_protocol::ids::RuleId;

use super::{rules as rule_handlers, views};
use crate::api::core::registry::Registry;
use crate::db::approvals::rules::{self, ApprovalRule};
use crate::db::approvals::{self, ApprovalQuery};
use crate::db::conversations::Conversation;
use crate::db::paging::PageRequest;
use crate::db::runs::Run;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::runs::approval_requests::{self, Verdict};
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
    let run: Run = tx.get(approval.run)?;
    access::require_can_direct_if_agent(tx, &caller.actor, Some(run.agent))?;
    let scope = input.scope.unwrap_or(ApprovalScope::Once);
    let creates_rule = scope != ApprovalScope::Once;
    if creates_rule && !(input.allow && views::available_scopes(tx, &approval)?.contains(&scope)) {
        return Err(Error::invalid_input(format!(
            "This decision cannot be remembered for the {scope}."
        )));
    }
    let verdict = if !input.allow {
        Verdict::Deny {
            reason: validate::optional_text("reason", input.reason)?,
        }
    } else if approval.question.is_some() {
        Verdict::Allow {
            answer: Some(validate::required_text(
                "answer",
                input.answer.unwrap_or_default(),
            )?),
        }
    } else {
        Verdict::Allow { answer: None }
    };
    approval_requests::decide(tx, caller.initiator(), &approval, verdict)?;

    if creates_rule && let Some(subject) = approval.rule_subject {
        let rule = ApprovalRule {
            id: RuleId::new(),
            org: approval.org,
            project: tx.get::<Conversation>(approval.conversation)?.project,
            conversation: (scope == ApprovalScope::Task).then_some(approval.conversation),
            author: caller.id(),
            tool: approval.tool,
            pattern: rule_handlers::validate_pattern(&input.pattern.unwrap_or(subject))?,
            created_at: tx.now,
        };
        rules::save(tx, caller.initiator(), &rule)?;
        allow_matching_requests(tx, caller, &run)?;
    }
    views::approval(tx, caller, tx.get(approval.id)?)
}

/// Allows the run's other pending requests that the rules now cover.
fn allow_matching_requests(tx: &Tx, caller: &Caller, run: &Run) -> Result<()> {
    for approval in approvals::list_pending_for_run(tx, run.id)? {
        if let Some(subject) = &approval.rule_subject
            && approval_requests::is_allowed_by_rules(tx, run, &approval.tool, subject)?
        {
            approval_requests::decide(
                tx,
                caller.initiator(),
                &approval,
                Verdict::Allow { answer: None },
            )?;
        }
    }
    Ok(())
}
