//! The reply to `/status`.

use belay_protocol::api::Lifecycle;
use belay_protocol::ids::ActorId;

use super::context::CommandContext;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors;
use crate::db::runs;
use crate::db::runs::sessions::{self, NextLaunch};
use crate::db::spending::usage;
use crate::db::tasks::Task;
use crate::services::runs::context_usage;
use crate::services::scheduler::waiting;
use crate::store::Db;

/// Everyone in the conversation reads the reply, so it is written for a viewer with no memberships.
const ANY_READER: ActorId = ActorId(uuid::Uuid::nil());

pub fn report(context: &CommandContext) -> Result<String> {
    let mut paragraphs = Vec::new();
    if let Some(task) = &context.task {
        paragraphs.push(describe_task(context.tx, task)?);
    }
    for agent in context.target_agents()? {
        paragraphs.push(describe_agent(context, &agent)?);
    }
    if paragraphs.is_empty() {
        return Ok("No agent takes part in this conversation.".to_owned());
    }
    Ok(paragraphs.join("\n\n"))
}

fn describe_task(db: &Db, task: &Task) -> Result<String> {
    let Task {
        state,
        attempts,
        max_attempts,
        ..
    } = task;
    let assignee = actors::maybe_name(db, task.assignee)?.unwrap_or_else(|| "nobody".to_owned());
    let used = usage::total_for_task(db, task.id)?;
    let cost = if used.is_cost_unknown() {
        "an unknown amount of money".into()
    } else {
        used.format_cost()
    };
    let mut sentences = vec![
        format!("{} is {state}, and assigned to {assignee}.", task.key()),
        format!(
            "It has used {attempts} of {max_attempts} attempts, {} tokens and {cost}.",
            used.tokens()
        ),
    ];
    if let Some(reason) = waiting::for_task(db, ANY_READER, task)? {
        sentences.push(reason.detail);
    }
    Ok(sentences.join(" "))
}

fn describe_agent(context: &CommandContext, agent: &Agent) -> Result<String> {
    let db = context.tx;
    let conversation = context.conversation.id;
    let item = context.find_unfinished_item(agent.id)?;
    let activity = match (runs::find_live_for_agent(db, agent.id)?, &item) {
        (Some(run), _) if run.conversation == conversation => match run.step_tool {
            Some(tool) => format!("is working here, with {tool}."),
            None => "is working here.".to_owned(),
        },
        (_, Some(_)) => "has work waiting here.".to_owned(),
        (Some(_), None) => "is busy with other work.".to_owned(),
        (None, None) if agent.lifecycle == Lifecycle::Running => "is idle.".to_owned(),
        (None, None) => format!("is {}.", agent.lifecycle),
    };
    let mut sentences = vec![format!("{} {activity}", agent.name)];

    // If the item belongs to a task, the task's paragraph already gives the reason.
    if let Some(item) = item
        && item.task.is_none()
        && let Some(reason) = waiting::for_item(db, ANY_READER, &item)?
    {
        sentences.push(reason.detail);
    }
    if let Some(session) = sessions::find(db, agent.id, conversation)? {
        match session.next {
            NextLaunch::Resume => {
                sentences.extend(context_usage::describe(session.used, session.size))
            }
            NextLaunch::Compact => sentences.push("Its session will be compacted.".to_owned()),
            NextLaunch::Reset => sentences.push("It will start a new session.".to_owned()),
        }
    }
    Ok(sentences.join(" "))
}
