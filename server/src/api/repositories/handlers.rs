//! A task's diff, the comments on its lines, and its merge.

use std::fmt::Write;

use belay_protocol::api::{
    self, Landing, LineComment, LineCommentFilter, MessageKind, NewLineComment, NewLineComments, Order, Page, Side,
    TaskAction, TaskKey, TaskState,
};

use crate::api::core::registry::Registry;
use crate::api::core::request::{Content, Request};
use crate::api::tasks::views as task_views;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::{PageRequest, Sort};
use crate::db::repositories::changes::{self, Comment};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::{self, Task};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights};
use crate::services::messaging::posting;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

const MOST_COMMENTS: usize = 200;
const PATH_CHARS: usize = 1000;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CommentOnDiff>(comment);
    registry.query::<api::ListLineComments>(list_comments);
    registry.command::<api::MergeTask>(merge);
}

pub async fn task_diff(app: &App, request: Request) -> Result<Content> {
    let read = |db: &Db, caller: &Caller, request: &Request| {
        changes::of(db, resolve::task(db, caller, &request.parse::<TaskKey>()?.task)?.id)
    };
    match app.query(request, read).await?.and_then(|changes| changes.diff) {
        Some(sha256) => app.blobs.read(&sha256).await.map(Content::File),
        None => Ok(Content::Text(String::new())),
    }
}

/// Stores comments on lines, and returns them with the remark as one text.
pub fn note_comments(tx: &Tx, caller: &Caller, task: &Task, remark: &str, all: Vec<NewLineComment>) -> Result<String> {
    validate::count("comments", &all, MOST_COMMENTS)?;
    let diff = changes::of(tx, task.id)?.and_then(|changes| changes.diff);
    let mut text = remark.to_owned();
    for NewLineComment { path, line, side, body } in all {
        let comment = Comment {
            id: 0,
            task: task.id,
            author: caller.id(),
            diff: diff.clone(),
            path: validate::filled("path", validate::line("path", &path, PATH_CHARS)?)?,
            line: validate::within("line", line, u32::MAX)?,
            side: side.unwrap_or(Side::New),
            at: tx.now,
            body: validate::filled("body", body)?,
        };
        changes::comment(tx, task, &comment)?;
        let before = if comment.side == Side::Old { " (before the change)" } else { "" };
        let _ = write!(text, "\n\n`{}:{line}`{before}: {}", comment.path.replace('`', "'"), comment.body);
    }
    changes::announce(tx, caller.initiator(), task);
    validate::text("comments", text.trim_start_matches('\n').to_owned())
}

fn comment(tx: &Tx, caller: &Caller, input: NewLineComments) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    if matches!(task.state, TaskState::Verified | TaskState::Canceled) {
        let detail = format!("{} is {}, so no agent would read this. Reopen it first.", task.key(), task.state);
        return Err(Error::conflict(detail));
    }
    access::must_direct_if_agent(tx, &caller.actor, task.assignee)?;
    let body = note_comments(tx, caller, &task, &input.body.unwrap_or_default(), input.comments)?;
    posting::post(
        tx,
        &caller.actor,
        &tx.get(task.conversation)?,
        MessageKind::Text,
        validate::filled("comments", body)?,
    )?;
    tx.run_reactions()?;
    task_views::whole(tx, caller, tx.get(task.id)?)
}

fn list_comments(db: &Db, caller: &Caller, input: LineCommentFilter) -> Result<Page<LineComment>> {
    let task = resolve::task(db, caller, &input.task)?;
    let diff = changes::of(db, task.id)?.and_then(|changes| changes.diff);
    let (filter, oldest_first) =
        (Filter::with_first(task.id).and("task = ?1"), Sort::by("id", Order::Asc, |it: &Comment| it.id));
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, oldest_first)?.into_page(|comment| {
        let Comment { id, path, line, side, body, at, .. } = comment;
        let (author, outdated) = (actors::name(db, comment.author)?, comment.diff != diff);
        Ok(LineComment { id, author, path, line, side, body, outdated, at })
    })
}

fn merge(tx: &Tx, caller: &Caller, input: TaskKey) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    task_rights::check(tx, caller, &task, TaskAction::Merge)?;
    match task.landing {
        None if task.can(Change::Verify) || task.state == TaskState::Verified => {
            return Err(Error::conflict(format!("{} has changed nothing in a repository.", task.key())));
        }
        // Asking twice is harmless.
        Some(Landing::Queued | Landing::Merging | Landing::PullRequest | Landing::Merged)
            if !task.can(Change::Merge) => {}
        _ => drop(tasks::apply(tx, caller.initiator(), task.id, Change::Merge, None)?),
    }
    tx.run_reactions()?;
    task_views::whole(tx, caller, tx.get(task.id)?)
}
