//! What a read-only run or a follow-up is told, and a task's implementation plan.

use belay_protocol::api::{ApprovalState, TaskState, WorkKind};

use super::{SessionStart, conversation};
use crate::Result;
use crate::db::approvals;
use crate::db::runs::RunMode;
use crate::db::runs::work_items::WorkItem;
use crate::db::tasks::Task;
use crate::services::prompt_format::{append_quote, truncate_with_ellipsis};
use crate::services::run_modes;
use crate::store::Db;

const MAX_PLAN_BYTES: usize = 64 * 1024;

const READ_ONLY_FOLDER: &str = "## Your folder\n\nThis task is read-only until a person approves \
    its implementation plan. Read and search, but do not edit files, build, run tests or delegate. \
    Download any attached file to the temporary folder.";
const PLANNING_CLOSING: &str = "Do not do the work yet, and do not call `complete_task`. End your \
    turn with your whole implementation plan in Markdown, starting with a heading: what you will \
    change and where, and how you will check it. That last text goes to a person, and you will be \
    woken with their decision. If you need an answer first, call `request_input`.";
pub const MISSING_PLAN_REMINDER: &str = "Your turn ended without an implementation plan. Write the \
    whole plan now as your last text. If you end another turn without one, this attempt fails.";

const FOLLOW_UP_FOLDER: &str = "## Your folder\n\nYou have completed this task, and your folder \
    holds its result. If you were asked a question, only answer it, and the task stays completed. \
    Edit files only if you were asked for a change: Belay then checks the result and has it \
    reviewed again. Call `complete_task` only if the task needs a new summary.";

/// What replaces the usual section about the folder, and the closing line.
pub struct Instructions {
    pub folder: &'static str,
    pub closing: &'static str,
}

/// `None` for a normal run.
pub fn instructions(db: &Db, item: &WorkItem) -> Result<Option<Instructions>> {
    let (folder, closing) = match (run_modes::for_item(db, item)?, item.kind) {
        (RunMode::Normal, _) => return Ok(None),
        (RunMode::ReadOnly, WorkKind::Task) => (READ_ONLY_FOLDER, PLANNING_CLOSING),
        (RunMode::ReadOnly, _) => (READ_ONLY_FOLDER, conversation::CLOSING),
        (RunMode::FollowUp, _) => (FOLLOW_UP_FOLDER, conversation::CLOSING),
    };
    Ok(Some(Instructions { folder, closing }))
}

/// The task's latest plan, unless the session that wrote it simply goes on.
pub fn plan_section(db: &Db, task: Option<&Task>, session: SessionStart) -> Result<Option<String>> {
    let Some(task) = task else { return Ok(None) };
    if session == SessionStart::Resumed && task.state != TaskState::Open {
        return Ok(None);
    }
    let Some(plan) = approvals::find_plan(db, task)? else {
        return Ok(None);
    };
    let heading = match plan.state {
        ApprovalState::Allowed => "The approved implementation plan",
        _ => "The last implementation plan, which is not approved",
    };
    let markdown = truncate_with_ellipsis(&plan.detail.unwrap_or_default(), MAX_PLAN_BYTES);
    let mut text = format!("## {heading}\n\n{markdown}");
    append_quote(&mut text, "The comments on it:\n\n", plan.remark.as_deref());
    Ok(Some(text))
}
