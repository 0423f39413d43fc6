//! Deciding approvals, and keeping the rules.

use belay_protocol::api::{
    self, ApprovalFilter, Decision, Done, NewRule, Order, Page, Reach, RuleChanges, RuleFilter, RuleName,
};
use belay_protocol::ids::RuleId;
use belay_protocol::limits::{INLINE_OUTPUT_BYTES, NAME_CHARS};

use super::views::{approval as view, reaches};
use crate::api::core::registry::Registry;
use crate::db::approvals::rules::{self, Rule, SHELL};
use crate::db::approvals::{self, Approval};
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::runs::Run;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::runs::approval_requests;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListApprovals>(list);
    registry.command::<api::DecideApproval>(decide);
    registry.query::<api::ListRules>(list_rules);
    registry.command::<api::CreateRule>(create_rule);
    registry.command::<api::UpdateRule>(update_rule);
    registry.command::<api::DeleteRule>(delete_rule);
}

fn list(db: &Db, caller: &Caller, input: ApprovalFilter) -> Result<Page<api::Approval>> {
    let task = input.task.map(|key| resolve::task(db, caller, &key)).transpose()?;
    let filter = Filter::with_first(caller.id())
        .and_with("org = ?v", caller.org())
        .and_if("state = ?v", input.state)
        .and_if("conversation = ?v", task.map(|task| task.conversation))
        .and(&visibility::conversation_visible("approvals.conversation"));
    let newest_first = Sort::by("id", Order::Desc, |approval: &Approval| approval.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, newest_first)?
        .into_page(|approval| view(db, caller, approval))
}

fn decide(tx: &Tx, caller: &Caller, input: Decision) -> Result<api::Approval> {
    let approval = match tx.find::<Approval>("WHERE id = ?", &[&input.approval])? {
        Some(approval) if resolve::can_open(tx, caller, approval.conversation)? => approval,
        _ => return Err(resolve::missing("approval", &input.approval.to_string())),
    };
    let run: Run = tx.get(approval.run)?;
    access::must_direct_if_agent(tx, &caller.actor, Some(run.agent))?;
    let reach = input.scope.unwrap_or(Reach::Once);
    if reach != Reach::Once && !(input.allow && reaches(tx, &approval)?.contains(&reach)) {
        return Err(Error::invalid_input(format!("This decision cannot be remembered for the {reach}.")));
    }
    let remark = match (input.allow, &approval.question) {
        (true, Some(_)) => Some(validate::filled("answer", input.answer.unwrap_or_default())?),
        (true, None) => None,
        (false, _) => validate::maybe_text("reason", input.reason)?,
    };
    approval_requests::decide(tx, caller.initiator(), &approval, input.allow, remark)?;

    if let Some(subject) = approval.rule_subject.filter(|_| reach != Reach::Once) {
        let rule = Rule {
            id: RuleId::random(),
            org: approval.org,
            project: tx.get::<Conversation>(approval.conversation)?.project,
            conversation: (reach == Reach::Task).then_some(approval.conversation),
            author: caller.id(),
            tool: approval.tool,
            pattern: pattern(input.pattern.unwrap_or(subject))?,
            created_at: tx.now,
        };
        rules::save(tx, caller.initiator(), &rule)?;
        // The same run may have asked for more of the same meanwhile.
        for other in approvals::pending_of(tx, run.id)? {
            if let Some(subject) = &other.rule_subject
                && approval_requests::is_allowed(tx, &run, &other.tool, subject)?
            {
                approval_requests::decide(tx, caller.initiator(), &other, true, None)?;
            }
        }
    }
    view(tx, caller, tx.get(approval.id)?)
}

fn pattern(text: String) -> Result<String> {
    validate::bytes("pattern", &text, INLINE_OUTPUT_BYTES)?;
    validate::filled("pattern", text.trim().to_owned())
}

fn list_rules(db: &Db, caller: &Caller, input: RuleFilter) -> Result<Page<api::Rule>> {
    let filter = Filter::with_first(resolve::project(db, caller, &input.project)?.id).and("project = ?1");
    let oldest_first = Sort::by("id", Order::Asc, |rule: &Rule| rule.id);
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, oldest_first)?.into_page(|rule| rule_view(db, rule))
}

fn create_rule(tx: &Tx, caller: &Caller, input: NewRule) -> Result<api::Rule> {
    let tool = validate::line("tool", input.tool.as_deref().unwrap_or(SHELL), 2 * NAME_CHARS)?;
    let rule = Rule {
        id: RuleId::random(),
        org: caller.org(),
        project: Some(resolve::project(tx, caller, &input.project)?.id),
        conversation: None,
        author: caller.id(),
        tool: validate::filled("tool", tool)?,
        pattern: pattern(input.pattern)?,
        created_at: tx.now,
    };
    rules::save(tx, caller.initiator(), &rule)?;
    rule_view(tx, rule)
}

/// Whoever sees a rule may take it away, since that only makes agents ask.
fn rule(db: &Db, caller: &Caller, id: RuleId) -> Result<Rule> {
    let rule = db.find::<Rule>("WHERE id = ? AND org = ?", &[&id, &caller.org()])?;
    let seen = match rule.as_ref().map(|rule| (rule.conversation, rule.project)) {
        Some((Some(conversation), _)) => visibility::can_see_conversation(db, caller.id(), conversation)?,
        Some((None, Some(project))) => visibility::can_see_project(db, caller.id(), project)?,
        _ => false,
    };
    rule.filter(|_| seen).ok_or_else(|| resolve::missing("rule", &id.to_string()))
}

fn update_rule(tx: &Tx, caller: &Caller, input: RuleChanges) -> Result<api::Rule> {
    let rule = Rule { author: caller.id(), pattern: pattern(input.pattern)?, ..rule(tx, caller, input.rule)? };
    rules::save(tx, caller.initiator(), &rule)?;
    rule_view(tx, rule)
}

fn delete_rule(tx: &Tx, caller: &Caller, input: RuleName) -> Result<Done> {
    rules::delete(tx, caller.initiator(), &rule(tx, caller, input.rule)?).map(|()| Done {})
}

fn rule_view(db: &Db, rule: Rule) -> Result<api::Rule> {
    Ok(api::Rule {
        id: rule.id,
        task: rule.conversation.map(|thread| db.get::<Conversation>(thread)).transpose()?.map(|thread| thread.name),
        author: actors::name(db, rule.author)?,
        tool: rule.tool,
        pattern: rule.pattern,
        created_at: rule.created_at,
    })
}
