//! Approvals: requests to use a tool, to have a CLI's question answered or a plan approved, or to
//! reach a host. [`close`] is the only writer of their state.

pub mod hosts;
pub mod reading_commands;
pub mod rules;
pub mod shell;

use belay_protocol::api::{ApprovalScope, ApprovalState, Order};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{
    ActorId, ApprovalId, ConversationId, MessageId, OrgId, RunId, WorkItemId,
};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use belay_protocol::worker::PLAN_TOOL;

use crate::db::conversations::questions::{self, Question};
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::db::tasks::{PlanFirst, Task};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

string_enum! {
    /// What cannot go on until a pending approval is decided.
    Waiter {
        /// The CLI, in the middle of a turn. The approval is withdrawn when its run stops.
        Cli = "cli",
        /// The work item, which was parked so that its agent could do other work.
        WorkItem = "work_item",
        /// The task's check or merge, which failed after it was refused the host.
        Job = "job",
        Nothing = "nothing",
    }
}

record! {
    Approval in "approvals" {
        id: ApprovalId,
        org: OrgId,
        agent: ActorId,
        /// The run that asked last, and its work item. `None` if a job was refused a host.
        run: Option<RunId>,
        item: Option<WorkItemId>,
        /// The CLI's id for the request. For a host, the id of the last run or job to be refused.
        /// Empty for the plan of a `plan_first` task.
        request: String,
        waiter: Waiter,
        conversation: ConversationId,
        /// The card that shows the request in the conversation.
        message: MessageId,
        state: ApprovalState,
        decider: Option<ActorId>,
        /// The reason for a denial, or the answer to a question.
        remark: Option<String>,
        /// What the decision still allows in later runs and jobs.
        remaining: Option<ApprovalScope>,
        created_at: Time,
        host: Option<String>,
        tool: String,
        argument: String,
        /// The text that rules are matched against, or `None` if no rule may allow the request.
        rule_subject: Option<String>,
        detail: Option<String>,
        detail_language: Option<String>,
        question: Option<String>,
        choices: Json<Vec<String>>,
    }
}

impl Approval {
    /// Whether this is the plan of a `plan_first` task, as opposed to one that a CLI made unasked.
    pub fn is_proposed_plan(&self) -> bool {
        self.tool == PLAN_TOOL && self.request.is_empty()
    }
}

/// Which of the approvals that `viewer` can see to list.
pub struct ApprovalQuery {
    pub org: OrgId,
    pub viewer: ActorId,
    pub state: Option<ApprovalState>,
    pub conversation: Option<ConversationId>,
}

pub fn create(tx: &Tx, initiator: Initiator, approval: &Approval) -> Result<()> {
    tx.insert(approval)?;
    publish(tx, initiator, approval, ApprovalState::Pending);
    Ok(())
}

pub fn require_pending(approval: &Approval) -> Result<()> {
    if approval.state != ApprovalState::Pending {
        return Err(Error::new(
            Code::IllegalTransition,
            format!("That request is already {}.", approval.state),
        ));
    }
    Ok(())
}

/// Closes a pending approval. Unless it is withdrawn, the initiator is recorded as its decider.
/// A question of a CLI that has no answer by now is withdrawn.
pub fn close(
    tx: &Tx,
    initiator: Initiator,
    approval: &Approval,
    to: ApprovalState,
    remark: Option<&str>,
) -> Result<()> {
    require_pending(approval)?;
    let decider = if to == ApprovalState::Withdrawn {
        None
    } else {
        initiator.actor()
    };
    let sql = "UPDATE approvals SET state = ?, decider = ?, remark = ? WHERE id = ?";
    tx.execute(sql, &[&to, &decider, &remark, &approval.id])?;
    publish(tx, initiator, approval, to);
    if let Some(question) = questions::find_for_message(tx, approval.message)? {
        questions::close(tx, initiator, &question, None)?;
    }
    Ok(())
}

fn publish(tx: &Tx, initiator: Initiator, approval: &Approval, state: ApprovalState) {
    let &Approval {
        id,
        org,
        conversation,
        message,
        ..
    } = approval;
    let event = Event::ApprovalChanged {
        conversation,
        message,
        approval: id,
        state,
    };
    tx.publish(initiator, org, Scope::Conversation(conversation), event);
    tx.emit(initiator, DomainEvent::ApprovalChanged(id));
}

