//! What the task and issue handlers share: creating the thread, and resolving list filters.

use belay_protocol::api::{ConversationKind, Priority};
use belay_protocol::ids::{ConversationId, ProjectId};

use crate::Result;
use crate::db::conversations::{self, Conversation, readers};
use crate::db::reads::task_lists::CommonFilters;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Tx};

/// Creates the thread of a new task or issue, and makes the caller follow it.
pub fn create_thread(
    tx: &Tx,
    caller: &Caller,
    kind: ConversationKind,
    key: String,
    project: ProjectId,
) -> Result<ConversationId> {
    let thread = Conversation {
        project: Some(project),
        ..Conversation::new(caller.org(), kind, key, caller.id())
    };
    conversations::create(tx, caller.initiator(), &thread)?;
    readers::auto_follow(tx, &thread, caller.id())?;
    Ok(thread.id)
}

/// [`CommonFilters`] as a request gives them, with names in place of ids.
pub struct CommonFilterInput {
    pub project: Option<String>,
    pub creator: Option<String>,
    pub priority: Option<Priority>,
    pub label: Option<String>,
    pub following: Option<bool>,
}

impl CommonFilterInput {
    pub fn resolve(self, db: &Db, caller: &Caller) -> Result<CommonFilters> {
        let project = self
            .project
            .map(|name| resolve::project(db, caller, &name))
            .transpose()?;
        let creator = self
            .creator
            .map(|name| resolve::actor(db, caller, &name))
            .transpose()?;
        Ok(CommonFilters {
            project: project.map(|project| project.id),
            creator: creator.map(|creator| creator.id),
            priority: self.priority,
            label: self.label,
            following: self.following,
        })
    }
}
