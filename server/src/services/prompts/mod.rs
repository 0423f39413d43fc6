//! What a run is told of its work. A brief is made from what is true now, so that a launch which follows a crash
//! says all that the lost one did.

pub mod history;

use std::fmt::Write;

use belay_protocol::api::{ConversationKind, TaskState, WorkKind};
use belay_protocol::worker::Workspace;
use belay_protocol::worker::workspace::Checkout;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::Conversation;
use crate::db::identity::actors;
use crate::db::repositories::{changes, settings};
use crate::db::runs::inputs::{Input, InputState};
use crate::db::runs::work_items::Item;
use crate::db::tasks::lifecycle::Cause;
use crate::db::tasks::{self, Task};
use crate::db::{files, issues, projects};
use crate::services::authz::untrusted;
use crate::services::memory::reflection;
use crate::services::prompt_format::{listed, quote, standings};
use crate::services::{conversation_info, memory, task_graph};
use crate::store::Db;

const LISTED_FILES: u32 = 40;

pub fn instructions(agent: &Agent) -> String {
    let mut text = format!(
        "You are {}, an agent on a team of people and agents that works through Belay. Nobody is watching your \
         output: people read the threads, and your `belay` tools are how you reach them.\n\
         - A task ends only when you call `complete_task` with a summary, or `block_task` with a reason. Check your \
         work before you complete it.\n\
         - To ask a person something, call `request_input`. To hand work on, call `create_task` with an assignee and \
         then `wait_for_tasks`, or `create_plan` for several steps. After either, end your turn: you will be woken in this same session. Never poll or \
         sleep for something in Belay.\n\
         - You start each task knowing only its brief and your notes. Save what will help next time with `remember`.\n\
         - In a conversation, the last text of your turn is posted as your reply.\n\
         - Messages reach you inside <message> tags, also in the middle of a turn. `@name` wakes another agent and \
         costs money, so mention one only when you need something of it.\n",
        agent.name
    );
    if !agent.instructions.trim().is_empty() {
        let _ = write!(text, "\n{}\n", agent.instructions);
    }
    text
}

/// The first input of a run. A resumed session has seen the task and the thread already.
pub fn brief(db: &Db, item: &Item, resumed: bool, owed: &[Input], checkout: Option<&Workspace>) -> Result<String> {
    let conversation: Conversation = db.get(item.conversation)?;
    let task = item.task.map(|task| db.get::<Task>(task)).transpose()?;
    let (opening, closing) = match (&task, item.kind) {
        (Some(task), WorkKind::Review) => (
            review(db, task)?,
            "Check the work itself, not only its summary. Then call `verify_task`, or `reject_task` with what must \
             change.",
        ),
        (Some(task), _) => (
            work_on(db, task, resumed, owed.iter().any(|input| input.message.is_none()))?,
            "When the work is done and checked, call `complete_task`. If it cannot be done, call `block_task`.",
        ),
        (None, WorkKind::Reflection) => (reflection::opening(db, item, &conversation)?, reflection::CLOSING),
        (None, _) => {
            (talk_in(db, item, &conversation, resumed)?, "The last text of your turn is posted as your reply.")
        }
    };

    let mut parts = vec![opening];
    parts.extend(untrusted::warning(db, item)?);
    if item.kind != WorkKind::Reflection {
        parts.extend(memory::for_brief(db, item, &conversation, task.as_ref(), owed)?);
    }
    parts.extend(folder(db, item, task.as_ref(), checkout)?.map(|text| format!("## Your folder\n\n{text}")));
    if !resumed {
        let files = listed(&files::latest(db, conversation.id, LISTED_FILES)?);
        parts.extend((!files.is_empty()).then(|| format!("## Files\n{files}")));
        parts.extend(history::of(db, conversation.id, owed)?.map(|history| format!("## Said so far\n\n{history}")));
    }
    if !owed.is_empty() {
        parts.push("## New for you".to_owned());
        if resumed && owed.iter().any(|input| input.state == InputState::Delivered) {
            parts.push("Your last turn was cut short, so you may have seen some of this already.".to_owned());
        }
        parts.extend(owed.iter().map(|input| input.text.clone()));
    }
    parts.push(closing.to_owned());
    Ok(parts.join("\n\n") + "\n")
}

