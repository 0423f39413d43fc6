//! Lookups by an id that a client supplied, which may not exist or may belong to someone else.

use belay_protocol::ids::{ConversationId, FileId, MessageId, OrgId};

use super::visibility;
use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::files::File;
use crate::db::identity::actors::Actor;
use crate::store::Db;

pub fn find_conversation(db: &Db, org: OrgId, id: ConversationId) -> Result<Option<Conversation>> {
    db.find("WHERE id = ? AND org = ?", &[&id, &org])
}

/// Finds a message in any organization. The caller checks that its conversation is visible.
pub fn find_message(db: &Db, id: MessageId) -> Result<Option<Message>> {
    db.find("WHERE id = ?", &[&id])
}

/// Finds a file that is shared in a conversation that the viewer can see, or that the viewer
/// uploaded and has not shared yet. Such a file is as private as the run that uploaded it.
pub fn find_visible_file(db: &Db, viewer: &Actor, id: FileId) -> Result<Option<File>> {
    let clause = format!(
        "WHERE id = ?2 AND org = ?3 AND iif(expires_at IS NOT NULL,
         uploader = ?1 AND (uploaded_in IS NULL OR {}),
         EXISTS (SELECT 1 FROM conversation_files cf WHERE cf.file = files.id AND {}))",
        visibility::conversation_visible("files.uploaded_in"),
        visibility::conversation_visible("cf.conversation")
    );
    db.find(&clause, &[&viewer.id, &id, &viewer.org])
}
