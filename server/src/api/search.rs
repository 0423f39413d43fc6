//! Full-text search of tasks, issues and messages.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, Page, SearchHit, SearchHitKind, SearchQuery};
use belay_protocol::ids::ActorId;
use belay_protocol::limits::MAX_TITLE_CHARS;
use belay_protocol::time::Time;

use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::identity::actors;
use crate::db::issues::Issue;
use crate::db::paging::PageRequest;
use crate::db::projects;
use crate::db::reads::{search_results, visibility};
use crate::db::search::{Document, Query, SearchScope, Snippet};
use crate::db::tasks::{Task, history};
use crate::services::authz::caller::Caller;
use crate::services::{consumers, conversation_info, resolve, search_index, validate};
use crate::store::{Db, WritePriority};

/// How long a search waits for the index to include earlier writes.
const INDEX_TIMEOUT: Duration = Duration::from_secs(5);

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::Search, _>(search);
}

async fn search(app: Arc<App>, request: Request) -> Result<Reply> {
    // Authenticate first, because catching up uses the writer.
    app.query(request.clone(), |_, _, _| Ok(())).await?;
    // If the index cannot catch up, answer from what it has.
    let catch_up = consumers::catch_up(&app.store, &consumers::SEARCH, WritePriority::Command);
    let _ = tokio::time::timeout(INDEX_TIMEOUT, catch_up).await;
    app.query(request, |db, caller, request| {
        reply(&list_hits(db, caller, request.parse()?)?)
    })
    .await
}

fn list_hits(db: &Db, caller: &Caller, input: SearchQuery) -> Result<Page<SearchHit>> {
    validate::line("q", &input.q, MAX_TITLE_CHARS)?;
    let query = Query::parse(&input.q);
    let project = input
        .project
        .map(|name| resolve::project(db, caller, &name))
        .transpose()?;
    let conversation = input
        .conversation
        .map(|name| resolve::conversation(db, caller, &name))
        .transpose()?;
    let projects = if let Some(project) = project {
        vec![Some(project.id)]
    } else if let Some(visible) = visibility::visible_projects_unless_all(db, &caller.actor)? {
        visible.into_iter().map(Some).chain([None]).collect()
    } else {
        Vec::new()
    };
    let scope = SearchScope {
        kinds: input.kind,
        conversation: conversation.map(|conversation| conversation.id),
        projects,
    };
    let page = PageRequest::new(input.limit, input.cursor)?;
    search_results::list(db, &caller.actor, &query, &scope, &page)?
        .into_page(|result| hit_view(db, caller, &query, &result.document))
}

/// The parts of a hit that come from the task, issue or message that matched.
struct HitSource {
    snippet: Snippet,
    author: Option<ActorId>,
    at: Time,
    state: Option<String>,
    message: Option<Message>,
}

fn load_source(db: &Db, query: &Query, document: &Document) -> Result<HitSource> {
    Ok(match document.kind {
        SearchHitKind::Task => {
            let task: Task = db.get(document.subject)?;
            HitSource {
                snippet: task_snippet(db, query, &task)?,
                author: Some(task.creator),
                at: task.created_at,
                state: Some(task.state.to_string()),
                message: None,
            }
        }
        SearchHitKind::Issue => {
            let issue: Issue = db.get(document.subject)?;
            HitSource {
                snippet: query.snippet(&[
                    &issue.title,
                    &issue.description,
                    &issue.labels.0.join(" "),
                ]),
                author: Some(issue.creator),
                at: issue.created_at,
                state: Some(issue.state.to_string()),
                message: None,
            }
        }
        SearchHitKind::Message => {
            let message: Message = db.get(document.subject)?;
            let file_names = search_index::attachment_names(db, &message)?;
            HitSource {
                snippet: query.snippet(&[&message.body, &file_names]),
                author: message.author,
                at: message.at,
                state: None,
                message: Some(message),
            }
        }
    })
}

/// An excerpt of the task's own text, unless a file or a command has more of the query's words.
fn task_snippet(db: &Db, query: &Query, task: &Task) -> Result<Snippet> {
    let mut best = query.snippet(&[&task.title, &task.description, &task.labels.0.join(" ")]);
    if best.matches.len() >= query.phrase_count() {
        return Ok(best);
    }
    for entry in history::list(db, task.id)? {
        let snippet = query.snippet(&[&entry]);
        if snippet.matches.len() >= query.phrase_count() {
            return Ok(snippet);
        }
        if snippet.matches.len() > best.matches.len() {
            best = snippet;
        }
    }
    Ok(best)
}

fn hit_view(db: &Db, caller: &Caller, query: &Query, document: &Document) -> Result<SearchHit> {
    let conversation: Conversation = db.get(document.conversation)?;
    let (name, title) = conversation_info::title(db, &conversation, caller.id())?;
    let source = load_source(db, query, document)?;
    Ok(SearchHit {
        kind: document.kind,
        name,
        title,
        snippet: source.snippet.text,
        matches: source.snippet.matches,
        state: source.state,
        project: conversation
            .project
            .map(|project| projects::name(db, project))
            .transpose()?,
        conversation: conversation.id,
        conversation_kind: conversation.kind,
        message: source.message.as_ref().map(|message| message.id),
        seq: source.message.as_ref().map(|message| message.seq),
        author: actors::maybe_name(db, source.author)?
            .unwrap_or_else(|| validate::SERVER_NAME.to_owned()),
        at: source.at,
    })
}
