//! A conversation's task, display name and topic.

use belay_protocol::api::ConversationKind;
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::db::conversations::{Conversation, members};
use crate::db::identity::actors;
use crate::db::tasks::{self, Task};
use crate::db::{issues, projects};
use crate::store::Db;

/// The task whose thread this conversation is, if any.
///
/// A task's thread is named with the task's key, such as `T12`, and this looks the task up by that
/// key. `tasks.conversation` has no index, so a lookup by that column would scan the table.
pub fn find_task(db: &Db, conversation: &Conversation) -> Result<Option<Task>> {
    match conversation.kind {
        ConversationKind::Task => tasks::by_key(db, conversation.org, &conversation.name),
        _ => Ok(None),
    }
}

/// The name and the topic that `viewer` sees for a conversation.
pub fn title(db: &Db, conversation: &Conversation, viewer: ActorId) -> Result<(String, String)> {
    let name = conversation.name.clone();
    Ok(match conversation.kind {
        ConversationKind::Channel => (name, conversation.topic.clone()),
        ConversationKind::Task => {
            let task = find_task(db, conversation)?;
            (name, task.map(|task| task.title).unwrap_or_default())
        }
        ConversationKind::Issue => {
            let issue = issues::by_key(db, conversation.org, &name)?;
            (name, issue.map(|issue| issue.title).unwrap_or_default())
        }
        ConversationKind::Reflection => {
            let agent = actors::name(db, conversation.creator)?;
            let project = conversation
                .project
                .map(|project| projects::name(db, project))
                .transpose()?;
            let topic = format!(
                "{agent} reflects on its work in {}",
                project.unwrap_or_default()
            );
            ("reflection".to_owned(), topic)
        }
        ConversationKind::Dm => {
            let other = members::list(db, conversation.id)?
                .into_iter()
                .find(|member| *member != viewer);
            (actors::name(db, other.unwrap_or(viewer))?, String::new())
        }
    })
}
