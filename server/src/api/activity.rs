//! Handlers that list the activity of a task or an agent, and return one entry's full text.

use belay_protocol::api::{
    self, Activity, ActivityName, AgentActivityFilter, Page, TaskActivityFilter,
};

use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Content, Request};
use crate::app::App;
use crate::db::activity::{self, ActivityEntry};
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::reads::activity_lists::{self, ActivityQuery};
use crate::db::tasks;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListTaskActivity>(list_for_task);
    registry.query::<api::ListAgentActivity>(list_for_agent);
}

fn list_for_task(db: &Db, caller: &Caller, input: TaskActivityFilter) -> Result<Page<Activity>> {
    let task = resolve::task(db, caller, &input.task)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    let query = ActivityQuery {
        after_id: input.after,
        order: input.order,
        page,
    };
    activity_lists::list_for_task(db, task.id, &query)?.into_page(|entry| view(db, entry))
}

fn list_for_agent(db: &Db, caller: &Caller, input: AgentActivityFilter) -> Result<Page<Activity>> {
    let agent = resolve::agent(db, caller, &input.agent)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    let query = ActivityQuery {
        after_id: input.after,
        order: input.order,
        page,
    };
    activity_lists::list_for_agent(db, &caller.actor, agent.id, &query)?
        .into_page(|entry| view(db, entry))
}

fn view(db: &Db, entry: ActivityEntry) -> Result<Activity> {
    Ok(Activity {
        id: entry.id,
        kind: entry.kind,
        text: entry.text,
        at: entry.at,
        agent: actors::name(db, entry.agent)?,
        task: entry.task.map(|task| tasks::key_of(db, task)).transpose()?,
        run: entry.run,
        stderr: entry.stderr,
        subagent: entry.subagent,
        tool: entry.tool,
        call: entry.call,
        ok: entry.ok,
        detail: entry.detail,
        detail_language: entry.detail_language,
        size: entry.size,
        cut: entry.cut,
    })
}

pub async fn activity_content(app: &App, request: Request) -> Result<Content> {
    let read = |db: &Db, caller: &Caller, request: &Request| {
        let id = request.parse::<ActivityName>()?.entry;
        match activity::find(db, id)? {
            Some(entry) if resolve::can_open(db, caller, entry.conversation)? => Ok(entry),
            _ => Err(resolve::not_found("activity entry", &id.to_string())),
        }
    };
    let entry = app.query(request, read).await?;
    match entry.blob {
        Some(sha256) => app.blobs.read(&sha256).await.map(Content::File),
        None => Ok(Content::Text(entry.text)),
    }
}
