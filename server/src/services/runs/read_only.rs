//! Decides the tool calls of a read-only run. Its CLI asks about each one that could change
//! something, and only calls that are known to read get through.

use belay_protocol::api::Permission;
use belay_protocol::worker::{ApprovalRequested, PLAN_TOOL};

use super::approval_requests::Verdict;
use super::plan_first;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals::reading_commands::{self, Effect};
use crate::db::approvals::rules::SHELL_TOOL;
use crate::db::runs::Run;
use crate::db::triggers;
use crate::db::workers::Worker;
use crate::services::approval_rules::{self, Ruling, ToolCall};
use crate::store::{Db, Tx};

/// The CLIs' tools that change nothing, in lower case and without underscores. A subagent's own
/// calls are asked about separately.
const READING_TOOLS: [&str; 14] = [
    "agent",
    "enterplanmode",
    "glob",
    "googlewebsearch",
    "grep",
    "grepsearch",
    "listdirectory",
    "read",
    "readfile",
    "readmanyfiles",
    "skill",
    "toolsearch",
    "webfetch",
    "websearch",
];

const REFUSAL: &str = "Until a person approves the implementation plan, this task is read-only. Use \
    your tools that read, or plain commands such as ls, cat, grep, find and git log, with no \
    redirection or substitution. Your last text must be your whole plan.";

/// `None` leaves a call that only reads to the rules, or to a person.
pub(super) fn judge(tx: &Tx, run: &Run, request: &ApprovalRequested) -> Result<Option<Verdict>> {
    if request.question.is_some() {
        return Ok(None);
    }
    if request.tool == PLAN_TOOL {
        return Ok(deny(handle_plan_of_cli(tx, run, request)?));
    }
    let name = request.tool.to_lowercase().replace('_', "");
    let (tool, effect) = match &request.command {
        Some(command) => (SHELL_TOOL, reading_commands::classify(command, &run.folder)),
        None if READING_TOOLS.contains(&name.as_str()) => (&*request.tool, Effect::ReadsElsewhere),
        None => (&*request.tool, Effect::MayWrite),
    };
    match effect {
        Effect::MayWrite => return Ok(deny(REFUSAL)),
        Effect::ReadsElsewhere if !needs_no_approvals(tx, run)? => return Ok(None),
        Effect::ReadsFolder | Effect::ReadsElsewhere => {}
    }
    let call = ToolCall {
        tool,
        subject: request.command.as_deref(),
        argument: &request.argument,
    };
    Ok(match approval_rules::judge(tx, run, &call)? {
        Ruling::Deny(reason) => deny(&reason),
        Ruling::Allow | Ruling::Ask => Some(Verdict::Allow { answer: None }),
    })
}

fn deny(reason: &str) -> Option<Verdict> {
    let reason = Some(reason.to_owned());
    Some(Verdict::Deny { reason })
}

/// A model may use its CLI's own plan mode. The CLI must not wait for the decision, because this
/// run could not carry the plan out. Returns what the model is told.
fn handle_plan_of_cli(tx: &Tx, run: &Run, request: &ApprovalRequested) -> Result<&'static str> {
    let plan = request.detail.as_ref().unwrap_or(&request.argument);
    if !plan_first::is_planning(run) || run.ends_item() || plan.trim().is_empty() {
        return Ok("Do not use this tool here. End your turn with your plan as its last text.");
    }
    plan_first::propose(tx, run, plan)?;
    Ok(
        "Your plan is posted, and is not decided yet. End your turn now: you will be woken with the decision.",
    )
}

/// Whether the run would have used any tool without approval, had it not been read-only.
fn needs_no_approvals(db: &Db, run: &Run) -> Result<bool> {
    let cap = db.get::<Worker>(run.worker)?.max_permission;
    let is_allowed = match db.get::<Agent>(run.agent)?.permission.min(cap) {
        Permission::All => true,
        Permission::Auto => run.sandboxed,
        Permission::Ask | Permission::Edits => false,
    };
    Ok(is_allowed && triggers::find_untrusted_mark(db, run.id.0)?.is_none())
}
