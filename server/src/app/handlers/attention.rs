//! The list of what needs a person.

use belay_protocol::api::{self, Attention, AttentionFilter, AttentionKind, ConversationKind, Order, Page};
use belay_protocol::ids::ChainId;
use uuid::Uuid;

use crate::Result;
use crate::app::caller::Caller;
use crate::app::paging::{Window, by};
use crate::app::registry::Registry;
use crate::app::{lookup, views};
use crate::contexts::approvals;
use crate::contexts::attention::Item;
use crate::contexts::conversations::{Conversation, questions};
use crate::contexts::identity::actors;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListAttention>(list);
}

fn list(db: &Db, caller: &Caller, input: AttentionFilter) -> Result<Page<Attention>> {
    let filter = lookup::inbox(caller).and_if("kind = ?v", input.kind);
    let newest_first = by("id", Order::Desc, |item: &Item| item.id);
    Window::new(input.limit, input.cursor)?.list(db, filter, newest_first, |item| view(db, caller, item))
}

fn view(db: &Db, caller: &Caller, item: Item) -> Result<Attention> {
    let conversation = item.conversation.map(|id| db.get::<Conversation>(id)).transpose()?;
    let question = item.message.map(|message| questions::in_message(db, message)).transpose()?.flatten();
    let approval = item.message.map(|message| approvals::in_message(db, message)).transpose()?.flatten();
    Ok(Attention {
        actions: super::remedies::offered(db, caller, &item)?,
        id: item.id,
        kind: item.kind,
        stage: item.stage,
        summary: item.summary,
        task: conversation.filter(|it| it.kind == ConversationKind::Task).map(|thread| thread.name),
        agent: actors::maybe_name(db, item.agent)?,
        conversation: item.conversation,
        message: item.message,
        question: question.map(|question| views::messages::question(db, question)).transpose()?,
        approval: approval.map(|approval| views::approvals::approval(db, caller, approval)).transpose()?,
        chain: (item.kind == AttentionKind::SpentChain).then(|| ChainId(Uuid::from_bytes(item.subject))),
        opened_at: item.opened_at,
    })
}
