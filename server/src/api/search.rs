//! Searching.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, Hit, HitKind, Page, SearchQuery};
use belay_protocol::limits::TITLE_CHARS;

use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::background::consumers::registry;
use crate::db::conversations::Conversation;
use crate::db::conversations::messages::Message;
use crate::db::identity::actors;
use crate::db::issues::Issue;
use crate::db::paging::PageRequest;
use crate::db::projects;
use crate::db::reads::visibility;
use crate::db::search::{self, Document, Query, Within};
use crate::db::tasks::Task;
use crate::services::authz::caller::Caller;
use crate::services::{conversation_info, resolve, search_index, validate};
use crate::store::{Db, Filter, WritePriority};

/// How long a search waits for the index to take in what was written before it.
const PATIENCE: Duration = Duration::from_secs(5);
/// A cursor is one number, with a hit's rank above these bits and its document in them.
const RANK_SHIFT: u32 = 56;
const NEWEST: u64 = (1 << RANK_SHIFT) - 1;

pub fn register(registry: &mut Registry) {
    registry.steps::<api::Search, _>(search);
}

async fn search(app: Arc<App>, request: Request) -> Result<Reply> {
    app.query(request.clone(), |_, _, _| Ok(())).await?;
    // An index that cannot catch up still answers with what it has.
    let _ = tokio::time::timeout(PATIENCE, app.catch_up(&registry::SEARCH, WritePriority::Command)).await;
    app.query(request, |db, caller, request| reply(&find(db, caller, request.parse()?)?)).await
}

fn find(db: &Db, caller: &Caller, input: SearchQuery) -> Result<Page<Hit>> {
    validate::line("q", &input.q, TITLE_CHARS)?;
    let query = Query::parse(&input.q);
    let project = input.project.map(|name| resolve::project(db, caller, &name)).transpose()?.map(|it| it.id);
    let conversation =
        input.conversation.map(|name| resolve::conversation(db, caller, &name)).transpose()?.map(|it| it.id);
    let projects = match (project, visibility::visible_projects_unless_all(db, &caller.actor)?) {
        (Some(project), _) => vec![Some(project)],
        (None, Some(seen)) => seen.into_iter().map(Some).chain([None]).collect(),
        (None, None) => Vec::new(),
    };
    let within = Within { kinds: input.kind, conversation, projects };
    let window = PageRequest::<u64>::new(input.limit, input.cursor)?;
    let after = window.after.unwrap_or(NEWEST);

    let mut found = Vec::new();
    for (rank, kind) in (0..).zip(query.ranks()).skip((after >> RANK_SHIFT) as usize) {
        let filter = Filter::with_first(caller.id())
            .and_with("org = ?v", caller.org())
            .and(&visibility::conversation_visible("search_documents.conversation"));
        let before = if rank == after >> RANK_SHIFT { after & NEWEST } else { NEWEST };
        let documents =
            search::find(db, filter, (&query, kind), &within, before.cast_signed(), window.limit + 1 - found.len())?;
        found.extend(documents.into_iter().map(|it| (rank << RANK_SHIFT | it.id.cast_unsigned(), it)));
        if found.len() > window.limit {
            break;
        }
    }
    window.page(found, |(cursor, _)| *cursor).into_page(|(_, document)| hit(db, caller, &query, &document))
}

fn hit(db: &Db, caller: &Caller, query: &Query, document: &Document) -> Result<Hit> {
    let conversation: Conversation = db.get(document.conversation)?;
    let (name, title) = conversation_info::title(db, &conversation, caller.id())?;
    let (snippet, author, at, state, message) = match document.kind {
        HitKind::Task => {
            let it: Task = db.get(document.subject)?;
            let snippet = query.snippet(&[&it.title, &it.description, &it.labels.0.join(" ")]);
            (snippet, Some(it.creator), it.created_at, Some(it.state.to_string()), None)
        }
        HitKind::Issue => {
            let it: Issue = db.get(document.subject)?;
            let snippet = query.snippet(&[&it.title, &it.description, &it.labels.0.join(" ")]);
            (snippet, Some(it.creator), it.created_at, Some(it.state.to_string()), None)
        }
        HitKind::Message => {
            let it: Message = db.get(document.subject)?;
            (
                query.snippet(&[&it.body, &search_index::file_names(db, &it)?]),
                it.author,
                it.at,
                None,
                Some((it.id, it.seq)),
            )
        }
    };
    Ok(Hit {
        kind: document.kind,
        name,
        title,
        snippet: snippet.text,
        matches: snippet.matches,
        state,
        project: conversation.project.map(|project| projects::name(db, project)).transpose()?,
        conversation: conversation.id,
        conversation_kind: conversation.kind,
        message: message.map(|(id, _)| id),
        seq: message.map(|(_, seq)| seq),
        author: actors::maybe_name(db, author)?.unwrap_or_else(|| validate::SERVER_NAME.to_owned()),
        at,
    })
}
