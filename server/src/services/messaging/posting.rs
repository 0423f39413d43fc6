//! Posts a message: parses its body once, stores it, and wakes the agents that it addresses.

use belay_protocol::api::{
    ActorStatus, ApprovalState, ConversationKind, MessageKind, QuestionState, Reference,
    ReferenceKind,
};
use belay_protocol::ids::{ActorId, QuestionId};

use super::delivery::{self, Audience};
use crate::Result;
use crate::db::approvals;
use crate::db::conversations::mentions::{self, Token};
use crate::db::conversations::messages::{self, Message, ParsedBody};
use crate::db::conversations::questions::{self, Question};
use crate::db::conversations::{self, Conversation};
use crate::db::files;
use crate::db::identity::actors::{self, Actor};
use crate::db::reads::visibility;
use crate::db::runs::{self, Run};
use crate::domain_events::Initiator;
use crate::services::resolve;
use crate::store::{Db, Json, Tx};

/// A message that has been parsed, but not yet posted.
pub struct PreparedMessage {
    body: String,
    pub parsed: ParsedBody,
    pub audience: Audience,
}

/// Posts a message as `author`. A person's message answers the open questions of the agents that it
/// wakes.
pub fn post(
    tx: &Tx,
    author: &Actor,
    conversation: &Conversation,
    kind: MessageKind,
    body: String,
) -> Result<Message> {
    let prepared = prepare(tx, author, conversation, body)?;
    post_prepared(tx, author, conversation, kind, prepared)
}

/// Like [`post`], for a caller that has adjusted the result of [`prepare`].
pub fn post_prepared(
    tx: &Tx,
    author: &Actor,
    conversation: &Conversation,
    kind: MessageKind,
    prepared: PreparedMessage,
) -> Result<Message> {
    let PreparedMessage {
        body,
        parsed,
        mut audience,
    } = prepared;
    let initiator = Initiator::Actor(author.id);
    let attachments = parsed.attachments.clone();
    let message = messages::append(tx, initiator, conversation.id, kind, body, parsed)?;
    files::attach(tx, initiator, &attachments, conversation.id, message.id)?;

    if let Some(run) = runs::find_live_for_agent(tx, author.id)?
        && run.conversation == conversation.id
    {
        runs::set_posted(tx, run.id, true)?;
    }
    if !author.is_agent() {
        let answered_clis = answer_requests(tx, initiator, &message, &audience)?;
        // A CLI gets only the text as its answer.
        if attachments.is_empty() {
            audience.retain(|(agent, _)| !answered_clis.contains(&agent.id));
        }
    }
    delivery::wake(tx, initiator, author, conversation, &message, &audience)?;
    Ok(message)
}

/// Makes a person's message the answer to the audience's open questions, or else a comment on a
/// pending plan. Returns the agents whose CLI gets the message as an answer.
fn answer_requests(
    tx: &Tx,
    initiator: Initiator,
    message: &Message,
    audience: &Audience,
) -> Result<Vec<ActorId>> {
    let open = questions::list_open_in_conversation(tx, message.conversation)?;
    let mut answered_clis = Vec::new();
    for (agent, _) in audience {
        if !open.iter().any(|question| question.agent == agent.id) {
            send_plan_back(tx, initiator, message, agent.id)?;
        }
        for question in open.iter().filter(|question| question.agent == agent.id) {
            if approvals::find_pending_for_question(tx, question)?.is_some() {
                // A CLI's questions are answered one at a time.
                if answered_clis.contains(&agent.id) {
                    continue;
                }
                answered_clis.push(agent.id);
            }
            questions::close(tx, initiator, question, Some(message.id))?;
        }
    }
    Ok(answered_clis)
}

fn send_plan_back(tx: &Tx, initiator: Initiator, message: &Message, agent: ActorId) -> Result<()> {
    let pending = approvals::find_pending_plan(tx, message.conversation)?;
    let Some(plan) = pending.filter(|plan| plan.agent == agent) else {
        return Ok(());
    };
    let comments = Some(message.body.as_str());
    approvals::close(tx, initiator, &plan, ApprovalState::Denied, comments)?;
    let text = "A person has commented on your implementation plan, so it is not approved.";
    delivery::wake_with_text(tx, initiator, &tx.get(plan.item)?, text.to_owned())
}

