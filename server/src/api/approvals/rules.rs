//! Handlers that list, create, edit and delete approval rules.

use belay_protocol::api::{
    self, Done, NewGlobalRule, NewRule, Page, Paging, RuleChanges, RuleEffect, RuleFilter, RuleName,
};
use belay_protocol::ids::{ConversationId, ProjectId, RuleId};
use belay_protocol::limits::{MAX_INLINE_OUTPUT_BYTES, MAX_NAME_CHARS};

use crate::api::core::registry::Registry;
use crate::db::approvals::hosts::NETWORK_TOOL;
use crate::db::approvals::rules::{self, ApprovalRule, SHELL_TOOL};
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::projects;
use crate::db::reads::visibility;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_TOOL_NAME_CHARS: usize = 2 * MAX_NAME_CHARS;

pub(super) fn register(registry: &mut Registry) {
    registry.query::<api::ListRules>(list);
    registry.command::<api::CreateRule>(create);
    registry.query::<api::ListGlobalRules>(list_global);
    registry.command::<api::CreateGlobalRule>(create_global);
    registry.command::<api::UpdateRule>(update);
    registry.command::<api::DeleteRule>(delete);
}

fn list(db: &Db, caller: &Caller, input: RuleFilter) -> Result<Page<api::Rule>> {
    let project = resolve::project(db, caller, &input.project)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    rules::list_for_project(db, project.id, &page)?.into_page(|rule| rule_view(db, rule))
}

fn list_global(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Rule>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    rules::list_global(db, caller.org(), &page)?.into_page(|rule| rule_view(db, rule))
}

fn create(tx: &Tx, caller: &Caller, input: NewRule) -> Result<api::Rule> {
    let project = resolve::project(tx, caller, &input.project)?;
    let rule = NewGlobalRule {
        tool: input.tool,
        pattern: input.pattern,
        effect: input.effect,
        reason: input.reason,
    };
    rule_view(tx, add(tx, caller, Some(project.id), None, rule)?)
}

fn create_global(tx: &Tx, caller: &Caller, input: NewGlobalRule) -> Result<api::Rule> {
    rule_view(tx, add(tx, caller, None, None, input)?)
}

/// Adds a rule for a conversation, for a project or, with neither, for all projects.
pub(super) fn add(
    tx: &Tx,
    caller: &Caller,
    project: Option<ProjectId>,
    conversation: Option<ConversationId>,
    input: NewGlobalRule,
) -> Result<ApprovalRule> {
    let tool = input.tool.as_deref().unwrap_or(SHELL_TOOL);
    let tool = validate::required_text("tool", validate::line("tool", tool, MAX_TOOL_NAME_CHARS)?)?;
    let effect = input.effect.unwrap_or(RuleEffect::Allow);
    let reason = validate::optional_text("reason", input.reason)?;
    if effect == RuleEffect::Allow && reason.is_some() {
        return Err(Error::invalid_input(
            "Only a rule that denies can have a `reason`.",
        ));
    }
    if effect == RuleEffect::Allow && tool == NETWORK_TOOL {
        return Err(Error::invalid_input(
            "A rule cannot allow a host. Add it to the project's `allow_hosts`.",
        ));
    }
    let rule = ApprovalRule {
        id: RuleId::new(),
        org: caller.org(),
        project,
        conversation,
        author: caller.id(),
        effect,
        pattern: validate_pattern(&tool, &input.pattern)?,
        tool,
        reason,
        created_at: tx.now,
    };
    rules::save(tx, caller.initiator(), &rule)?;
    Ok(rule)
}

/// The caller becomes the rule's author, so the rule applies only to agents that they may direct.
fn update(tx: &Tx, caller: &Caller, input: RuleChanges) -> Result<api::Rule> {
    let mut rule = require_editable_rule(tx, caller, input.rule)?;
    rule.author = caller.id();
    rule.pattern = validate_pattern(&rule.tool, &input.pattern)?;
    rules::save(tx, caller.initiator(), &rule)?;
    rule_view(tx, rule)
}

fn delete(tx: &Tx, caller: &Caller, input: RuleName) -> Result<Done> {
    let rule = require_editable_rule(tx, caller, input.rule)?;
    rules::delete(tx, caller.initiator(), &rule)?;
    Ok(Done {})
}

fn validate_pattern(tool: &str, pattern: &str) -> Result<String> {
    if tool == NETWORK_TOOL {
        return Ok(validate::host_pattern("pattern", pattern)?.to_string());
    }
    validate::bytes("pattern", pattern, MAX_INLINE_OUTPUT_BYTES)?;
    validate::required_text("pattern", pattern.trim().to_owned())
}

/// Anyone who can see a rule that allows may take it away, because agents then only ask again.
fn require_editable_rule(db: &Db, caller: &Caller, id: RuleId) -> Result<ApprovalRule> {
    let rule = require_visible_rule(db, caller, id)?;
    if rule.effect == RuleEffect::Deny && rule.author != caller.id() && !caller.actor.is_admin() {
        return Err(Error::forbidden(
            "Only its author or an admin may change or delete a rule that denies.",
        ));
    }
    Ok(rule)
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
        (None, None) => Ok(true),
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
        project: rule
            .project
            .map(|project| projects::name(db, project))
            .transpose()?,
        effect: rule.effect,
        reason: rule.reason,
        tool: rule.tool,
        pattern: rule.pattern,
        created_at: rule.created_at,
    })
}
