//! Decides an approval about a host that a sandbox refused.

use belay_protocol::api::{ApprovalScope, Decision, NewGlobalRule, RuleEffect, SettingChanges};

use super::rules;
use crate::api::repositories::project_settings;
use crate::db::approvals::{self, Approval, hosts};
use crate::db::conversations::checkouts;
use crate::db::projects::{self, Project};
use crate::db::repositories::settings;
use crate::services::authz::caller::Caller;
use crate::services::runs::host_decisions;
use crate::services::validate;
use crate::store::Tx;
use crate::{Error, Result};

pub(super) fn decide(
    tx: &Tx,
    caller: &Caller,
    card: &Approval,
    scope: ApprovalScope,
    input: Decision,
) -> Result<()> {
    approvals::require_pending(card)?;
    if scope == ApprovalScope::Project {
        return decide_for_project(tx, caller, card, input);
    }
    if input.pattern.is_some() {
        return Err(Error::invalid_input(
            "For a host, `pattern` needs the scope `project`.",
        ));
    }
    if input.allow {
        host_decisions::allow(tx, caller.initiator(), card, scope)
    } else {
        host_decisions::deny(tx, caller.initiator(), card, input.reason.as_deref())
    }
}

fn decide_for_project(tx: &Tx, caller: &Caller, card: &Approval, input: Decision) -> Result<()> {
    let host = &card.argument;
    let pattern = validate::host_pattern("pattern", input.pattern.as_ref().unwrap_or(host))?;
    let pattern = pattern.to_string();
    if !hosts::is_covered(std::slice::from_ref(&pattern), host) {
        return Err(Error::invalid_input(format!(
            "The pattern `{pattern}` does not match the host {host}."
        )));
    }
    let project: Project = tx.get(checkouts::find_project(tx, &tx.get(card.conversation)?)?)?;
    if !input.allow {
        host_decisions::deny(tx, caller.initiator(), card, input.reason.as_deref())?;
        let rule = NewGlobalRule {
            tool: Some(card.tool.clone()),
            pattern,
            effect: Some(RuleEffect::Deny),
            reason: input.reason,
        };
        rules::add(tx, caller, Some(project.id), None, rule)?;
        return Ok(());
    }

    let mut allow_hosts = settings::get_or_default(tx, project.id)?.allow_hosts.0;
    allow_hosts.push(pattern);
    let changes = SettingChanges {
        allow_hosts: Some(allow_hosts),
        ..SettingChanges::default()
    };
    // This allows every card that the list covers, including this one.
    project_settings::configure(tx, caller, &project, changes)?;
    projects::edit(tx, caller.initiator(), &project)
}
