//! Handlers that list, create, edit and delete approval rules.

use belay_protocol::api::{self, Done, NewRule, Page, RuleChanges, RuleFilter, RuleName};
use belay_protocol::ids::RuleId;
use belay_protocol::limits::{MAX_INLINE_OUTPUT_BYTES, MAX_NAME_CHARS};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::db::approvals::rules::{self, ApprovalRule, SHELL_TOOL};
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::reads::visibility;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};

const MAX_TOOL_NAME_CHARS: usize = 2 * MAX_NAME_CHARS;

pub(super) fn register(registry: &mut Registry) {
    registry.query::<api::ListRules>(list);
    registry.command::<api::CreateRule>(create);
    registry.command::<api::UpdateRule>(update);
    registry.command::<api::DeleteRule>(delete);
}

fn list(db: &Db, caller: &Caller, input: RuleFilter) -> Result<Page<api::Rule>> {
    let project = resolve::project(db, caller, &input.project)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    rules::list_for_project(db, project.id, &page)?.into_page(|rule| rule_view(db, rule))
}

fn create(tx: &Tx, caller: &Caller, input: NewRule) -> Result<api::Rule> {
    let tool = validate::line(
        "tool",
        input.tool.as_deref().unwrap_or(SHELL_TOOL),
        MAX_TOOL_NAME_CHARS,
    )?;
    let rule = ApprovalRule {
        id: RuleId::new(),
        org: caller.org(),
        project: Some(resolve::project(tx, caller, &input.project)?.id),
        conversation: None,
        author: caller.id(),
        tool: validate::required_text("tool", tool)?,
        pattern: validate_pattern(&input.pattern)?,
        created_at: tx.now,
    };
    rules::save(tx, caller.initiator(), &rule)?;
    rule_view(tx, rule)
}

/// The caller becomes the rule's author, so the rule applies only to agents that they may direct.
fn update(tx: &Tx, caller: &Caller, input: RuleChanges) -> Result<api::Rule> {
    let pattern = validate_pattern(&input.pattern)?;
    let rule = ApprovalRule {
        author: caller.id(),
        pattern,
        ..require_visible_rule(tx, caller, input.rule)?
    };
    rules::save(tx, caller.initiator(), &rule)?;
    rule_view(tx, rule)
}

/// Anyone who can see a rule may delete it, because that only makes agents ask for approval.
fn delete(tx: &Tx, caller: &Caller, input: RuleName) -> Result<Done> {
    let rule = require_visible_rule(tx, caller, input.rule)?;
    rules::delete(tx, caller.initiator(), &rule)?;
    Ok(Done {})
}

pub(super) fn validate_pattern(pattern: &str) -> Result<String> {
    validate::bytes("pattern", pattern, MAX_INLINE_OUTPUT_BYTES)?;
    validate::required_text("pattern", pattern.trim().to_owned())
}

fn require_visible_rule(db: &Db, caller: &Caller, id: RuleId) -> Result<ApprovalRule> {
    match rules::find(db, caller.org(), id)? {
        Some(rule) if can_see(db, caller, &rule)? => Ok(rule),
        _ => Err(resolve::not_found("rule", &id.to_string())),
    }
}

fn can_see(db: &Db, caller: &Caller, rule: &ApprovalRule) -> Result<bool> {
    match (rule.conversation, rule.project) {
        (Some(conversation), _) => visibility::can_see_conversation(db, caller.id(), conversation),
        (None, Some(project)) => visibility::can_see_project(db, caller.id(), project),
        (None, None) => Ok(false),
    }
}

fn rule_view(db: &Db, rule: ApprovalRule) -> Result<api::Rule> {
    let thread = rule
        .conversation
        .map(|id| db.get::<Conversation>(id))
        .transpose()?;
    Ok(api::Rule {
        id: rule.id,
        task: thread.map(|thread| thread.name),
        author: actors::name(db, rule.author)?,
        tool: rule.tool,
        pattern: rule.pattern,
        created_at: rule.created_at,
    })
}
