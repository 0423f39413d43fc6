//! Approvals: a CLI's requests to use a tool or to have a question answered. [`close`] is the only
//! writer of their state.

pub mod rules;
pub mod shell;

use belay_protocol::api::{ApprovalState, Order};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ApprovalId, ConversationId, MessageId, OrgId, RunId};
use belay_protocol::time::Time;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Approval in "approvals" {
        id: ApprovalId,
        org: OrgId,
        run: RunId,
        /// The CLI's id for the request.
        request: String,
        conversation: ConversationId,
        /// The card that shows the request in the conversation.
        message: MessageId,
        state: ApprovalState,
        decider: Option<ActorId>,
        /// The reason for a denial, or the answer to a question.
        remark: Option<String>,
        created_at: Time,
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

/// Closes a pending approval. Unless it is withdrawn, the initiator is recorded as its decider.
pub fn close(
    tx: &Tx,
    initiator: Initiator,
    approval: &Approval,
    to: ApprovalState,
    remark: Option<&str>,
) -> Result<()> {
    if approval.state != ApprovalState::Pending {
        return Err(Error::new(
            Code::IllegalTransition,
            format!("That request is already {}.", approval.state),
        ));
    }
    let decider = if to == ApprovalState::Withdrawn {
        None
    } else {
        initiator.actor()
    };
    let sql = "UPDATE approvals SET state = ?, decider = ?, remark = ? WHERE id = ?";
    tx.execute(sql, &[&to, &decider, &remark, &approval.id])?;
    publish(tx, initiator, approval, to);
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

pub fn list_pending_for_run(db: &Db, run: RunId) -> Result<Vec<Approval>> {
    db.all("WHERE run = ? AND state = 'pending' ORDER BY id", &[&run])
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
