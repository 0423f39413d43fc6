//! Builds the prompts that runs get. A prompt is built from the current state, so a launch after a
//! crash is told everything that the lost launch was told.
//!
//! Scripts that act as agents parse the headings and closing lines, so keep those stable.

mod conversation;
mod history;
pub mod images;
mod instructions;
mod issue;
mod modes;
mod review;
mod task;
mod workspace;

use belay_protocol::api::WorkKind;
use belay_protocol::worker::Workspace;

pub use self::instructions::{instructions, unfinished_work_reminder};
pub use self::modes::MISSING_PLAN_REMINDER;
use crate::Result;
use crate::db::conversations::Conversation;
use crate::db::files;
use crate::db::identity::actors;
use crate::db::runs::inputs::{InputState, PendingInput};
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::services::authz::untrusted;
use crate::services::memory::{self, reflection};
use crate::services::prompt_format;
use crate::store::Db;

const MAX_LISTED_FILES: u32 = 40;

/// Whether a run continues an earlier CLI session, which has already seen the task and the thread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SessionStart {
    New,
    Resumed,
}

/// Builds the first input of a run. `resumed` is whether the run continues a CLI session.
pub fn build(
    db: &Db,
    item: &WorkItem,
    resumed: bool,
    pending: &[PendingInput],
    workspace: Option<&Workspace>,
) -> Result<String> {
    let session = if resumed {
        SessionStart::Resumed
    } else {
        SessionStart::New
    };
    let conversation: Conversation = db.get(item.conversation)?;
    let task = item.task.map(|task| db.get::<Task>(task)).transpose()?;
    let (opening, closing) = match (&task, item.kind) {
        (Some(task), WorkKind::Review) => (review::opening(db, task)?, review::CLOSING),
        (Some(task), _) => (task::opening(db, task, session, pending)?, task::CLOSING),
        (None, WorkKind::Reflection) => (
            reflection::opening(db, item, &conversation)?,
            reflection::CLOSING,
        ),
        (None, _) => (
            conversation::opening(db, item, &conversation, session)?,
            conversation::CLOSING,
        ),
    };

    let mut sections = vec![opening];
    sections.extend(untrusted::safety_instruction(db, item)?);
    if session == SessionStart::New
        && let Some(task) = &task
        && let Some(issue) = issue::find_readable(db, item, task)?
    {
        sections.push(issue::section(db, &issue)?);
    }
    // The name is not in the instructions, so that agents of one role share a provider's cache.
    let name = actors::name(db, item.agent)?;
    sections.push(format!("## Your name\n\nYou are {name}."));
    if item.kind != WorkKind::Reflection {
        sections.extend(memory::prompt_section(
            db,
            item,
            &conversation,
            task.as_ref(),
            pending,
        )?);
    }
    sections.extend(modes::plan_section(db, task.as_ref(), session)?);
    let special = modes::instructions(db, item)?;
    match &special {
        Some(special) => sections.push(special.folder.to_owned()),
        None => sections.extend(workspace::section(db, item, task.as_ref(), workspace)?),
    }
    if session == SessionStart::New {
        sections.extend(files_section(db, &conversation)?);
        sections.extend(history::section(db, conversation.id, pending)?);
    }
    sections.extend(pending_inputs_section(pending, session));
    sections.push(
        special
            .map_or(closing, |special| special.closing)
            .to_owned(),
    );
    Ok(sections.join("\n\n") + "\n")
}

fn files_section(db: &Db, conversation: &Conversation) -> Result<Option<String>> {
    let files = files::list_latest(db, conversation.id, MAX_LISTED_FILES)?;
    if files.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "## Files\n{}",
        prompt_format::format_file_list(&files)
    )))
}

fn pending_inputs_section(pending: &[PendingInput], session: SessionStart) -> Option<String> {
    if pending.is_empty() {
        return None;
    }
    let mut paragraphs = vec!["## New for you"];
    if session == SessionStart::Resumed
        && pending
            .iter()
            .any(|input| input.state == InputState::Delivered)
    {
        paragraphs
            .push("Your last turn was interrupted, so you may have seen some of this already.");
    }
    paragraphs.extend(pending.iter().map(|input| input.text.as_str()));
    Some(paragraphs.join("\n\n"))
}
