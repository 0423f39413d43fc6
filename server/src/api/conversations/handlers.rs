//! Channels and direct conversations, and each reader's place in a conversation.

use belay_protocol::api::{
    self, ChannelFilter, ChannelMember, ConversationKind, ConversationProject, Done, Following, NewChannel, Order,
    Page, Paging, ReadCursor,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::TITLE_CHARS;

use super::views::conversation as view;
use crate::api::core::registry::Registry;
use crate::db::conversations::mentions::{self, Found};
use crate::db::conversations::{self, Conversation, checkouts, members, readers};
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::repositories::settings;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateChannel>(create_channel);
    registry.query::<api::ListChannels>(list_channels);
    registry.command::<api::OpenDm>(|tx, caller, input| view(tx, caller.id(), open_dm(tx, caller, &input.with)?));
    registry.query::<api::ListConversations>(list_mine);
    registry.query::<api::GetConversation>(|db, caller, input| {
        view(db, caller.id(), resolve::conversation(db, caller, &input.conversation)?)
    });
    registry.command::<api::AddChannelMember>(add_member);
    registry.command::<api::RemoveChannelMember>(remove_member);
    registry.command::<api::MarkRead>(mark_read);
    registry.command::<api::Follow>(follow);
    registry.command::<api::SetConversationProject>(set_project);
}

fn create_channel(tx: &Tx, caller: &Caller, input: NewChannel) -> Result<api::Conversation> {
    let name = validate::name("channel", input.name.trim().trim_start_matches('#'))?;
    if name == api::CURRENT || mentions::scan(&name.to_uppercase()) == [Found::Key(&name.to_uppercase())] {
        return Err(Error::new(Code::NameTaken, format!("`#{name}` would mean something else. Choose another name.")));
    }
    let channel = Conversation {
        topic: validate::line("topic", &input.topic.unwrap_or_default(), TITLE_CHARS)?,
        private: input.private.unwrap_or(false),
        ..Conversation::new(caller.org(), ConversationKind::Channel, name, caller.id())
    };
    conversations::create(tx, caller.initiator(), &channel)?;
    members::add(tx, caller.initiator(), &channel, caller.id(), &caller.actor.name)?;
    for name in &input.members {
        let member = resolve::active_actor(tx, caller, name)?;
        members::add(tx, caller.initiator(), &channel, member.id, &member.name)?;
    }
    if let Some(project) = &input.project {
        name_project(tx, caller, &channel, project)?;
    }
    view(tx, caller.id(), channel)
}

fn visible(caller: &Caller) -> Filter {
    Filter::with_first(caller.id()).and(&visibility::conversation_visible("conversations.id"))
}

fn list_channels(db: &Db, caller: &Caller, input: ChannelFilter) -> Result<Page<api::Conversation>> {
    let filter = visible(caller)
        .and_with("org = ?v AND kind = 'channel'", caller.org())
        .and_if("instr(lower(name), lower(?v))", input.q);
    let by_name = Sort::by("name", Order::Asc, |channel: &Conversation| channel.name.clone());
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, by_name)?
        .into_page(|channel| view(db, caller.id(), channel))
}

/// Newest first, so that a long tail of unread threads cannot crowd out what is recent.
fn list_mine(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Conversation>> {
    let window = PageRequest::<String>::new(input.limit, input.cursor)?;
    // There may be a million threads, so only those that can reach this page are looked at.
    let thread_before = window.after.as_ref().and_then(|key| hex::decode(key.strip_prefix('0')?).ok());
    let candidates = format!(
        "id IN (SELECT conversation FROM conversation_members WHERE actor = ?1
         UNION SELECT c.id FROM conversations c CROSS JOIN readers r ON r.conversation = c.id AND r.actor = ?1
           WHERE c.org = (SELECT org FROM actors WHERE id = ?1) AND c.kind = 'channel' AND r.following
         UNION SELECT * FROM (SELECT c.id FROM readers r CROSS JOIN conversations c ON c.id = r.conversation
           WHERE r.actor = ?1 AND r.following AND r.unread = 1 AND r.conversation < ?v AND {}
           ORDER BY r.conversation DESC LIMIT {}))",
        visibility::project_visible("c.project"),
        window.limit + 1
    );
    let filter = visible(caller).and_with(&candidates, thread_before.unwrap_or(vec![u8::MAX]));
    // Channels and direct conversations come before every thread.
    const KEY: &str = "(project IS NULL) || lower(hex(id))";
    let key = |it: &Conversation| format!("{}{}", u8::from(it.project.is_none()), it.id.0.simple());
    window.list(db, filter, Sort::by(KEY, Order::Desc, key))?.into_page(|it| view(db, caller.id(), it))
}

