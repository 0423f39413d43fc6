//! What the handlers of tasks and issues share: each has a project, a thread, a creator, a priority and labels.

use belay_protocol::api::{ConversationKind, Priority};
use belay_protocol::ids::{ConversationId, ProjectId};

use crate::Result;
use crate::db::conversations::{self, Conversation, readers};
use crate::db::reads::visibility;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Filter, Tx};

/// Opens the thread of a new task or issue, which its creator follows.
pub fn open(
    tx: &Tx,
    caller: &Caller,
    kind: ConversationKind,
    key: String,
    project: ProjectId,
) -> Result<ConversationId> {
    let thread = Conversation { project: Some(project), ..Conversation::new(caller.org(), kind, key, caller.id()) };
    conversations::create(tx, caller.initiator(), &thread)?;
    readers::involve(tx, &thread, caller.id())?;
    Ok(thread.id)
}

pub struct ThreadFilter {
    pub project: Option<String>,
    pub creator: Option<String>,
    pub priority: Option<Priority>,
    pub label: Option<String>,
    pub following: Option<bool>,
}

/// The rows of `table` that the caller can see and has asked for.
pub fn filter(db: &Db, caller: &Caller, table: &str, wanted: ThreadFilter) -> Result<Filter> {
    let project = wanted.project.map(|name| resolve::project(db, caller, &name)).transpose()?;
    let creator = wanted.creator.map(|name| resolve::actor(db, caller, &name)).transpose()?;
    let followed = format!(
        "EXISTS (SELECT 1 FROM readers r WHERE r.actor = ?1 AND r.conversation = {table}.conversation AND r.following) = ?v"
    );
    // Only the unusual priorities have an index, which SQLite uses if it is told so in the same words.
    let of_priority = match wanted.priority {
        Some(Priority::Normal) => "priority = ?v",
        _ => "priority = ?v AND priority != 'normal'",
    };
    Ok(Filter::with_first(caller.id())
        .and_with("org = ?v", caller.org())
        .and(&visibility::project_visible(&format!("{table}.project")))
        .and_if("project = ?v", project.map(|project| project.id))
        .and_if("creator = ?v", creator.map(|creator| creator.id))
        .and_if(of_priority, wanted.priority)
        .and_if("labels != '[]' AND EXISTS (SELECT 1 FROM json_each(labels) WHERE value = ?v)", wanted.label)
        .and_if(&followed, wanted.following))
}
