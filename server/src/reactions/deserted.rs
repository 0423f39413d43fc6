//! Reactions to a conversation that its last person has left. Nobody could answer a question there.

use belay_protocol::ids::{ActorId, ConversationId};

use crate::Result;
use crate::db::inbox;
use crate::db::reads::member_resources;
use crate::db::runs::work_items;
use crate::domain_events::Initiator;
use crate::services::{inbox_audience, run_control};
use crate::store::Tx;

/// Cancels the work in a deserted conversation. A wake budget that began there may hold tasks
/// elsewhere, so its inbox item goes to everyone.
pub fn release_conversation(
    tx: &Tx,
    initiator: Initiator,
    conversation: ConversationId,
) -> Result<()> {
    if !inbox_audience::is_deserted(tx, conversation)? {
        return Ok(());
    }
    for item in work_items::list_unfinished_in_conversation(tx, conversation)? {
        run_control::abandon(tx, initiator, &item)?;
    }
    inbox::detach_wake_budgets(tx, conversation)
}

pub fn release_direct_messages(tx: &Tx, initiator: Initiator, person: ActorId) -> Result<()> {
    for conversation in member_resources::list_direct_conversations(tx, person)? {
        release_conversation(tx, initiator, conversation.id)?;
    }
    Ok(())
}
