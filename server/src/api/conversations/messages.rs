//! Handlers that read and post messages, answer questions, and deliver a queued message early.

use belay_protocol::api::{
    self, Answer, Draft, EarlyDelivery, MessageFilter, MessageKind, NewMessage, NewTaskMessage,
    Order, Page, QuestionState, Wake, WakeEffect, WakePreview,
};

use super::{handlers, message_views, slash_commands};
use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::approvals;
use crate::db::conversations::messages::{self, Message};
use crate::db::conversations::{Conversation, questions};
use crate::db::paging::PageRequest;
use crate::db::runs::inputs;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::{delivery, posting};
use crate::services::runs::cli_questions;
use crate::services::{admission, resolve, run_control, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListMessages>(list);
    registry.command::<api::PostMessage>(post);
    registry.command::<api::PostTaskMessage>(post_in_task);
    registry.query::<api::GetMessage>(|db, caller, input| {
        message_views::message(db, caller, resolve::message(db, caller, input.message)?)
    });
    registry.query::<api::PreviewMessage>(preview);
    registry.command::<api::DeliverNow>(deliver_now);
    registry.command::<api::AnswerQuestion>(answer_question);
}

/// Runs the reactions first, so that the reply shows the final state of each delivery.
fn view_after_reactions(tx: &Tx, caller: &Caller, message: Message) -> Result<api::Message> {
    tx.run_reactions()?;
    message_views::message(tx, caller, message)
}

fn list(db: &Db, caller: &Caller, input: MessageFilter) -> Result<Page<api::Message>> {
    let conversation = resolve::conversation(db, caller, &input.conversation)?;
    let order = input.order.unwrap_or(Order::Asc);
    let page = PageRequest::new(input.limit, input.cursor)?;
    let messages = messages::list(db, conversation.id, input.after, order, &page)?;
    messages.into_page(|message| message_views::message(db, caller, message))
}

pub fn post(tx: &Tx, caller: &Caller, input: NewMessage) -> Result<api::Message> {
    let conversation = match input.conversation.strip_prefix('@') {
        Some(name) => handlers::open_dm(tx, caller, name)?,
        None => resolve::destination(tx, caller, &input.conversation)?,
    };
    let attachments = resolve::attachments(tx, caller, &input.attachments)?;
    let body = if attachments.is_empty() {
        validate::required_text("body", input.body)?
    } else {
        validate::text("body", input.body)?
    };
    if attachments.is_empty()
        && let Some(command) = slash_commands::parse(caller, &body)
    {
        let reply = slash_commands::run(tx, caller, &conversation, command, &body)?;
        return view_after_reactions(tx, caller, reply);
    }
    let mut prepared = posting::prepare(tx, &caller.actor, &conversation, body)?;
    prepared.parsed.attachments = attachments.iter().map(|file| file.id).collect();
    let message = posting::post_prepared(
        tx,
        &caller.actor,
        &conversation,
        MessageKind::Text,
        prepared,
    )?;
    view_after_reactions(tx, caller, message)
}

fn post_in_task(tx: &Tx, caller: &Caller, input: NewTaskMessage) -> Result<api::Message> {
    let conversation = resolve::task(tx, caller, &input.task)?
        .conversation
        .to_string();
    post(
        tx,
        caller,
        NewMessage {
            conversation,
            body: input.body,
            attachments: input.attachments,
        },
    )
}

fn preview(db: &Db, caller: &Caller, input: Draft) -> Result<WakePreview> {
    let conversation = resolve::conversation(db, caller, &input.conversation)?;
    if slash_commands::parse(caller, &input.body).is_some() {
        return Ok(WakePreview {
            wakes: Vec::new(),
            warnings: Vec::new(),
        });
    }
    let body = validate::text("body", input.body)?;
    let prepared = posting::prepare(db, &caller.actor, &conversation, body)?;
    let mut wakes = Vec::new();
    for (agent, effect) in prepared.audience {
        let waiting = match effect {
            WakeEffect::JoinsTurn => None,
            _ => admission::blocked_reason(db, caller.id(), &agent, None)?,
        };
        wakes.push(Wake {
            agent: agent.name,
            effect,
            waiting,
        });
    }
    Ok(WakePreview {
        wakes,
        warnings: prepared.parsed.warnings,
    })
}

fn deliver_now(tx: &Tx, caller: &Caller, input: EarlyDelivery) -> Result<api::Message> {
    let message = resolve::message(tx, caller, input.message)?;
    let only_agent = input
        .agent
        .map(|name| resolve::agent(tx, caller, &name))
        .transpose()?;
    let mut delivered = false;
    for pending in inputs::list_for_message(tx, message.id)? {
        if only_agent
            .as_ref()
            .is_some_and(|agent| agent.id != pending.agent)
        {
            continue;
        }
        let Some(run) = delivery::find_joinable_run(tx, caller.id(), &pending)? else {
            continue;
        };
        access::require_can_direct_if_agent(tx, &caller.actor, Some(pending.agent))?;
        // Earlier inputs of the conversation are delivered too, so that the order is kept.
        let mut batch = run_control::next_input_batch(tx, pending.agent, pending.conversation)?;
        batch.retain(|unsent| unsent.id <= pending.id);
        if batch.last().is_none_or(|last| last.id != pending.id) {
            return Err(Error::conflict(
                "Too many earlier messages of that conversation are queued. Deliver an earlier one first.",
            ));
        }
        run_control::deliver(tx, &run, &batch)?;
        delivered = true;
    }
    if !delivered {
        return Err(Error::conflict(
            "That message is not queued for an agent that is running a turn that it may join.",
        ));
    }
    view_after_reactions(tx, caller, message)
}

fn answer_question(tx: &Tx, caller: &Caller, input: Answer) -> Result<api::Message> {
    let question = match questions::find(tx, input.question)? {
        Some(question) if resolve::can_open(tx, caller, question.conversation)? => question,
        _ => return Err(resolve::not_found("question", &input.question.to_string())),
    };
    if question.state != QuestionState::Open {
        return Err(Error::conflict(format!(
            "That question is already {}.",
            question.state
        )));
    }
    let asker: Agent = tx.get(question.agent)?;
    access::require_can_direct(tx, &caller.actor, &asker)?;

    let conversation: Conversation = tx.get(question.conversation)?;
    let body = validate::required_text("answer", input.answer)?;
    if let Some(approval) = approvals::find_pending_for_question(tx, &question)? {
        let message = cli_questions::post_answer(tx, caller.initiator(), &approval, body)?;
        return view_after_reactions(tx, caller, message);
    }
    let mut prepared = posting::prepare(tx, &caller.actor, &conversation, body)?;
    // Another agent's question in the same conversation stays open.
    prepared
        .audience
        .retain(|(agent, _)| agent.id == asker.id || prepared.parsed.mentions.contains(&agent.id));
    let message = posting::post_prepared(
        tx,
        &caller.actor,
        &conversation,
        MessageKind::Text,
        prepared,
    )?;
    view_after_reactions(tx, caller, message)
}
