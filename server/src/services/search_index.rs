//! Updates the search index from the outbox. An event only says which record to index: the text comes
//! from the record's current state.

use belay_protocol::api::SearchHitKind;
use belay_protocol::events::Event;

use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::events::StoredEvent;
use crate::db::search::{self, DocumentSubject};
use crate::db::tasks::{self, Task, history};
use crate::db::timers::{self, Timer};
use crate::db::{files, issues};
use crate::store::{Db, Tx};

/// A task with the longest history takes a few milliseconds to index.
const HISTORY_BATCH_TASKS: usize = 4;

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
            match tasks::by_key(tx, event.org, key)? {
                Some(task) => index_task(tx, &task),
                None => Ok(()),
            }
        }
        // Whoever learns of one of these can find the task by its history at once.
        Event::TaskStateChanged { task: key, .. }
        | Event::RunEnded {
            task: Some(key), ..
        } => match tasks::by_key(tx, event.org, key)? {
            Some(task) if history::is_unindexed(tx, task.id)? => index_task(tx, &task),
            _ => Ok(()),
        },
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

fn index_task(tx: &Tx, task: &Task) -> Result<()> {
    let subject = DocumentSubject {
        org: task.org,
        kind: SearchHitKind::Task,
        id: task.id.0,
        conversation: task.conversation,
        project: Some(task.project),
    };
    let title = format!("{} {}", task.key(), task.title);
    let labels = task.labels.0.join(" ");
    let history = history::list(tx, task.id)?.join("\n");
    search::upsert(
        tx,
        &subject,
        &title,
        &[&task.description, &labels, &history],
    )?;
    history::mark_indexed(tx, task.id)
}

/// Indexes the new files and commands of tasks that are still running, or that an earlier release
/// stored.
pub fn index_history(tx: &Tx) -> Result<()> {
    for _ in 0..HISTORY_BATCH_TASKS {
        let Some(task) = history::next_unindexed(tx)? else {
            return Ok(());
        };
        index_task(tx, &tx.get(task)?)?;
    }
    timers::set(tx, Timer::IndexHistory, tx.now)
}

/// Returns the names of a message's attachments, separated by spaces.
pub fn attachment_names(db: &Db, message: &Message) -> Result<String> {
    let names: Vec<_> = files::list_for_message(db, message.id)?
        .into_iter()
        .map(|file| file.name)
        .collect();
    Ok(names.join(" "))
}
