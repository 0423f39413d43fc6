//! Parks work whose approval keeps its agent from other work, and resumes it with the decision.
//!
//! Parking stops the CLI, so the call that it asked about is never made. The resumed session makes
//! the call again, and is not asked about it twice.

use std::time::Duration;

use belay_protocol::api::{ApprovalScope, ApprovalState, WorkState};
use belay_protocol::ids::{ApprovalId, WorkItemId};
use belay_protocol::worker::ApprovalRequested;

use super::approval_requests::format_code_block;
use crate::Result;
use crate::db::approvals::rules::SHELL_TOOL;
use crate::db::approvals::{self, Approval, Waiter};
use crate::db::conversations::messages;
use crate::db::identity::actors;
use crate::db::runs::{self, Run, RunState, work_items};
use crate::db::teams;
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::run_control;
use crate::store::{Db, Tx};

const PARK_AFTER: Duration = Duration::from_secs(10 * 60);
/// How often an overdue approval looks for other work that its agent could do.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

pub(super) fn start_timer(tx: &Tx, approval: ApprovalId) -> Result<()> {
    timers::set(tx, Timer::ParkApproval(approval), tx.now + PARK_AFTER)
}

pub fn handle_due_timer(tx: &Tx, id: ApprovalId) -> Result<()> {
    let approval: Approval = tx.get(id)?;
    if approval.state != ApprovalState::Pending || approval.waiter != Waiter::Cli {
        return Ok(());
    }
    let run: Run = tx.get(approval.run)?;
    if !has_other_work(tx, &run)? {
        return timers::set(tx, Timer::ParkApproval(id), tx.now + RECHECK_INTERVAL);
    }
    // A run that already has its outcome leaves nothing to resume, so its requests are withdrawn.
    if run.state == RunState::Working {
        for pending in approvals::list_pending_for_run(tx, run.id)? {
            approvals::set_waiter(tx, pending, Waiter::WorkItem)?;
        }
        runs::set_end_reason(tx, run.id, "The work was parked to wait for an approval.")?;
        let notice = format!(
            "{} goes on with other work, and returns here once the approval is decided.",
            actors::name(tx, run.agent)?
        );
        messages::append_notice(tx, Initiator::System, run.conversation, notice)?;
    }
    run_control::stop(tx, Initiator::System, run.id, WorkState::WaitingInput)
}

fn has_other_work(db: &Db, run: &Run) -> Result<bool> {
    if !db.get::<Worker>(run.worker)?.accepts_work() {
        return Ok(false);
    }
    for team in teams::list_for_agent(db, run.agent)? {
        if !teams::list_group_heads(db, team)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(work_items::first_queued(db, run.agent)?.is_some())
}

/// Wakes the work item that was parked for an approval, which has just been decided.
pub(super) fn resume(tx: &Tx, initiator: Initiator, approval: &Approval) -> Result<()> {
    let is_allowed = approval.state == ApprovalState::Allowed;
    let remark = approval.remark.as_deref().unwrap_or_default();
    let asked = format_code_block(approval.question.as_ref().unwrap_or(&approval.argument));
    let tool = &approval.tool;
    let text = match (&approval.question, is_allowed) {
        (Some(_), true) => format!("You asked:\n\n{asked}\nA person has answered: {remark}"),
        (Some(_), false) => format!("You asked:\n\n{asked}\nA person declined to answer. {remark}"),
        (None, true) => {
            approvals::set_remaining(tx, approval.id, Some(ApprovalScope::Once))?;
            format!(
                "Your turn was stopped while this {tool} call waited for approval, so it did not \
                 run:\n\n{asked}\nIt is allowed now. Make exactly the same call again, and go on."
            )
        }
        (None, false) => format!("This {tool} call of yours was denied:\n\n{asked}\n{remark}"),
    };
    delivery::wake_with_text(tx, initiator, &tx.get(approval.item)?, text)
}

/// Whether this call was allowed while the run's work item was parked. That holds for one call.
pub(super) fn take_allowed_call(tx: &Tx, run: &Run, request: &ApprovalRequested) -> Result<bool> {
    for approval in approvals::list_unused_calls(tx, run.item)? {
        if is_same_request(&approval, request) {
            approvals::set_remaining(tx, approval.id, None)?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// A parked item that a message has woken may ask the same again. Returns whether it has, in which
/// case the run waits for the card that is already open.
pub(super) fn reuse_card(tx: &Tx, run: &Run, request: &ApprovalRequested) -> Result<bool> {
    let parked = approvals::list_parked(tx, run.item)?;
    let is_same = |approval: &Approval| is_same_request(approval, request);
    let Some(approval) = parked.into_iter().find(is_same) else {
        return Ok(false);
    };
    let approval = Approval {
        run: Some(run.id),
        request: request.id.clone(),
        waiter: Waiter::Cli,
        ..approval
    };
    approvals::set_requester(tx, &approval)?;
    start_timer(tx, approval.id)?;
    Ok(true)
}

fn is_same_request(approval: &Approval, request: &ApprovalRequested) -> bool {
    let question = request.question.as_ref().map(|question| &question.text);
    if approval.tool != request.tool || approval.question.as_ref() != question {
        return false;
    }
    // The detail of a command includes the model's description of it, which varies.
    if request.tool == SHELL_TOOL {
        return request.command.is_some() && approval.rule_subject == request.command;
    }
    approval.argument == request.argument && approval.detail == request.detail
}

/// Withdraws the approvals for which a finished work item was once parked.
pub fn withdraw_for_item(tx: &Tx, initiator: Initiator, item: WorkItemId) -> Result<()> {
    for approval in approvals::list_parked(tx, item)? {
        approvals::close(tx, initiator, &approval, ApprovalState::Withdrawn, None)?;
    }
    Ok(())
}
