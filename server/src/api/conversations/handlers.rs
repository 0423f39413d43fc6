//! Handlers for channels and direct conversations, and for each reader's state in a conversation.

use belay_protocol::api::{
    self, ChannelFilter, ChannelMember, ConversationKind, ConversationProject, Done, Following,
    NewChannel, Page, Paging, ReadCursor,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::MAX_TITLE_CHARS;

use super::views::conversation_view;
use crate::api::core::registry::Registry;
use crate::db::conversations::mentions::{self, Token};
use crate::db::conversations::{self, Conversation, checkouts, members, messages, readers};
use crate::db::paging::PageRequest;
use crate::db::reads;
use crate::db::repositories::settings;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateChannel>(create_channel);
    registry.query::<api::ListChannels>(list_channels);
    registry.command::<api::OpenDm>(|tx, caller, input| {
        conversation_view(tx, caller.id(), open_dm(tx, caller, &input.with)?)
    });
    registry.query::<api::ListConversations>(list_conversations);
    registry.query::<api::GetConversation>(|db, caller, input| {
        conversation_view(
            db,
            caller.id(),
            resolve::conversation(db, caller, &input.conversation)?,
        )
    });
    registry.command::<api::AddChannelMember>(add_member);
    registry.command::<api::RemoveChannelMember>(remove_member);
    registry.command::<api::MarkRead>(mark_read);
    registry.command::<api::Follow>(set_following);
    registry.command::<api::SetConversationProject>(set_project);
}

fn create_channel(tx: &Tx, caller: &Caller, input: NewChannel) -> Result<api::Conversation> {
    let name = validate::name("channel", input.name.trim().trim_start_matches('#'))?;
    if is_reserved_name(&name) {
        let message = format!("`#{name}` is reserved. Choose another name.");
        return Err(Error::new(Code::NameTaken, message));
    }
    let channel = Conversation {
        topic: validate::line("topic", &input.topic.unwrap_or_default(), MAX_TITLE_CHARS)?,
        private: input.private.unwrap_or(false),
        ..Conversation::new(caller.org(), ConversationKind::Channel, name, caller.id())
    };
    conversations::create(tx, caller.initiator(), &channel)?;
    members::add(
        tx,
        caller.initiator(),
        &channel,
        caller.id(),
        &caller.actor.name,
    )?;
    for name in &input.members {
        let member = resolve::active_actor(tx, caller, name)?;
        members::add(tx, caller.initiator(), &channel, member.id, &member.name)?;
    }
    if let Some(project) = &input.project {
        set_checkout_project(tx, caller, &channel, project)?;
    }
    conversation_view(tx, caller.id(), channel)
}

/// Whether a channel name would be read as the current conversation, or as a task or issue key.
fn is_reserved_name(name: &str) -> bool {
    let uppercase = name.to_uppercase();
    name == api::CURRENT || mentions::scan(&uppercase) == [Token::Key(&uppercase)]
}

fn list_channels(
    db: &Db,
    caller: &Caller,
    input: ChannelFilter,
) -> Result<Page<api::Conversation>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    let channels = reads::conversations::list_channels(db, &caller.actor, input.q, &page)?;
    channels.into_page(|channel| conversation_view(db, caller.id(), channel))
}

fn list_conversations(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Conversation>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    let conversations = reads::conversations::list_for_sidebar(db, caller.id(), &page)?;
    conversations.into_page(|conversation| conversation_view(db, caller.id(), conversation))
}

/// Returns the caller's direct conversation with the named actor, and creates it if needed.
pub fn open_dm(tx: &Tx, caller: &Caller, other_name: &str) -> Result<Conversation> {
    let other = resolve::actor(tx, caller, other_name)?;
    let name = conversations::dm_name(caller.id(), other.id);
    if let Some(dm) = conversations::by_name(tx, caller.org(), ConversationKind::Dm, &name)? {
        return Ok(dm);
    }
    access::require_can_direct_if_agent(tx, &caller.actor, Some(other.id))?;
    let dm = Conversation {
        private: true,
        ..Conversation::new(caller.org(), ConversationKind::Dm, name, caller.id())
    };
    conversations::create(tx, caller.initiator(), &dm)?;
    for member in [&caller.actor, &other] {
        members::add(tx, caller.initiator(), &dm, member.id, &member.name)?;
    }
    Ok(dm)
}

