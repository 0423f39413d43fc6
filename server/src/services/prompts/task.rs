//! The opening and closing of the prompt for working on a task.

use std::fmt::Write;

use belay_protocol::api::TaskState;

use super::SessionStart;
use crate::Result;
use crate::db::identity::actors;
use crate::db::runs::inputs::PendingInput;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::AttemptCause;
use crate::db::{issues, projects};
use crate::services::prompt_format::{append_quote, format_task_states};
use crate::services::task_graph;
use crate::store::Db;

pub const CLOSING: &str = "When the work is done and checked, call `complete_task`. \
                           If it cannot be done, call `block_task`.";

pub fn opening(
    db: &Db,
    task: &Task,
    session: SessionStart,
    pending: &[PendingInput],
) -> Result<String> {
    let is_new_session = session == SessionStart::New;
    // An input without a message holds the results of tasks that the run parked to wait for.
    let has_awaited_results = pending.iter().any(|input| input.message.is_none());
    let needs_background = task.state == TaskState::Open || is_new_session;

    // A task that was sent back may have been edited, so its description is left out only when a
    // session continues a task that is still running.
    let mut text = if task.state == TaskState::Running && !is_new_session {
        format!(
            "Continue {} from where you stopped. Do not redo finished work.",
            task.key()
        )
    } else {
        format!("This task is assigned to you.\n\n{}", describe(db, task)?)
    };
    if needs_background {
        let dependencies = if has_awaited_results {
            task_graph::list_dependencies(db, task.id)?
        } else {
            task_graph::list_input_tasks(db, task.id)?
        };
        if !dependencies.is_empty() {
            let _ = write!(
                text,
                "\n\n## The tasks that it builds on{}",
                format_task_states(&dependencies)
            );
        }
    }
    if task.state == TaskState::Running && is_new_session && !has_awaited_results {
        text += "\n\nAn earlier run was interrupted. Look at what it left in this folder before \
                 you begin.";
    }
    if needs_background && let Some(explanation) = explain_return(task.cause) {
        let _ = write!(text, "\n\n## Why it is back\n\n{explanation}");
        append_quote(&mut text, "", task.reason.as_deref());
        append_quote(
            &mut text,
            "The last summary was:\n\n",
            task.summary.as_deref(),
        );
    }
    Ok(text)
}

/// The task's key and title as a heading, followed by its origin and description.
pub fn describe(db: &Db, task: &Task) -> Result<String> {
    let project = projects::name(db, task.project)?;
    let creator = actors::name(db, task.creator)?;
    let mut text = format!(
        "# {}: {}\n\nProject: {project}. Created by {creator}.",
        task.key(),
        task.title
    );
    if let Some(issue) = task.issue {
        let _ = write!(text, " It belongs to issue {}.", issues::key_of(db, issue)?);
    }
    if !task.description.is_empty() {
        let _ = write!(text, "\n\n{}", task.description);
    }
    Ok(text)
}

/// Why a task has come back to its assignee, if the agent needs to know.
fn explain_return(cause: AttemptCause) -> Option<&'static str> {
    match cause {
        AttemptCause::New
        | AttemptCause::Reassigned
        | AttemptCause::SubmitRefused
        | AttemptCause::Resubmitted
        | AttemptCause::Unmerged => None,
        AttemptCause::WorkLost => Some("Your work was lost, which is not your fault."),
        AttemptCause::Conflict => Some(
            "The task could not be merged. Its base branch is now merged into your folder, with \
             the conflicts left for you to resolve.",
        ),
        AttemptCause::Retry => Some("The last attempt failed."),
        AttemptCause::Rejected => Some("The result was rejected."),
        AttemptCause::FollowUp => {
            Some("The task was completed, and a person has written in its thread since.")
        }
        AttemptCause::Unblocked => Some("The task was blocked, and a person has unblocked it."),
        AttemptCause::Reopened => Some("The task was reopened."),
    }
}
