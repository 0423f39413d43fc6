//! What CLIs ask before they act, and the rules that answer for people. [`close`] is the only writer of the state.

pub mod rules;
pub mod shell;

use belay_protocol::api::ApprovalState;
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ApprovalId, ConversationId, MessageId, OrgId, RunId};
use belay_protocol::time::Time;

use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Approval in "approvals" {
        id: ApprovalId,
        org: OrgId,
        run: RunId,
        request: String,
        conversation: ConversationId,
        message: MessageId,
        state: ApprovalState,
        decider: Option<ActorId>,
        remark: Option<String>,
        created_at: Time,
        tool: String,
        argument: String,
        rule_subject: Option<String>,
        detail: Option<String>,
        detail_language: Option<String>,
        question: Option<String>,
        choices: Json<Vec<String>>,
    }
}

pub fn open(tx: &Tx, initiator: Initiator, approval: &Approval) -> Result<()> {
    tx.insert(approval)?;
    publish(tx, initiator, approval, ApprovalState::Pending);
    Ok(())
}

/// A decision stands in the name of the transaction's actor.
pub fn close(
    tx: &Tx,
    initiator: Initiator,
    approval: &Approval,
    to: ApprovalState,
    remark: Option<&str>,
) -> Result<()> {
    if approval.state != ApprovalState::Pending {
        return Err(Error::new(Code::IllegalTransition, format!("That request is already {}.", approval.state)));
    }
    let decider = initiator.actor().filter(|_| to != ApprovalState::Withdrawn);
    let sql = "UPDATE approvals SET state = ?, decider = ?, remark = ? WHERE id = ?";
    tx.execute(sql, &[&to, &decider, &remark, &approval.id])?;
    publish(tx, initiator, approval, to);
    Ok(())
}

fn publish(tx: &Tx, initiator: Initiator, approval: &Approval, state: ApprovalState) {
    let &Approval { id, org, conversation, message, .. } = approval;
    let event = Event::ApprovalChanged { conversation, message, approval: id, state };
    tx.publish(initiator, org, Scope::Conversation(conversation), event);
    tx.emit(initiator, DomainEvent::ApprovalChanged(id));
}

pub fn pending_of(db: &Db, run: RunId) -> Result<Vec<Approval>> {
    db.all("WHERE run = ? AND state = 'pending' ORDER BY id", &[&run])
}

pub fn in_message(db: &Db, message: MessageId) -> Result<Option<Approval>> {
    db.find("WHERE message = ?", &[&message])
}

/// Withdraws one of a run's requests by the CLI's id for it, or all of them.
pub fn withdraw(tx: &Tx, initiator: Initiator, run: RunId, request: Option<&str>) -> Result<()> {
    let pending = pending_of(tx, run)?;
    let mut wanted = pending.iter().filter(|approval| request.is_none_or(|request| request == approval.request));
    wanted.try_for_each(|approval| close(tx, initiator, approval, ApprovalState::Withdrawn, None))
}
