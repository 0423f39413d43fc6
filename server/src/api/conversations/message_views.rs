//! Builds the API views of messages, with their deliveries, questions and approvals.

use belay_protocol::api::{self, Delivery, MessageKind};

use crate::Result;
use crate::api::approvals::views as approval_views;
use crate::api::files::views as file_views;
use crate::db::agents::Agent;
use crate::db::conversations::messages::{self, Message};
use crate::db::conversations::questions::{self, Question};
use crate::db::identity::actors::{self, Actor};
use crate::db::runs::inputs::{self, InputState, PendingInput};
use crate::db::{approvals, files};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::delivery;
use crate::services::validate::SERVER_NAME;
use crate::services::{admission, wait_reason};
use crate::store::Db;

pub fn message(db: &Db, caller: &Caller, message: Message) -> Result<api::Message> {
    let author = message
        .author
        .map(|author| db.get::<Actor>(author))
        .transpose()?;
    let question = match message.kind {
        MessageKind::Question | MessageKind::Approval => {
            questions::find_for_message(db, message.id)?
        }
        _ => None,
    };
    let approval = match message.kind {
        MessageKind::Approval => approvals::find_for_message(db, message.id)?,
        _ => None,
    };
    let inputs = inputs::list_for_message(db, message.id)?;
    Ok(api::Message {
        id: message.id,
        conversation: message.conversation,
        seq: message.seq,
        kind: message.kind,
        author_kind: author.as_ref().map(|author| author.kind),
        author: author.map_or_else(|| SERVER_NAME.to_owned(), |author| author.name),
        at: message.at,
        mentions: actors::names(db, &messages::list_mentioned(db, &message)?)?,
        deliveries: inputs
            .iter()
            .map(|input| delivery_view(db, caller, input))
            .collect::<Result<_>>()?,
        question: question
            .map(|question| question_view(db, question))
            .transpose()?,
        approval: approval
            .map(|approval| approval_views::approval(db, caller, approval))
            .transpose()?,
        attachments: files::list_for_message(db, message.id)?
            .into_iter()
            .map(|file| file_views::file(db, caller, file))
            .collect::<Result<_>>()?,
        references: message.refs.0,
        warnings: message.warnings.0,
        body: message.body,
    })
}

fn delivery_view(db: &Db, caller: &Caller, input: &PendingInput) -> Result<Delivery> {
    let agent: Agent = db.get(input.agent)?;
    let waiting = match input.state {
        InputState::Held => wait_reason::wake_budget_exhausted(),
        InputState::Queued if input.run.is_none() => {
            let item = delivery::find_carrying_item(db, agent.id, input.conversation)?;
            admission::blocked_reason(db, caller.id(), &agent, item.as_ref())?
        }
        _ => None,
    };
    let can_deliver_now = delivery::find_joinable_run(db, caller.id(), input)?.is_some()
        && !caller.actor.is_agent()
        && access::can_direct(db, &caller.actor, &agent)?;
    Ok(Delivery {
        agent: agent.name,
        state: input.state.to_delivery_state(),
        waiting,
        can_deliver_now,
    })
}

pub fn question_view(db: &Db, question: Question) -> Result<api::Question> {
    let answer = question
        .answer
        .map(|answer| db.get::<Message>(answer))
        .transpose()?;
    Ok(api::Question {
        id: question.id,
        state: question.state,
        choices: question.choices.0,
        answered_by: actors::maybe_name(db, answer.as_ref().and_then(|answer| answer.author))?,
        answer: answer.map(|answer| answer.body),
    })
}
