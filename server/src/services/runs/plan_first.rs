//! Tasks with `plan_first`: the agent's runs are read-only until a person approves its
//! implementation plan. The plan is the last text of the agent's turn, so it needs no tool. It
//! becomes an approval, for which the work item is parked.

use belay_protocol::api::{ApprovalState, MessageKind, TaskState, WorkKind, WorkState};
use belay_protocol::ids::{ApprovalId, ConversationId};
use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};
use belay_protocol::worker::PLAN_TOOL;

use crate::db::approvals::{self, Approval, Waiter};
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::identity::actors::Actor;
use crate::db::repositories::changes;
use crate::db::runs::{self, Run, RunMode, RunState, work_items};
use crate::db::tasks::{self, PlanFirst, Task};
use crate::domain_events::Initiator;
use crate::services::messaging::delivery;
use crate::services::run_control;
use crate::store::{Json, Tx};
use crate::{Error, Result};

const MAX_HEADLINE_BYTES: usize = 200;

/// Whether the run is to produce a plan. Another read-only run only replies in the task's thread.
pub(super) fn is_planning(run: &Run) -> bool {
    run.mode == RunMode::ReadOnly && run.task.is_some()
}

fn withdraw_pending(tx: &Tx, initiator: Initiator, conversation: ConversationId) -> Result<()> {
    match approvals::find_pending_plan(tx, conversation)? {
        Some(plan) => approvals::close(tx, initiator, &plan, ApprovalState::Withdrawn, None),
        None => Ok(()),
    }
}

/// Posts a plan in place of any that is pending, and parks the run's work until it is decided.
pub(super) fn propose(tx: &Tx, run: &Run, markdown: &str) -> Result<()> {
    withdraw_pending(tx, Initiator::System, run.conversation)?;
    let markdown = truncate(markdown.trim(), MAX_TEXT_BYTES);
    let first_line = markdown.lines().next().unwrap_or_default();
    let headline = truncate(
        first_line.trim_start_matches(['#', ' ']),
        MAX_HEADLINE_BYTES,
    );
    let card = messages::append(
        tx,
        Initiator::Actor(run.agent),
        run.conversation,
        MessageKind::Approval,
        markdown.to_owned(),
        ParsedBody::default(),
    )?;
    let approval = Approval {
        id: ApprovalId::new(),
        org: run.org,
        agent: run.agent,
        run: Some(run.id),
        item: Some(run.item),
        request: String::new(),
        waiter: Waiter::WorkItem,
        conversation: run.conversation,
        message: card.id,
        state: ApprovalState::Pending,
        decider: None,
        remark: None,
        remaining: None,
        created_at: tx.now,
        host: None,
        tool: PLAN_TOOL.to_owned(),
        argument: headline.to_owned(),
        rule_subject: None,
        detail: Some(card.body),
        detail_language: Some("markdown".to_owned()),
        question: None,
        choices: Json(Vec::new()),
    };
    approvals::create(tx, Initiator::System, &approval)?;
    runs::set_end_reason(tx, run.id, "The agent proposed an implementation plan.")?;
    run_control::conclude(tx, Initiator::System, run.id, WorkState::WaitingInput)
}

/// Applies a person's decision on a plan, with their comments.
pub fn decide(
    tx: &Tx,
    person: &Actor,
    plan: &Approval,
    is_approved: bool,
    comments: Option<&str>,
) -> Result<()> {
    let initiator = Initiator::Actor(person.id);
    let name = &person.name;
    let quoted = comments.map_or(String::new(), |text| format!(" Their comments:\n\n{text}"));
    if !is_approved {
        approvals::close(tx, initiator, plan, ApprovalState::Denied, comments)?;
        let text = format!("{name} has sent your implementation plan back.{quoted}");
        return delivery::wake_with_text(tx, initiator, &tx.get(plan.item)?, text);
    }
    approvals::close(tx, initiator, plan, ApprovalState::Allowed, comments)?;
    let task: Task = tx.get(tx.get::<Run>(plan.run)?.task)?;
    tasks::set_plan_first(tx, initiator, &task, PlanFirst::Approved)?;
    let text = format!(
        "{name} has approved your implementation plan. You can edit files and run commands now, so \
         carry it out.{quoted}"
    );
    start_implementation(tx, initiator, &task, &text)
}

/// Turns `plan_first` on or off.
pub fn set(tx: &Tx, actor: &Actor, task: &Task, is_on: bool) -> Result<()> {
    let initiator = Initiator::Actor(actor.id);
    let key = task.key();
    match (task.plan_first, is_on) {
        (PlanFirst::Off, false) | (PlanFirst::Unapproved | PlanFirst::Approved, true) => {}
        (PlanFirst::Off, true) => {
            if changes::find(tx, task.id)?.is_some() {
                return Err(Error::conflict(format!(
                    "An agent has already worked on {key}, so `plan_first` cannot be turned on. \
                     Create a new task instead."
                )));
            }
            tasks::set_plan_first(tx, initiator, task, PlanFirst::Unapproved)?;
        }
        (_, false) if actor.is_agent() => {
            return Err(Error::forbidden("Only a person may turn `plan_first` off."));
        }
        (PlanFirst::Approved, false) => tasks::set_plan_first(tx, initiator, task, PlanFirst::Off)?,
        (PlanFirst::Unapproved, false) => {
            withdraw_pending(tx, initiator, task.conversation)?;
            tasks::set_plan_first(tx, initiator, task, PlanFirst::Off)?;
            let notice = format!("{key} no longer needs an approved implementation plan.");
            let text = format!("{notice} You can edit files and run commands now.");
            messages::append_notice(tx, initiator, task.conversation, notice)?;
            start_implementation(tx, initiator, task, &text)?;
        }
    }
    Ok(())
}

/// A run stays read-only to its end, so the work goes on in a new one.
fn start_implementation(tx: &Tx, initiator: Initiator, task: &Task, text: &str) -> Result<()> {
    if task.state != TaskState::Running {
        return Ok(());
    }
    for run in runs::list_live_in_conversation(tx, task.conversation)? {
        if is_planning(&run) && run.state == RunState::Working {
            run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
        }
    }
    let items = work_items::list_unfinished_in_conversation(tx, task.conversation)?;
    match items.iter().rfind(|item| item.kind == WorkKind::Task) {
        Some(item) => delivery::wake_with_text(tx, initiator, item, text.to_owned()),
        None => Ok(()),
    }
}
