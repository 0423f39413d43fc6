//! Lists the caller's inbox.

use belay_protocol::api::{self, InboxFilter, InboxItemKind, Page};
use belay_protocol::ids::WakeBudgetId;
use uuid::Uuid;

use super::stall::Stall;
use crate::Result;
use crate::api::approvals::views as approval_views;
use crate::api::conversations::message_views;
use crate::api::core::registry::Registry;
use crate::db::conversations::questions;
use crate::db::identity::actors;
use crate::db::inbox::InboxItem;
use crate::db::paging::PageRequest;
use crate::db::{approvals, reads};
use crate::services::authz::caller::Caller;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListInbox>(list);
}

fn list(db: &Db, caller: &Caller, input: InboxFilter) -> Result<Page<api::InboxItem>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    reads::inbox::list_visible(db, &caller.actor, input.kind, &page)?
        .into_page(|item| item_view(db, caller, item))
}

fn item_view(db: &Db, caller: &Caller, item: InboxItem) -> Result<api::InboxItem> {
    let stall = Stall::load(db, &item)?;
    let (question, approval) = match item.message {
        Some(message) => (
            questions::find_for_message(db, message)?,
            approvals::find_for_message(db, message)?,
        ),
        None => (None, None),
    };
    let wake_budget = match item.kind {
        InboxItemKind::ExhaustedWakeBudget => Some(WakeBudgetId(Uuid::from_bytes(item.subject))),
        _ => None,
    };
    Ok(api::InboxItem {
        actions: stall.available_actions(db, caller)?,
        id: item.id,
        kind: item.kind,
        stage: item.stage,
        summary: item.summary,
        task: stall.task.as_ref().map(|task| task.key()),
        task_state: stall.task.map(|task| task.state),
        agent: actors::maybe_name(db, item.agent)?,
        conversation: item.conversation,
        message: item.message,
        question: question
            .map(|question| message_views::question_view(db, question))
            .transpose()?,
        approval: approval
            .map(|approval| approval_views::approval(db, caller, approval))
            .transpose()?,
        chain: wake_budget,
        opened_at: item.opened_at,
    })
}