pub fn open_dm(tx: &Tx, caller: &Caller, with: &str) -> Result<Conversation> {
    let other = resolve::actor(tx, caller, with)?;
    let name = conversations::dm_name(caller.id(), other.id);
    if let Some(dm) = conversations::by_name(tx, caller.org(), ConversationKind::Dm, &name)? {
        return Ok(dm);
    }
    access::must_direct_if_agent(tx, &caller.actor, Some(other.id))?;
    let dm = Conversation { private: true, ..Conversation::new(caller.org(), ConversationKind::Dm, name, caller.id()) };
    conversations::create(tx, caller.initiator(), &dm)?;
    for member in [&caller.actor, &other] {
        members::add(tx, caller.initiator(), &dm, member.id, &member.name)?;
    }
    Ok(dm)
}

fn channel(db: &Db, caller: &Caller, name: &str) -> Result<Conversation> {
    match resolve::conversation(db, caller, name)? {
        channel if channel.kind == ConversationKind::Channel => Ok(channel),
        _ => Err(Error::invalid_input("Only a channel has members to add or remove.")),
    }
}

fn add_member(tx: &Tx, caller: &Caller, input: ChannelMember) -> Result<api::Conversation> {
    let channel = channel(tx, caller, &input.conversation)?;
    let member = resolve::active_actor(tx, caller, &input.member)?;
    members::add(tx, caller.initiator(), &channel, member.id, &member.name)?;
    view(tx, caller.id(), channel)
}

fn remove_member(tx: &Tx, caller: &Caller, input: ChannelMember) -> Result<Done> {
    let channel = channel(tx, caller, &input.conversation)?;
    let member = resolve::actor(tx, caller, &input.member)?;
    if member.id != caller.id() && !member.is_agent() && channel.creator != caller.id() && !caller.actor.is_admin() {
        return Err(Error::forbidden("Only its creator or an admin may take another person off a channel."));
    }
    members::remove(tx, caller.initiator(), &channel, member.id, &member.name)?;
    Ok(Done {})
}

fn mark_read(tx: &Tx, caller: &Caller, input: ReadCursor) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    readers::mark_read(
        tx,
        caller.initiator(),
        &conversation,
        caller.id(),
        input.through.unwrap_or(conversation.last_seq),
    )?;
    view(tx, caller.id(), conversation)
}

fn follow(tx: &Tx, caller: &Caller, input: Following) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    readers::set_following(tx, caller.initiator(), &conversation, caller.id(), input.following)?;
    view(tx, caller.id(), conversation)
}

fn set_project(tx: &Tx, caller: &Caller, input: ConversationProject) -> Result<api::Conversation> {
    let conversation = resolve::conversation(tx, caller, &input.conversation)?;
    name_project(tx, caller, &conversation, &input.project)?;
    view(tx, caller.id(), conversation)
}

/// An empty name is none.
fn name_project(tx: &Tx, caller: &Caller, conversation: &Conversation, name: &str) -> Result<()> {
    if conversation.project.is_some() {
        return Err(Error::invalid_input("A thread has the project of its task or issue."));
    }
    let project = (!name.trim().is_empty()).then(|| resolve::project(tx, caller, name.trim())).transpose()?;
    if let Some(project) = &project
        && settings::of(tx, project.id)?.repo.is_none()
    {
        return Err(Error::conflict(format!("{} names no repository to check out.", project.name)));
    }
    checkouts::set(tx, caller.initiator(), conversation, project.map(|project| project.id))
}
