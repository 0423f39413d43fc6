//! Chooses a run's model and effort, and records what its CLI really uses.
//!
//! Each of the two comes from the first of these that has it: the task, the project's retry model
//! for the agent's runtime, the agent.

use belay_protocol::api::{Effort, WorkKind};
use belay_protocol::worker::ModelInUse;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::conversations::messages;
use crate::db::projects::Project;
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run, sessions};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::conversation_info;
use crate::store::{Db, Tx};

/// `None` leaves the choice to the CLI.
pub struct ModelSettings {
    pub model: Option<String>,
    pub effort: Option<Effort>,
}

pub fn for_agent(agent: &Agent) -> ModelSettings {
    ModelSettings {
        model: agent.model.clone(),
        effort: agent.effort,
    }
}

/// A reply in a task's thread continues the task's session, so it keeps the task's settings. A
/// reviewer has its own.
pub fn for_item(db: &Db, agent: &Agent, item: &WorkItem) -> Result<ModelSettings> {
    let task = match (item.kind, item.task) {
        (WorkKind::Task, Some(task)) => Some(db.get::<Task>(task)?),
        (WorkKind::Conversation, _) => {
            conversation_info::find_task(db, &db.get(item.conversation)?)?
                .filter(|task| task.assignee == Some(agent.id))
        }
        _ => None,
    };
    match task {
        Some(task) => for_task(db, agent, &task),
        None => Ok(for_agent(agent)),
    }
}

pub fn for_task(db: &Db, agent: &Agent, task: &Task) -> Result<ModelSettings> {
    let attempt = task.next_run_attempt();
    let mut retry = None;
    if attempt > 1 {
        let mut project: Project = db.get(task.project)?;
        retry = project.retry_models.0.remove(&agent.runtime);
    }
    let retry = retry
        .filter(|retry| attempt >= retry.first_attempt())
        .unwrap_or_default();
    Ok(ModelSettings {
        model: task.model.clone().or(retry.model).or(agent.model.clone()),
        effort: task.effort.or(retry.effort).or(agent.effort),
    })
}

/// A resumed session keeps its last model and effort unless the launch names others, and a CLI
/// cannot be asked for its user's default. So a run that goes back to a default starts a new session.
pub fn reset_session_for_defaults(tx: &Tx, run: &Run) -> Result<()> {
    let Some(session) = sessions::find(tx, run.agent, run.conversation)? else {
        return Ok(());
    };
    if (session.model.is_some() && run.model.is_none())
        || (session.effort.is_some() && run.effort.is_none())
    {
        sessions::delete(tx, run)?;
    }
    Ok(())
}

/// Stores a CLI's report. If the CLI did not apply the effort, the conversation is told, once for
/// each session and choice.
pub fn record_in_use(tx: &Tx, run: &Run, used: &ModelInUse) -> Result<()> {
    runs::set_model_in_use(tx, run.id, used)?;
    let Some(effort) = tx.get::<Run>(run.id)?.unapplied_effort() else {
        return Ok(());
    };
    let session = sessions::find(tx, run.agent, run.conversation)?;
    if session.is_some_and(|session| session.model == run.model && session.effort == run.effort) {
        return Ok(());
    }
    let model = match used.model.as_str() {
        "" => String::new(),
        model => format!(" for the model {model}"),
    };
    let instead = match &used.effort {
        Some(other) => format!("the effort `{other}`"),
        None => "the CLI's own setting".to_owned(),
    };
    let notice = format!(
        "The runtime {} cannot set the effort `{effort}`{model}, so {} works with {instead}.",
        run.runtime,
        tx.get::<Agent>(run.agent)?.name
    );
    messages::append_notice(tx, Initiator::System, run.conversation, notice)
}
