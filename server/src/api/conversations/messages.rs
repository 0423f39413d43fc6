//! Reading and posting messages, answering questions, and delivering a queued message early.

use belay_protocol::api::{
    self, Answer, Draft, EarlyDelivery, MessageFilter, MessageKind, NewMessage, NewTaskMessage, Order, Page,
    QuestionState, Wake, WakeEffect, WakePreview,
};

use super::message_views::message as view;
use super::{handlers, slash_commands};
use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::conversations::questions::Question;
use crate::db::paging::{PageRequest, Sort};
use crate::db::runs::inputs;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::{delivery, posting};
use crate::services::{admission, resolve, run_control, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListMessages>(list);
    registry.command::<api::PostMessage>(post);
    registry.command::<api::PostTaskMessage>(post_in_task);
    registry.query::<api::GetMessage>(|db, caller, it| view(db, caller, resolve::message(db, caller, it.message)?));
    registry.query::<api::PreviewMessage>(preview);
    registry.command::<api::DeliverNow>(deliver_now);
    registry.command::<api::AnswerQuestion>(answer);
}

fn reply(tx: &Tx, caller: &Caller, message: Message) -> Result<api::Message> {
    tx.run_reactions()?;
    view(tx, caller, message)
}

fn list(db: &Db, caller: &Caller, input: MessageFilter) -> Result<Page<api::Message>> {
    let conversation = resolve::conversation(db, caller, &input.conversation)?;
    let filter = Filter::with_first(conversation.id).and("conversation = ?1").and_if("seq > ?v", input.after);
    let in_order = Sort::by("seq", input.order.unwrap_or(Order::Asc), |message: &Message| message.seq);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, in_order)?
        .into_page(|message| view(db, caller, message))
}

pub fn post(tx: &Tx, caller: &Caller, input: NewMessage) -> Result<api::Message> {
    let conversation = match input.conversation.strip_prefix('@') {
        Some(name) => handlers::open_dm(tx, caller, name)?,
        None => resolve::conversation(tx, caller, &input.conversation)?,
    };
    let attached = resolve::attachments(tx, caller, &input.attachments)?;
    let body =
        if attached.is_empty() { validate::filled("body", input.body) } else { validate::text("body", input.body) }?;
    if let Some(command) = slash_commands::parse(caller, &body).filter(|_| attached.is_empty()) {
        return reply(tx, caller, slash_commands::run(tx, caller, &conversation, command, body)?);
    }
    let (mut parsed, audience) = posting::read(tx, &caller.actor, &conversation, &body)?;
    parsed.attachments = attached.iter().map(|file| file.id).collect();
    reply(tx, caller, posting::post_to(tx, &caller.actor, &conversation, MessageKind::Text, body, (parsed, audience))?)
}

fn post_in_task(tx: &Tx, caller: &Caller, input: NewTaskMessage) -> Result<api::Message> {
    let conversation = resolve::task(tx, caller, &input.task)?.conversation.to_string();
    post(tx, caller, NewMessage { conversation, body: input.body, attachments: input.attachments })
}

fn preview(db: &Db, caller: &Caller, input: Draft) -> Result<WakePreview> {
    let conversation = resolve::conversation(db, caller, &input.conversation)?;
    if slash_commands::parse(caller, &input.body).is_some() {
        return Ok(WakePreview { wakes: Vec::new(), warnings: Vec::new() });
    }
    let (parsed, audience) = posting::read(db, &caller.actor, &conversation, &validate::text("body", input.body)?)?;
    let wake = |(agent, effect): (Agent, WakeEffect)| {
        let joins = effect == WakeEffect::JoinsTurn;
        let waiting = if joins { None } else { admission::closed(db, caller.id(), &agent, None)? };
        Ok(Wake { agent: agent.name, effect, waiting })
    };
    Ok(WakePreview { wakes: audience.into_iter().map(wake).collect::<Result<_>>()?, warnings: parsed.warnings })
}

fn deliver_now(tx: &Tx, caller: &Caller, input: EarlyDelivery) -> Result<api::Message> {
    let message = resolve::message(tx, caller, input.message)?;
    let only = input.agent.map(|name| resolve::agent(tx, caller, &name)).transpose()?.map(|agent| agent.id);
    let mut delivered = false;
    for owed in inputs::of_message(tx, message.id)?.iter().filter(|owed| only.is_none_or(|only| only == owed.agent)) {
        let Some(run) = delivery::turn_for(tx, owed)? else { continue };
        access::must_direct_if_agent(tx, &caller.actor, Some(owed.agent))?;
        // What was written before it goes along, so that the order holds.
        for earlier in inputs::unsent(tx, owed.agent, owed.conversation)?.iter().filter(|it| it.id <= owed.id) {
            run_control::deliver(tx, &run, earlier)?;
        }
        delivered = true;
    }
    if !delivered {
        return Err(Error::conflict("That message is not queued for an agent that is running a turn."));
    }
    reply(tx, caller, message)
}

fn answer(tx: &Tx, caller: &Caller, input: Answer) -> Result<api::Message> {
    let question = match tx.find::<Question>("WHERE id = ?", &[&input.question])? {
        Some(question) if resolve::can_open(tx, caller, question.conversation)? => question,
        _ => return Err(resolve::missing("question", &input.question.to_string())),
    };
    if question.state != QuestionState::Open {
        return Err(Error::conflict(format!("That question is already {}.", question.state)));
    }
    let agent: Agent = tx.get(question.agent)?;
    access::must_direct(tx, &caller.actor, &agent)?;

    let conversation: Conversation = tx.get(question.conversation)?;
    let body = validate::filled("answer", input.answer)?;
    let (parsed, mut audience) = posting::read(tx, &caller.actor, &conversation, &body)?;
    // Another agent's question in the same place stays open.
    audience.retain(|(woken, _)| woken.id == agent.id || parsed.mentions.contains(&woken.id));
    let message = posting::post_to(tx, &caller.actor, &conversation, MessageKind::Text, body, (parsed, audience))?;
    reply(tx, caller, message)
}
