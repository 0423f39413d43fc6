//! Pages of a task's or an agent's activity.

use belay_protocol::api::Order;
use belay_protocol::ids::{ActorId, TaskId};

use super::visibility;
use crate::Result;
use crate::db::activity::ActivityEntry;
use crate::db::identity::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::store::{Db, Filter};

pub struct ActivityQuery {
    /// Only entries with a greater id.
    pub after_id: Option<i64>,
    /// The default is newest first.
    pub order: Option<Order>,
    pub page: PageRequest<i64>,
}

impl ActivityQuery {
    fn sort(&self) -> Sort<ActivityEntry, i64> {
        Sort::by("id", self.order.unwrap_or(Order::Desc), |entry| entry.id)
    }
}

pub fn list_for_task(
    db: &Db,
    task: TaskId,
    query: &ActivityQuery,
) -> Result<RecordPage<ActivityEntry>> {
    let filter = Filter::with_first(task)
        .and("task = ?1")
        .and_if("id > ?v", query.after_id);
    query.page.list(db, filter, query.sort())
}

/// Lists only the entries that `viewer` can see.
pub fn list_for_agent(
    db: &Db,
    viewer: &Actor,
    agent: ActorId,
    query: &ActivityQuery,
) -> Result<RecordPage<ActivityEntry>> {
    let conversation_visible = visibility::conversation_visible("activity.conversation");
    let filter = Filter::with_first(viewer.id)
        .and_with("agent = ?v", agent)
        .and_if("id > ?v", query.after_id)
        .and(&format!("project IS NOT NULL OR {conversation_visible}"));
    let projects = visibility::visible_projects(db, viewer)?;
    let filter = query
        .page
        .restrict_to_page(db, filter, &projects, &query.sort())?;
    query.page.list(db, filter, query.sort())
}
