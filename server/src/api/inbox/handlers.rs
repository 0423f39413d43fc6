//! The list of what needs a person.

use belay_protocol::api::{self, Attention, AttentionFilter, AttentionKind, ConversationKind, Order, Page};
use belay_protocol::ids::ChainId;
use uuid::Uuid;

use super::actions;
use crate::Result;
use crate::api::approvals::views as approval_views;
use crate::api::conversations::message_views;
use crate::api::core::registry::Registry;
use crate::db::approvals;
use crate::db::conversations::{Conversation, questions};
use crate::db::identity::actors;
use crate::db::inbox::Item;
use crate::db::paging::{PageRequest, Sort};
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListAttention>(list);
}

fn list(db: &Db, caller: &Caller, input: AttentionFilter) -> Result<Page<Attention>> {
    let filter = resolve::inbox(caller).and_if("kind = ?v", input.kind);
    let newest_first = Sort::by("id", Order::Desc, |item: &Item| item.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, newest_first)?
        .into_page(|item| view(db, caller, item))
}

fn view(db: &Db, caller: &Caller, item: Item) -> Result<Attention> {
    let conversation = item.conversation.map(|id| db.get::<Conversation>(id)).transpose()?;
    let question = item.message.map(|message| questions::in_message(db, message)).transpose()?.flatten();
    let approval = item.message.map(|message| approvals::in_message(db, message)).transpose()?.flatten();
    Ok(Attention {
        actions: actions::offered(db, caller, &item)?,
        id: item.id,
        kind: item.kind,
        stage: item.stage,
        summary: item.summary,
        task: conversation.filter(|it| it.kind == ConversationKind::Task).map(|thread| thread.name),
        agent: actors::maybe_name(db, item.agent)?,
        conversation: item.conversation,
        message: item.message,
        question: question.map(|question| message_views::question(db, question)).transpose()?,
        approval: approval.map(|approval| approval_views::approval(db, caller, approval)).transpose()?,
        chain: (item.kind == AttentionKind::SpentChain).then(|| ChainId(Uuid::from_bytes(item.subject))),
        opened_at: item.opened_at,
    })
}
