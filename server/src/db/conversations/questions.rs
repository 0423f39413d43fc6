//! The questions that agents ask people. [`close`] is the only writer of their state.

use belay_protocol::api::QuestionState;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, MessageId, OrgId, QuestionId, WorkItemId};

use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Scope, Tx, record};

record! {
    Question in "questions" {
        id: QuestionId,
        org: OrgId,
        conversation: ConversationId,
        message: MessageId,
        agent: ActorId,
        /// The work item that waits for the answer.
        item: WorkItemId,
        state: QuestionState,
        choices: Json<Vec<String>>,
        answer: Option<MessageId>,
    }
}

pub fn create(tx: &Tx, initiator: Initiator, question: &Question) -> Result<()> {
    tx.insert(question)?;
    publish_change(tx, initiator, question, QuestionState::Open);
    Ok(())
}

/// Marks an open question as answered by the message `answer`, or as withdrawn if there is none.
pub fn close(
    tx: &Tx,
    initiator: Initiator,
    question: &Question,
    answer: Option<MessageId>,
) -> Result<()> {
    let state = if answer.is_some() {
        QuestionState::Answered
    } else {
        QuestionState::Withdrawn
    };
    let sql = "UPDATE questions SET state = ?, answer = ? WHERE id = ? AND state = 'open'";
    if tx.execute(sql, &[&state, &answer, &question.id])? > 0 {
        publish_change(tx, initiator, question, state);
    }
    Ok(())
}

fn publish_change(tx: &Tx, initiator: Initiator, question: &Question, state: QuestionState) {
    let &Question {
        id,
        org,
        conversation,
        message,
        ..
    } = question;
    let event = Event::QuestionChanged {
        conversation,
        message,
        question: id,
        state,
    };
    tx.publish(initiator, org, Scope::Conversation(conversation), event);
    tx.emit(initiator, DomainEvent::QuestionChanged(id));
}

pub fn find(db: &Db, id: QuestionId) -> Result<Option<Question>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn list_open_for_item(db: &Db, item: WorkItemId) -> Result<Vec<Question>> {
    db.all("WHERE item = ? AND state = 'open'", &[&item])
}

pub fn list_open_in_conversation(db: &Db, conversation: ConversationId) -> Result<Vec<Question>> {
    db.all(
        "WHERE conversation = ? AND state = 'open' ORDER BY id",
        &[&conversation],
    )
}

pub fn find_for_message(db: &Db, message: MessageId) -> Result<Option<Question>> {
    db.find("WHERE message = ?", &[&message])
}
