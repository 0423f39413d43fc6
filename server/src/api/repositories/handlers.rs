//! Reads a task's diff, comments on its lines, and requests its merge.

use std::fmt::Write;

use belay_protocol::api::{
    self, DiffQuery, LineComment, LineCommentFilter, MergeRequest, MergeState, MessageKind,
    NewLineComment, NewLineComments, Page, Side, TaskAction, TaskState,
};

use super::diffs;
use super::revisions::require_reviewed_commit;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Content, Request};
use crate::api::tasks::views as task_views;
use crate::app::App;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::repositories::changes::{self, DiffComment};
use crate::db::repositories::revisions;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::services::authz::caller::Caller;
use crate::services::authz::{access, task_rights};
use crate::services::messaging::{delivery, posting};
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const MAX_COMMENTS_PER_REQUEST: usize = 200;
const MAX_PATH_CHARS: usize = 1000;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CommentOnDiff>(comment_on_diff);
    registry.query::<api::ListLineComments>(list_comments);
    registry.command::<api::MergeTask>(merge);
    registry.query::<api::GetMergeQueue>(super::merge_queue::get);
    registry.query::<api::ListRevisions>(super::revisions::list);
    registry.command::<api::RevertTask>(super::revert::revert);
    registry.query::<api::GetTaskFolder>(super::folders::get);
    registry.command::<api::SaveTaskFolder>(super::folders::save);
}

/// The text of a task's diff, which is empty if the task has none.
pub async fn task_diff(app: &App, request: Request) -> Result<Content> {
    let find_diff = |db: &Db, caller: &Caller, request: &Request| {
        let input: DiffQuery = request.parse()?;
        let task = resolve::task(db, caller, &input.task)?;
        Ok(diffs::find(db, &task, input.revision)?.sha256)
    };
    match app.query(request, find_diff).await? {
        Some(sha256) => app.blobs.read(&sha256).await.map(Content::File),
        None => Ok(Content::Text(String::new())),
    }
}

/// Stores line comments. Returns the text of one message, with `summary` and then each comment.
pub fn store_comments(
    tx: &Tx,
    caller: &Caller,
    task: &Task,
    summary: &str,
    comments: Vec<NewLineComment>,
) -> Result<String> {
    validate::count("comments", &comments, MAX_COMMENTS_PER_REQUEST)?;
    let diff = changes::find(tx, task.id)?.and_then(|changes| changes.diff);
    let revision = revisions::latest_number(tx, task.id)?;
    let mut message = summary.to_owned();
    for NewLineComment {
        path,
        line,
        side,
        body,
    } in comments
    {
        let comment = DiffComment {
            id: 0,
            task: task.id,
            author: caller.id(),
            diff: diff.clone(),
            path: validate::required_text("path", validate::line("path", &path, MAX_PATH_CHARS)?)?,
            line: validate::in_range("line", line, u32::MAX)?,
            side: side.unwrap_or(Side::New),
            at: tx.now,
            revision,
            body: validate::required_text("body", body)?,
        };
        changes::insert_comment(tx, &comment)?;
        let path = comment.path.replace('`', "'");
        let side_note = if comment.side == Side::Old {
            " (before the change)"
        } else {
            ""
        };
        let _ = write!(message, "\n\n`{path}:{line}`{side_note}: {}", comment.body);
    }
    changes::publish_changed(tx, caller.initiator(), task);
    validate::text("comments", message.trim_start_matches('\n').to_owned())
}

fn comment_on_diff(tx: &Tx, caller: &Caller, input: NewLineComments) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    if matches!(task.state, TaskState::Verified | TaskState::Canceled) {
        let message = format!(
            "{} is {}, so no agent would read this. Reopen it first.",
            task.key(),
            task.state
        );
        return Err(Error::conflict(message));
    }
    access::require_can_direct_if_agent(tx, &caller.actor, task.assignee)?;
    let body = store_comments(
        tx,
        caller,
        &task,
        &input.body.unwrap_or_default(),
        input.comments,
    )?;
    let body = validate::required_text("comments", body)?;
    delivery::send_back_for_changes(tx, &caller.actor, &task)?;
    posting::post(
        tx,
        &caller.actor,
        &tx.get(task.conversation)?,
        MessageKind::Text,
        body,
    )?;
    tx.run_reactions()?;
    task_views::task_view(tx, caller, tx.get(task.id)?)
}

fn list_comments(db: &Db, caller: &Caller, input: LineCommentFilter) -> Result<Page<LineComment>> {
    let task = resolve::task(db, caller, &input.task)?;
    let current_diff = changes::find(db, task.id)?.and_then(|changes| changes.diff);
    let page = PageRequest::new(input.limit, input.cursor)?;
    changes::list_comments(db, task.id, &page)?.into_page(|comment| {
        Ok(LineComment {
            id: comment.id,
            author: actors::name(db, comment.author)?,
            path: comment.path,
            line: comment.line,
            side: comment.side,
            body: comment.body,
            outdated: comment.diff != current_diff,
            revision: comment.revision,
            at: comment.at,
        })
    })
}

fn merge(tx: &Tx, caller: &Caller, input: MergeRequest) -> Result<api::Task> {
    let task = resolve::task(tx, caller, &input.task)?;
    task_rights::authorize(tx, caller, &task, TaskAction::Merge)?;
    require_reviewed_commit(tx, &task, input.commit.as_deref())?;
    let is_work_complete = task.can(TaskTransition::Verify) || task.state == TaskState::Verified;
    if is_work_complete && task.merge_state.is_none() {
        return Err(Error::conflict(format!(
            "{} has no changes to merge.",
            task.key()
        )));
    }
    // A repeated request succeeds, and changes nothing.
    let is_repeat = !task.can(TaskTransition::Merge)
        && matches!(
            task.merge_state,
            Some(
                MergeState::Queued
                    | MergeState::Merging
                    | MergeState::PullRequest
                    | MergeState::Merged
            )
        );
    if !is_repeat {
        if let Some(message) = validate::optional_text("message", input.message)? {
            changes::update(tx, caller.initiator(), &task, |changes| {
                changes.merge_message = Some(message);
            })?;
        }
        tasks::apply(tx, caller.initiator(), task.id, TaskTransition::Merge, None)?;
    }
    tx.run_reactions()?;
    task_views::task_view(tx, caller, tx.get(task.id)?)
}
