//! Reading activity.

use belay_protocol::api::{self, Activity, ActivityName, AgentActivityFilter, Order, Page, TaskActivityFilter};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Content, Request};
use crate::app::App;
use crate::db::activity::Entry;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::tasks;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Filter};

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListTaskActivity>(of_task);
    registry.query::<api::ListAgentActivity>(of_agent);
}

fn of_task(db: &Db, caller: &Caller, input: TaskActivityFilter) -> Result<Page<Activity>> {
    let filter = Filter::with_first(resolve::task(db, caller, &input.task)?.id).and("task = ?1");
    list(db, filter.and_if("id > ?v", input.after), by_id(input.order), PageRequest::new(input.limit, input.cursor)?)
}

fn of_agent(db: &Db, caller: &Caller, input: AgentActivityFilter) -> Result<Page<Activity>> {
    let filter = Filter::with_first(caller.id())
        .and_with("agent = ?v", resolve::agent(db, caller, &input.agent)?.id)
        .and_if("id > ?v", input.after)
        .and(&format!("project IS NOT NULL OR {}", visibility::conversation_visible("activity.conversation")));
    let (sort, window) = (by_id(input.order), PageRequest::new(input.limit, input.cursor)?);
    list(db, window.narrow(db, filter, &visibility::visible_projects(db, &caller.actor)?, &sort)?, sort, window)
}

fn by_id(order: Option<Order>) -> Sort<Entry, i64> {
    Sort::by("id", order.unwrap_or(Order::Desc), |entry| entry.id)
}

fn list(db: &Db, filter: Filter, sort: Sort<Entry, i64>, window: PageRequest<i64>) -> Result<Page<Activity>> {
    window.list(db, filter, sort)?.into_page(|entry| {
        Ok(Activity {
            id: entry.id,
            kind: entry.kind,
            text: entry.text,
            at: entry.at,
            agent: actors::name(db, entry.agent)?,
            task: entry.task.map(|task| tasks::key_of(db, task)).transpose()?,
            run: entry.run,
            stderr: entry.stderr,
            tool: entry.tool,
            call: entry.call,
            ok: entry.ok,
            detail: entry.detail,
            detail_language: entry.detail_language,
            size: entry.size,
            cut: entry.cut,
        })
    })
}

pub async fn activity_content(app: &App, request: Request) -> Result<Content> {
    let read = |db: &Db, caller: &Caller, request: &Request| {
        let id = request.parse::<ActivityName>()?.entry;
        match db.find::<Entry>("WHERE id = ?", &[&id])? {
            Some(entry) if resolve::can_open(db, caller, entry.conversation)? => Ok(entry),
            _ => Err(resolve::missing("activity entry", &id.to_string())),
        }
    };
    let entry = app.query(request, read).await?;
    match entry.blob {
        Some(sha256) => app.blobs.read(&sha256).await.map(Content::File),
        None => Ok(Content::Text(entry.text)),
    }
}
