//! Keeps work from waiting on an inbox item that nobody can see. An item is only as visible as its
//! conversation.

use belay_protocol::api::{ActorStatus, ConversationKind};
use belay_protocol::ids::{ActorId, ConversationId, TaskId};

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::{Conversation, members};
use crate::db::identity::actors::Actor;
use crate::db::reads::visibility;
use crate::store::Db;

/// The conversation for an item about work that holds up its agent's whole queue. It is `None` for
/// a conversation that the agent's owner cannot see, because only the owner can move the agent.
pub fn for_held_up_agent(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
    task: Option<TaskId>,
) -> Result<Option<ConversationId>> {
    let owner = db.get::<Agent>(agent)?.owner;
    let is_shown = task.is_some() || visibility::can_see_conversation(db, owner, conversation)?;
    Ok(is_shown.then_some(conversation))
}

/// Whether no person can see a conversation any more.
pub fn is_deserted(db: &Db, id: ConversationId) -> Result<bool> {
    let conversation: Conversation = db.get(id)?;
    if !conversation.private || conversation.project.is_some() {
        return Ok(false);
    }
    let mut has_only_agents = true;
    for member in members::list(db, id)? {
        let member: Actor = db.get(member)?;
        if !member.is_agent() && member.status == ActorStatus::Active {
            return Ok(false);
        }
        has_only_agents &= member.is_agent();
    }
    // The owners of two agents see the direct messages between them.
    Ok(!(has_only_agents && conversation.kind == ConversationKind::Dm))
}
