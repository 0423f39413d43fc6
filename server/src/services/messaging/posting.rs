//! Posting a message: its text is parsed once, here, and then it wakes whom it should.

use belay_protocol::api::{ActorStatus, ConversationKind, MessageKind, QuestionState, Reference, ReferenceKind};
use belay_protocol::ids::QuestionId;

use super::delivery::{self, Audience};
use crate::Result;
use crate::db::conversations::mentions::{self, Found};
use crate::db::conversations::messages::{self, Message, Parsed};
use crate::db::conversations::questions::{self, Question};
use crate::db::conversations::{self, Conversation};
use crate::db::files;
use crate::db::identity::actors::{self, Actor};
use crate::db::reads::visibility;
use crate::db::runs::{self, Run};
use crate::domain_events::Initiator;
use crate::services::resolve;
use crate::store::{Db, Json, Tx};

/// Posts in the name of `author`. A person's message answers the open questions of the agents that it wakes.
pub fn post(tx: &Tx, author: &Actor, conversation: &Conversation, kind: MessageKind, body: String) -> Result<Message> {
    let (parsed, audience) = read(tx, author, conversation, &body)?;
    post_to(tx, author, conversation, kind, body, (parsed, audience))
}

/// As [`post`], for a caller who has adjusted what [`read`] found.
pub fn post_to(
    tx: &Tx,
    author: &Actor,
    conversation: &Conversation,
    kind: MessageKind,
    body: String,
    (parsed, audience): (Parsed, Audience),
) -> Result<Message> {
    {
        let attachments = parsed.attachments.clone();
        let message = messages::append(tx, Initiator::Actor(author.id), conversation.id, kind, body, parsed)?;
        files::attach(tx, Initiator::Actor(author.id), &attachments, conversation.id, message.id)?;
        if let Some(run) = runs::live_of(tx, author.id)?.filter(|run| run.conversation == conversation.id) {
            runs::set_posted(tx, run.id, true)?;
        }
        for question in questions::open_in(tx, conversation.id)? {
            if !author.is_agent() && audience.iter().any(|(agent, _)| agent.id == question.agent) {
                questions::close(tx, Initiator::Actor(author.id), &question, Some(message.id))?;
            }
        }
        delivery::wake(tx, Initiator::Actor(author.id), author, conversation, &message, &audience)?;
        Ok(message)
    }
}

/// Makes a message a question that the run's item waits on.
pub fn open_question(tx: &Tx, initiator: Initiator, run: &Run, message: &Message, choices: Vec<String>) -> Result<()> {
    let question = Question {
        id: QuestionId::random(),
        org: run.org,
        conversation: run.conversation,
        message: message.id,
        agent: run.agent,
        item: run.item,
        state: QuestionState::Open,
        choices: Json(choices),
        answer: None,
    };
    questions::ask(tx, initiator, &question)
}

/// What a text names, and whom it would wake.
pub fn read(db: &Db, author: &Actor, conversation: &Conversation, body: &str) -> Result<(Parsed, Audience)> {
    let mut parsed = Parsed::default();
    for found in mentions::scan(body) {
        match found {
            Found::Mention(names) => mention(db, author, conversation, &names, &mut parsed)?,
            Found::Channel(names) => {
                parsed.references.extend(reference(db, author, ConversationKind::Channel, &names)?);
            }
            Found::Key(key) => {
                let kind = if key.starts_with('T') { ConversationKind::Task } else { ConversationKind::Issue };
                parsed.references.extend(reference(db, author, kind, &[key])?);
            }
        }
    }
    let audience = delivery::audience(db, author, conversation, &mut parsed)?;
    Ok((parsed, audience))
}

fn mention(db: &Db, author: &Actor, conversation: &Conversation, names: &[&str], parsed: &mut Parsed) -> Result<()> {
    for name in names {
        let Some(actor) = actors::by_name(db, author.org, name)? else { continue };
        match unreachable(db, &actor, conversation)? {
            Some(why) => parsed.warnings.push(why),
            None if parsed.mentions.contains(&actor.id) => {}
            None => parsed.mentions.push(actor.id),
        }
        return Ok(());
    }
    // A name with a dot is more likely the rest of an address whose first part is not in ASCII.
    let name = names.iter().find(|name| name.is_ascii()).unwrap_or(&names[0]);
    if !name.contains('.') {
        let nearest = resolve::nearest_names(db, author.org, name)?;
        parsed.warnings.push(format!("Nobody here is named @{name}, so nobody was told.{nearest}"));
    }
    Ok(())
}

fn unreachable(db: &Db, actor: &Actor, conversation: &Conversation) -> Result<Option<String>> {
    let name = &actor.name;
    Ok(if actor.status != ActorStatus::Active {
        Some(format!("{name} is {}, and was not told.", actor.status))
    } else if !visibility::can_see_conversation(db, actor.id, conversation.id)? {
        Some(format!("{name} cannot see this conversation, and was not told."))
    } else {
        None
    })
}

fn reference(db: &Db, author: &Actor, kind: ConversationKind, names: &[&str]) -> Result<Option<Reference>> {
    for name in names {
        if let Some(target) = conversations::by_name(db, author.org, kind, name)?
            && visibility::can_see_conversation(db, author.id, target.id)?
        {
            let kind = match kind {
                ConversationKind::Task => ReferenceKind::Task,
                ConversationKind::Issue => ReferenceKind::Issue,
                ConversationKind::Channel | ConversationKind::Dm | ConversationKind::Reflection => {
                    ReferenceKind::Channel
                }
            };
            return Ok(Some(Reference { kind, name: target.name }));
        }
    }
    Ok(None)
}
