//! Which events give an agent something to reflect on.

use belay_protocol::api::{MessageKind, TaskState};
use belay_protocol::ids::MessageId;
use belay_protocol::limits::clip;

use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::conversations::messages::Message;
use crate::db::identity::actors::Actor;
use crate::db::memory::reflections;
use crate::db::tasks::Task;
use crate::db::tasks::lifecycle::Cause;
use crate::services::authz::{access, untrusted};
use crate::services::conversation_info;
use crate::services::memory::reflection;
use crate::store::{Db, Tx};

const LESSON_BYTES: usize = 1500;

pub fn record_state_change_lesson(tx: &Tx, task: &Task, to: TaskState) -> Result<()> {
    let (what, words) = match (to, task.cause) {
        (TaskState::Completed, _) => ("It was completed.", &task.summary),
        (TaskState::Blocked, _) => ("It was blocked.", &task.reason),
        (TaskState::Open, Cause::Retry) => ("An attempt failed.", &task.reason),
        (TaskState::Open, Cause::Rejected) => ("Your result was rejected.", &task.reason),
        (TaskState::Open, Cause::Conflict) => ("It could not be merged.", &task.reason),
        _ => return Ok(()),
    };
    learn(tx, task, what, words.as_deref().unwrap_or_default())
}

pub fn record_correction_lesson(tx: &Tx, message: MessageId) -> Result<()> {
    let message: Message = tx.get(message)?;
    let Some(author) = message.author.filter(|_| message.kind == MessageKind::Text) else { return Ok(()) };
    let Some(task) = conversation_info::task_of(tx, &tx.get(message.conversation)?)? else { return Ok(()) };
    let author: Actor = tx.get(author)?;
    match assigned_agent(tx, &task)? {
        Some(agent) if !author.is_agent() && access::directs(tx, &author, &agent)? => {
            learn(tx, &task, &format!("{} wrote in its thread:", author.name), &message.body)
        }
        _ => Ok(()),
    }
}

fn assigned_agent(db: &Db, task: &Task) -> Result<Option<Agent>> {
    Ok(task.assignee.map(|assignee| agents::find(db, assignee)).transpose()?.flatten())
}

/// Nothing is learned from untrusted work, since notes reach runs that have no such bounds.
fn learn(tx: &Tx, task: &Task, what: &str, words: &str) -> Result<()> {
    let Some(agent) = assigned_agent(tx, task)? else { return Ok(()) };
    if untrusted::trigger_of(tx, task)?.is_some() {
        return Ok(());
    }
    let lesson = format!("### {}: {}\n\n{what} {}", task.key(), clip(&task.title, 200), clip(words, LESSON_BYTES));
    reflections::learn(tx, agent.id, task.project, lesson.trim_end())?;
    reflection::arm(tx, agent.id)
}
