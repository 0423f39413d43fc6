//! Questions that a CLI asks with its own tool. The CLI waits for an approval, and people see an
//! ordinary question with the same id, which they answer as they would any other.

use belay_protocol::api::{MessageKind, QuestionState};
use belay_protocol::ids::QuestionId;

use super::approval_requests::{self, Verdict};
use crate::Result;
use crate::db::approvals::{self, Approval};
use crate::db::conversations::messages::{self, Message, ParsedBody};
use crate::db::conversations::questions::{self, Question};
use crate::db::runs::Run;
use crate::domain_events::Initiator;
use crate::store::Tx;

pub(super) fn open(tx: &Tx, run: &Run, approval: &Approval) -> Result<()> {
    let question = Question {
        id: QuestionId(approval.id.0),
        org: run.org,
        conversation: run.conversation,
        message: approval.message,
        agent: run.agent,
        item: run.item,
        state: QuestionState::Open,
        choices: approval.choices.clone(),
        answer: None,
    };
    questions::create(tx, Initiator::System, &question)
}

/// Posts a person's answer in the thread, and gives it to the CLI.
pub fn post_answer(
    tx: &Tx,
    initiator: Initiator,
    approval: &Approval,
    text: String,
) -> Result<Message> {
    let message = messages::append(
        tx,
        initiator,
        approval.conversation,
        MessageKind::Text,
        text,
        ParsedBody::default(),
    )?;
    if let Some(question) = questions::find_for_message(tx, approval.message)? {
        questions::close(tx, initiator, &question, Some(message.id))?;
    }
    let answer = Some(message.body.clone());
    approval_requests::decide(tx, initiator, approval, Verdict::Allow { answer })?;
    Ok(message)
}

/// Gives the CLI a message in the thread that has answered its question.
pub fn forward_answer(tx: &Tx, initiator: Initiator, question: &Question) -> Result<()> {
    let Some(message) = question.answer else {
        return Ok(());
    };
    let Some(approval) = approvals::find_pending_for_question(tx, question)? else {
        return Ok(());
    };
    let answer = Some(tx.get::<Message>(message)?.body);
    approval_requests::decide(tx, initiator, &approval, Verdict::Allow { answer })
}