fn resolve_channel(db: &Db, caller: &Caller, name: &str) -> Result<Conversation> {
    let conversation = resolve::conversation(db, caller, name)?;
    if conversation.kind != ConversationKind::Channel {
        return Err(Error::invalid_input(
            "Members can be added or removed only in a channel.",
        ));
    }
    Ok(conversation)
}

fn add_member(tx: &Tx, caller: &Caller, input: ChannelMember) -> Result<api::Conversation> {
    let channel = resolve_channel(tx, caller, &input.conversation)?;
    let member = resolve::active_actor(tx, caller, &input.member)?;
    members::add(tx, caller.initiator(), &channel, member.id, &member.name)?;
    conversation_view(tx, caller.id(), channel)
}

fn remove_member(tx: &Tx, caller: &Caller, input: ChannelMember) -> Result<Done> {
    let channel = resolve_channel(tx, caller, &input.conversation)?;
    let member = resolve::actor(tx, caller, &input.member)?;
    let is_another_person = member.id != caller.id() && !member.is_agent();
    let manages_channel = channel.creator == caller.id() || caller.actor.is_admin();
    if is_another_person && !manages_channel {
        return Err(Error::forbidden(
            "Only the channel's creator or an admin may remove another person from it.",
        ));
    }
    members::remove(tx, caller.initiator(), &channel, member.id, &member.name)?;
    Ok(Done {})
}

fn mark_read(tx: &Tx, caller: &Caller, input: ReadCursor) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    let through = input.through.unwrap_or(conversation.last_seq);
    readers::mark_read(tx, caller.initiator(), &conversation, caller.id(), through)?;
    conversation_view(tx, caller.id(), conversation)
}

fn set_following(tx: &Tx, caller: &Caller, input: Following) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    readers::set_following(
        tx,
        caller.initiator(),
        &conversation,
        caller.id(),
        input.following,
    )?;
    conversation_view(tx, caller.id(), conversation)
}

fn set_project(tx: &Tx, caller: &Caller, input: ConversationProject) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    set_checkout_project(tx, caller, &conversation, &input.project)?;
    conversation_view(tx, caller.id(), conversation)
}

/// An empty name clears the project.
fn set_checkout_project(
    tx: &Tx,
    caller: &Caller,
    conversation: &Conversation,
    name: &str,
) -> Result<()> {
    if conversation.project.is_some() {
        return Err(Error::invalid_input(
            "A thread always uses the project of its task or issue.",
        ));
    }
    let name = name.trim();
    if name.is_empty() {
        return checkouts::set_project(tx, caller.initiator(), conversation, None);
    }
    let project = resolve::project(tx, caller, name)?;
    if settings::get_or_default(tx, project.id)?.repo.is_none() {
        return Err(Error::conflict(format!(
            "{} has no repository to check out.",
            project.name
        )));
    }
    if project.private && !conversation.private {
        let notice = "Agents get no checkout here, because the chosen project is private and this \
                      channel is not.";
        messages::append_notice(tx, Initiator::System, conversation.id, notice.to_owned())?;
    }
    checkouts::set_project(tx, caller.initiator(), conversation, Some(project.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_look_like_keys_are_reserved() {
        let cases = [
            (api::CURRENT, true),
            ("t12", true),
            ("I3", true),
            ("t12-notes", false),
            ("team", false),
        ];
        for (name, reserved) in cases {
            assert_eq!(is_reserved_name(name), reserved, "{name}");
        }
    }
}
