//! Reactions that record lessons: the events that an agent later reflects on to update its notes.

use belay_protocol::api::{MessageKind, TaskState};
use belay_protocol::ids::MessageId;
use belay_protocol::limits::truncate;

use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::conversations::messages::Message;
use crate::db::identity::actors::Actor;
use crate::db::memory::reflections;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::AttemptCause;
use crate::services::authz::{access, untrusted};
use crate::services::conversation_info;
use crate::services::memory::reflection;
use crate::store::{Db, Tx};

const MAX_LESSON_BYTES: usize = 1500;

pub fn record_state_change_lesson(tx: &Tx, task: &Task, to: TaskState) -> Result<()> {
    let (headline, detail) = match (to, task.cause) {
        (TaskState::Completed, _) => ("It was completed.", &task.summary),
        (TaskState::Blocked, _) => ("It was blocked.", &task.reason),
        (TaskState::Open, AttemptCause::Retry) => ("An attempt failed.", &task.reason),
        (TaskState::Open, AttemptCause::Rejected) => ("Your result was rejected.", &task.reason),
        (TaskState::Open, AttemptCause::Conflict) => ("It could not be merged.", &task.reason),
        _ => return Ok(()),
    };
    record_lesson(tx, task, headline, detail.as_deref().unwrap_or_default())
}

/// Records a message in a task's thread, if its author is a person who may direct the task's agent.
pub fn record_correction_lesson(tx: &Tx, message: MessageId) -> Result<()> {
    let message: Message = tx.get(message)?;
    if message.kind != MessageKind::Text {
        return Ok(());
    }
    let Some(author) = message.author else {
        return Ok(());
    };
    let Some(task) = conversation_info::find_task(tx, &tx.get(message.conversation)?)? else {
        return Ok(());
    };
    let author: Actor = tx.get(author)?;
    if !author.is_agent()
        && let Some(agent) = find_assigned_agent(tx, &task)?
        && access::can_direct(tx, &author, &agent)?
    {
        record_lesson(
            tx,
            &task,
            &format!("{} wrote in its thread:", author.name),
            &message.body,
        )?;
    }
    Ok(())
}

fn find_assigned_agent(db: &Db, task: &Task) -> Result<Option<Agent>> {
    let Some(assignee) = task.assignee else {
        return Ok(None);
    };
    agents::find(db, assignee)
}

/// Records nothing for untrusted work, because notes reach runs that are not restricted.
fn record_lesson(tx: &Tx, task: &Task, headline: &str, detail: &str) -> Result<()> {
    let Some(agent) = find_assigned_agent(tx, task)? else {
        return Ok(());
    };
    if untrusted::find_trigger(tx, task)?.is_some() {
        return Ok(());
    }
    let lesson = format!(
        "### {}: {}\n\n{headline} {}",
        task.key(),
        truncate(&task.title, 200),
        truncate(detail, MAX_LESSON_BYTES)
    );
    reflections::add_lesson(tx, agent.id, task.project, lesson.trim_end())?;
    reflection::schedule(tx, agent.id)
}