pub fn find(db: &Db, id: ApprovalId) -> Result<Option<Approval>> {
    db.find("WHERE id = ?", &[&id])
}

/// Newest first.
pub fn list(
    db: &Db,
    query: &ApprovalQuery,
    page: &PageRequest<ApprovalId>,
) -> Result<RecordPage<Approval>> {
    let filter = Filter::with_first(query.viewer)
        .and_with("org = ?v", query.org)
        .and_if("state = ?v", query.state)
        .and_if("conversation = ?v", query.conversation)
        .and(&visibility::conversation_visible("approvals.conversation"));
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |approval: &Approval| approval.id),
    )
}

/// The approvals for which a run's CLI is waiting.
pub fn list_pending_for_run(db: &Db, run: RunId) -> Result<Vec<Approval>> {
    let clause = "WHERE run = ? AND state = 'pending' AND waiter = 'cli' ORDER BY id";
    db.all(clause, &[&run])
}

/// The approvals for which a work item was parked.
pub fn list_parked(db: &Db, item: WorkItemId) -> Result<Vec<Approval>> {
    let clause = "WHERE item = ? AND state = 'pending' AND waiter = 'work_item' ORDER BY id";
    db.all(clause, &[&item])
}

/// The latest plan of a `plan_first` task, whatever became of it.
pub fn find_plan(db: &Db, task: &Task) -> Result<Option<Approval>> {
    if task.plan_first == PlanFirst::Off {
        return Ok(None);
    }
    find_latest_plan(db, task.conversation)
}

pub fn find_pending_plan(db: &Db, conversation: ConversationId) -> Result<Option<Approval>> {
    let latest = find_latest_plan(db, conversation)?;
    Ok(latest.filter(|plan| plan.state == ApprovalState::Pending))
}

/// The approval behind a question, if a CLI asked it and still waits.
pub fn find_pending_for_question(db: &Db, question: &Question) -> Result<Option<Approval>> {
    let approval = find_for_message(db, question.message)?;
    Ok(approval.filter(|approval| approval.state == ApprovalState::Pending))
}

fn find_latest_plan(db: &Db, conversation: ConversationId) -> Result<Option<Approval>> {
    db.find(
        "INDEXED BY approvals_of_plans WHERE conversation = ? AND request = '' AND tool = ?
         ORDER BY id DESC",
        &[&conversation, &PLAN_TOOL],
    )
}

/// The tool calls that were allowed while a work item was parked, and not made since.
pub fn list_unused_calls(db: &Db, item: WorkItemId) -> Result<Vec<Approval>> {
    let clause = "WHERE item = ? AND host IS NULL AND remaining IS NOT NULL ORDER BY id";
    db.all(clause, &[&item])
}

/// Stores who asked last, and what waits for a pending approval.
pub fn set_requester(tx: &Tx, approval: &Approval) -> Result<()> {
    tx.execute(
        "UPDATE approvals SET agent = ?, run = ?, item = ?, request = ?, waiter = ? WHERE id = ?",
        &[
            &approval.agent,
            &approval.run,
            &approval.item,
            &approval.request,
            &approval.waiter,
            &approval.id,
        ],
    )?;
    publish(tx, Initiator::System, approval, approval.state);
    Ok(())
}

pub fn set_waiter(tx: &Tx, approval: Approval, waiter: Waiter) -> Result<()> {
    set_requester(tx, &Approval { waiter, ..approval })
}

pub fn set_remaining(tx: &Tx, id: ApprovalId, remaining: Option<ApprovalScope>) -> Result<()> {
    let sql = "UPDATE approvals SET remaining = ? WHERE id = ?";
    tx.execute(sql, &[&remaining, &id])?;
    Ok(())
}

pub fn find_for_message(db: &Db, message: MessageId) -> Result<Option<Approval>> {
    db.find("WHERE message = ?", &[&message])
}

/// Withdraws the pending request with this CLI id, or with `None` all pending requests of the run.
pub fn withdraw(tx: &Tx, initiator: Initiator, run: RunId, request: Option<&str>) -> Result<()> {
    for approval in list_pending_for_run(tx, run)? {
        if request.is_none_or(|request| request == approval.request) {
            close(tx, initiator, &approval, ApprovalState::Withdrawn, None)?;
        }
    }
    Ok(())
}
