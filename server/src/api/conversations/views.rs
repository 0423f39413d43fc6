//! Builds the API view of a conversation for one viewer.

use belay_protocol::api;
use belay_protocol::ids::ActorId;

use crate::Result;
use crate::api::runs::views as run_views;
use crate::db::conversations::{Conversation, checkouts, members, readers};
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::{projects, runs};
use crate::services::conversation_info;
use crate::store::Db;

pub fn conversation_view(
    db: &Db,
    viewer: ActorId,
    conversation: Conversation,
) -> Result<api::Conversation> {
    let (name, topic) = conversation_info::title(db, &conversation, viewer)?;
    let reader = readers::get_or_default(db, conversation.id, viewer)?;
    let following = reader.following == Some(true);
    let unread = if following {
        conversation.last_seq - reader.read_seq
    } else {
        0
    };
    // A run can open a direct conversation that it may not read.
    let live_runs = if visibility::can_see_conversation(db, viewer, conversation.id)? {
        runs::list_live_in_conversation(db, conversation.id)?
    } else {
        Vec::new()
    };
    let project = match checkouts::find_project(db, &conversation)? {
        Some(project) if visibility::can_see_project(db, viewer, project)? => {
            Some(projects::name(db, project)?)
        }
        _ => None,
    };
    Ok(api::Conversation {
        project,
        id: conversation.id,
        kind: conversation.kind,
        name,
        topic,
        private: conversation.private,
        members: actors::names(db, &members::list(db, conversation.id)?)?,
        following,
        last_seq: conversation.last_seq,
        last_message_at: conversation.last_message_at,
        read_seq: reader.read_seq,
        unread: unread.try_into().unwrap_or(u32::MAX),
        mentions: readers::count_unread_mentions(db, &reader)?,
        working: live_runs
            .iter()
            .map(|run| run_views::step(db, run))
            .collect::<Result<_>>()?,
    })
}
