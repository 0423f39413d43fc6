//! The opening and closing of the prompt for reviewing a completed task.

use crate::Result;
use crate::db::identity::actors;
use crate::db::tasks::Task;
use crate::services::prompt_format::append_quote;
use crate::store::Db;

pub const CLOSING: &str = "Check the work itself, not only its summary. Then call `verify_task`, \
                           or `reject_task` with what must change.";

pub fn opening(db: &Db, task: &Task) -> Result<String> {
    let completer = actors::maybe_name(db, task.completer)?.unwrap_or_default();
    let description = super::task::describe(db, task)?;
    let mut text = format!("Review this task, which {completer} has completed.\n\n{description}");
    append_quote(&mut text, "## The summary\n\n", task.summary.as_deref());
    Ok(text)
}