/// Turns a message into a question that the run's work item waits for.
pub fn open_question(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    message: &Message,
    choices: Vec<String>,
) -> Result<()> {
    let question = Question {
        id: QuestionId::new(),
        org: run.org,
        conversation: run.conversation,
        message: message.id,
        agent: run.agent,
        item: run.item,
        state: QuestionState::Open,
        choices: Json(choices),
        answer: None,
    };
    questions::create(tx, initiator, &question)
}

/// Resolves the mentions and references in a body, and works out which agents it would wake.
pub fn prepare(
    db: &Db,
    author: &Actor,
    conversation: &Conversation,
    body: String,
) -> Result<PreparedMessage> {
    let mut parsed = ParsedBody::default();
    for token in mentions::scan(&body) {
        match token {
            Token::Mention(names) => add_mention(db, author, conversation, &names, &mut parsed)?,
            Token::Channel(names) => {
                parsed.references.extend(find_reference(
                    db,
                    author,
                    ReferenceKind::Channel,
                    &names,
                )?);
            }
            Token::Key(key) => {
                let key: String = key.chars().map(mentions::narrow).collect();
                let kind = if key.starts_with('T') {
                    ReferenceKind::Task
                } else {
                    ReferenceKind::Issue
                };
                parsed
                    .references
                    .extend(find_reference(db, author, kind, &[&key])?);
            }
        }
    }
    let audience = delivery::find_audience(db, author, conversation, &mut parsed)?;
    Ok(PreparedMessage {
        body,
        parsed,
        audience,
    })
}

/// Each candidate as it was typed, and then with its full-width letters and digits in ASCII.
fn spellings(candidates: &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    for &name in candidates {
        names.push(name.to_owned());
        names.push(name.chars().map(mentions::narrow).collect());
    }
    names.dedup();
    names
}

/// Adds the first candidate that names an actor to the mentions, or else adds a warning.
fn add_mention(
    db: &Db,
    author: &Actor,
    conversation: &Conversation,
    candidates: &[&str],
    parsed: &mut ParsedBody,
) -> Result<()> {
    for name in spellings(candidates) {
        let Some(actor) = actors::by_name(db, author.org, &name)? else {
            continue;
        };
        if let Some(warning) = unreachable_warning(db, &actor, conversation)? {
            parsed.warnings.push(warning);
        } else if !parsed.mentions.contains(&actor.id) {
            parsed.mentions.push(actor.id);
        }
        return Ok(());
    }
    // A name with a dot is probably the domain of an e-mail address whose local part is not ASCII.
    let name = candidates
        .iter()
        .find(|name| name.is_ascii())
        .unwrap_or(&candidates[0]);
    if !name.contains('.') {
        let suggestion = resolve::nearest_names(db, author.org, name)?;
        parsed.warnings.push(format!(
            "Nobody here is named @{name}, so nobody was notified.{suggestion}"
        ));
    }
    Ok(())
}

fn unreachable_warning(
    db: &Db,
    actor: &Actor,
    conversation: &Conversation,
) -> Result<Option<String>> {
    let name = &actor.name;
    if actor.status != ActorStatus::Active {
        return Ok(Some(format!(
            "{name} is {}, and was not notified.",
            actor.status
        )));
    }
    if !visibility::has_conversation_access(db, actor.id, conversation.id)? {
        return Ok(Some(format!(
            "{name} cannot see this conversation, and was not notified."
        )));
    }
    Ok(None)
}

/// The first candidate that names a channel, task or issue that the author can see.
fn find_reference(
    db: &Db,
    author: &Actor,
    kind: ReferenceKind,
    candidates: &[&str],
) -> Result<Option<Reference>> {
    let conversation_kind = match kind {
        ReferenceKind::Task => ConversationKind::Task,
        ReferenceKind::Issue => ConversationKind::Issue,
        ReferenceKind::Channel => ConversationKind::Channel,
    };
    for name in spellings(candidates) {
        if let Some(target) = conversations::by_name(db, author.org, conversation_kind, &name)?
            && visibility::can_see_conversation(db, author.id, target.id)?
        {
            return Ok(Some(Reference {
                kind,
                name: target.name,
            }));
        }
    }
    Ok(None)
}
