//! Updates the search index from the outbox. An event only says which record to index: the text comes
//! from the record's current state.

use belay_protocol::api::SearchHitKind;
use belay_protocol::events::Event;

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::events::StoredEvent;
use crate::db::search::{self, DocumentSubject};
use crate::db::{files, issues, tasks};
use crate::store::{Db, Tx};

pub fn index_event(tx: &Tx, event: &StoredEvent) -> Result<()> {
    let subject = |kind, id, conversation, project| DocumentSubject {
        org: event.org,
        kind,
        id,
        conversation,
        project,
    };
    match &event.data.0 {
        Event::TaskCreated { task: key } | Event::TaskUpdated { task: key } => {
            let Some(task) = tasks::by_key(tx, event.org, key)? else {
                return Ok(());
            };
            let subject = subject(
                SearchHitKind::Task,
                task.id.0,
                task.conversation,
                Some(task.project),
            );
            let title = format!("{key} {}", task.title);
            search::upsert(
                tx,
                &subject,
                &title,
                &[&task.description, &task.labels.0.join(" ")],
            )
        }
        Event::IssueCreated { issue: key } | Event::IssueUpdated { issue: key } => {
            let Some(issue) = issues::by_key(tx, event.org, key)? else {
                return Ok(());
            };
            let subject = subject(
                SearchHitKind::Issue,
                issue.id.0,
                issue.conversation,
                Some(issue.project),
            );
            let title = format!("{key} {}", issue.title);
            search::upsert(
                tx,
                &subject,
                &title,
                &[&issue.description, &issue.labels.0.join(" ")],
            )
        }
        Event::MessageAdded { message, .. } | Event::AttachmentRemoved { message, .. } => {
            let message: Message = tx.get(message)?;
            let project = tx.get::<Conversation>(message.conversation)?.project;
            let subject = subject(
                SearchHitKind::Message,
                message.id.0,
                message.conversation,
                project,
            );
            search::upsert(
                tx,
                &subject,
                "",
                &[&message.body, &attachment_names(tx, &message)?],
            )
        }
        _ => Ok(()),
    }
}

/// Returns the names of a message's attachments, separated by spaces.
pub fn attachment_names(db: &Db, message: &Message) -> Result<String> {
    let names: Vec<_> = files::list_for_message(db, message.id)?
        .into_iter()
        .map(|file| file.name)
        .collect();
    Ok(names.join(" "))
}