/// What the folder holds, and what becomes of the work in it.
fn folder(db: &Db, item: &Item, task: Option<&Task>, workspace: Option<&Workspace>) -> Result<Option<String>> {
    let base = task.map(|task| changes::of(db, task.id)).transpose()?.flatten().and_then(|changes| changes.base);
    let checkout = workspace.and_then(|workspace| workspace.checkout.as_ref());
    let mut parts = Vec::from_iter(checkout.map(|checkout| match (item.kind, checkout) {
        (WorkKind::Task, _) => "It is a git worktree on this task's own branch. Commit as you like. Do not push or switch \
             branches: on `complete_task`, whatever is left is committed, and the branch is published. If `git status` \
             shows a merge in progress, resolve its conflicts first."
            .to_owned(),
        (WorkKind::Review, _) => format!(
            "It is a disposable checkout of the commit to review. `git diff origin/{}...HEAD` shows the change. Nothing \
             that you edit here is kept.",
            base.as_deref().unwrap_or("HEAD")
        ),
        (_, Checkout::Branch(_)) => "It is the task's worktree. Only answer: changes made now are not checked.".to_owned(),
        (_, Checkout::Disposable(_)) => "It is a disposable checkout of the project's repository. Nothing is published \
             from it, so create a task for a change that should be kept."
            .to_owned(),
    }));
    if let Some(task) = task.filter(|_| item.kind == WorkKind::Task)
        && let Some(check) = settings::of(db, task.project)?.check_of(task)
    {
        let check = check.replace('\n', "\n    ");
        parts.push(format!("The task is completed only if this check then passes there:\n\n    {check}"));
    }
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

fn heading(db: &Db, task: &Task) -> Result<String> {
    let mut text = format!("# {}: {}\n\nProject: {}.", task.key(), task.title, projects::name(db, task.project)?);
    let _ = write!(text, " Created by {}.", actors::name(db, task.creator)?);
    if let Some(issue) = task.issue {
        let _ = write!(text, " It comes of the issue {}.", issues::key_of(db, issue)?);
    }
    if !task.description.is_empty() {
        let _ = write!(text, "\n\n{}", task.description);
    }
    Ok(text)
}

/// `woken` is whether it parked, and is owed the results that it waited for.
fn work_on(db: &Db, task: &Task, resumed: bool, woken: bool) -> Result<String> {
    let key = task.key();
    // A task that comes back may have been edited, so only a run that merely goes on is spared its text.
    let mut text = match task.state {
        TaskState::Running if resumed => format!("Go on with {key} from where you were. Do not redo what is done."),
        _ => format!("This task is assigned to you.\n\n{}", heading(db, task)?),
    };
    let inputs = if woken { task_graph::needed(db, task.id)? } else { task_graph::inputs_of(db, task.id)? };
    if !inputs.is_empty() && (task.state == TaskState::Open || !resumed) {
        let _ = write!(text, "\n\n## The tasks that it builds on{}", standings(&inputs));
    }
    if task.state == TaskState::Running && !resumed && !woken {
        text += "\n\nAn earlier run was cut short. Look at what it left in this folder before you begin.";
    }
    let comeback = match task.cause {
        Cause::New | Cause::Reassigned | Cause::Unsealed | Cause::Unmerged => None,
        Cause::Conflict => {
            Some("It could not be merged. Its base branch is now merged into your folder, conflicts and all.")
        }
        Cause::Retry => Some("The last attempt failed."),
        Cause::Rejected => Some("The result was rejected."),
        Cause::FollowUp => Some("It was completed, and a person has written in its thread since."),
        Cause::Unblocked => Some("It was blocked, and a person has let it go on."),
        Cause::Reopened => Some("It was opened again."),
    };
    if let Some(comeback) = comeback.filter(|_| task.state == TaskState::Open || !resumed) {
        let _ = write!(text, "\n\n## Why it is back\n\n{comeback}");
        quote(&mut text, "", task.reason.as_deref());
        quote(&mut text, "The last summary was:\n\n", task.summary.as_deref());
    }
    Ok(text)
}

fn review(db: &Db, task: &Task) -> Result<String> {
    let completer = actors::maybe_name(db, task.completer)?.unwrap_or_default();
    let mut text = format!("Review this task, which {completer} has completed.\n\n{}", heading(db, task)?);
    quote(&mut text, "## The summary\n\n", task.summary.as_deref());
    Ok(text)
}

fn talk_in(db: &Db, item: &Item, conversation: &Conversation, resumed: bool) -> Result<String> {
    let (name, topic) = conversation_info::title(db, conversation, item.agent)?;
    let mut text = match conversation.kind {
        ConversationKind::Channel => format!("You are wanted in the channel #{name}."),
        ConversationKind::Dm => format!("You are in a direct conversation with {name}."),
        ConversationKind::Reflection => format!("You are wanted in the thread of this: {topic}"),
        kind => format!("You are wanted in the thread of the {kind} {name}: {topic}"),
    };
    if resumed {
        text += " Go on from where you were.";
    } else if let Some(task) = tasks::by_key(db, item.org, &name)?.filter(|task| task.conversation == conversation.id) {
        quote(&mut text, "", Some(&task.description));
    } else if let Some(issue) = issues::by_key(db, item.org, &name)?.filter(|it| it.conversation == conversation.id) {
        quote(&mut text, "", Some(&issue.description));
    }
    Ok(text)
}

pub fn reminder(item: &Item) -> String {
    let key = item.task_key.as_deref().unwrap_or_default();
    let calls = match item.kind {
        WorkKind::Review => "Call `verify_task` or `reject_task`.",
        _ => "If it is done, call `complete_task`. If it cannot be done, call `block_task`. Otherwise go on with it.",
    };
    format!(
        "Your turn ended, but {key} is not finished. {calls} If you need an answer, call `request_input`. \
         Another turn with no such call fails this attempt."
    )
}
