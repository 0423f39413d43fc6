//! What a conversation is about, what it is called, and the folder in which its work is done.

use belay_protocol::api::ConversationKind;
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::conversations::{Conversation, members};
use crate::db::identity::actors;
use crate::db::tasks::{self, Task};
use crate::db::{issues, projects};
use crate::store::Db;

pub fn task_of(db: &Db, conversation: &Conversation) -> Result<Option<Task>> {
    match conversation.kind {
        ConversationKind::Task => tasks::by_key(db, conversation.org, &conversation.name),
        _ => Ok(None),
    }
}

/// What `viewer` calls a conversation, and what it is about.
pub fn title(db: &Db, conversation: &Conversation, viewer: ActorId) -> Result<(String, String)> {
    let (org, name) = (conversation.org, conversation.name.clone());
    let topic = match conversation.kind {
        ConversationKind::Channel => Some(conversation.topic.clone()),
        ConversationKind::Task => tasks::by_key(db, org, &name)?.map(|task| task.title),
        ConversationKind::Issue => issues::by_key(db, org, &name)?.map(|issue| issue.title),
        ConversationKind::Reflection => {
            let agent = actors::name(db, conversation.creator)?;
            let project = conversation.project.map(|project| projects::name(db, project)).transpose()?;
            let topic = format!("{agent} reflects on its work in {}", project.unwrap_or_default());
            return Ok(("reflection".to_owned(), topic));
        }
        ConversationKind::Dm => {
            let other = members::of(db, conversation.id)?.into_iter().find(|member| *member != viewer);
            return Ok((actors::name(db, other.unwrap_or(viewer))?, String::new()));
        }
    };
    Ok((name, topic.unwrap_or_default()))
}

/// The key is for people. The id keeps it apart from a task with the same key on a restored server.
pub fn task_folder(task: &Task) -> String {
    format!("{}-{}", task.key(), short(task.id.0))
}

/// Where an agent talks. The assignee talks about its task in the task's own folder, where its session is.
pub fn talk_folder(db: &Db, agent: ActorId, place: &Conversation) -> Result<String> {
    Ok(match task_of(db, place)? {
        Some(task) if task.assignee == Some(agent) => task_folder(&task),
        _ => format!("talk-{}-{}", short(place.id.0), short(agent.0)),
    })
}

/// The random end of an id.
fn short(id: uuid::Uuid) -> String {
    hex::encode(&id.as_bytes()[10..])
}
