//! Feeds the search index from the outbox. It indexes what is true now, whatever the event said.

use belay_protocol::api::HitKind;
use belay_protocol::events::Event;

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::events::Stored;
use crate::db::search::{self, Subject};
use crate::db::{files, issues, tasks};
use crate::store::{Db, Tx};

pub fn index(tx: &Tx, event: &Stored) -> Result<()> {
    let subject = |kind, id, conversation, project| Subject { org: event.org, kind, id, conversation, project };
    match &event.data.0 {
        Event::TaskCreated { task } | Event::TaskUpdated { task } => {
            let Some(it) = tasks::by_key(tx, event.org, task)? else { return Ok(()) };
            let texts = [&*it.description, &it.labels.0.join(" ")];
            search::put(
                tx,
                &subject(HitKind::Task, it.id.0, it.conversation, Some(it.project)),
                &format!("{task} {}", it.title),
                &texts,
            )
        }
        Event::IssueCreated { issue } | Event::IssueUpdated { issue } => {
            let Some(it) = issues::by_key(tx, event.org, issue)? else { return Ok(()) };
            let texts = [&*it.description, &it.labels.0.join(" ")];
            let title = format!("{issue} {}", it.title);
            search::put(tx, &subject(HitKind::Issue, it.id.0, it.conversation, Some(it.project)), &title, &texts)
        }
        Event::MessageAdded { message, .. } | Event::AttachmentRemoved { message, .. } => {
            let it: Message = tx.get(message)?;
            let project = tx.get::<Conversation>(it.conversation)?.project;
            search::put(
                tx,
                &subject(HitKind::Message, it.id.0, it.conversation, project),
                "",
                &[&it.body, &file_names(tx, &it)?],
            )
        }
        _ => Ok(()),
    }
}

pub fn file_names(db: &Db, message: &Message) -> Result<String> {
    Ok(files::of_message(db, message.id)?.into_iter().map(|file| file.name).collect::<Vec<_>>().join(" "))
}
