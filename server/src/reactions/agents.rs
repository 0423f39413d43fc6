//! Reactions to changes in an agent's lifecycle, in its worker, and in what it may access.

use belay_protocol::api::{ActorStatus, Lifecycle, WorkState};
use belay_protocol::ids::{ActorId, ConversationId};
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::{self, Agent, AgentTransition};
use crate::db::conversations::questions;
use crate::db::identity::actors;
use crate::db::projects::{self, Project};
use crate::db::reads::visibility;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::waits;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::db::{runs, secrets};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::run_control;
use crate::services::runs::exit;
use crate::store::Tx;

/// Tells the agent's worker to start or stop the agent.
pub fn send_lifecycle_command(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    let Some(worker) = agent.worker else {
        return Ok(());
    };
    let action = match agent.lifecycle {
        Lifecycle::Starting => Action::StartAgent(run_control::start_agent_command(agent)),
        Lifecycle::Stopping | Lifecycle::Failed => {
            if let Some(run) = runs::find_live_for_agent(tx, agent.id)? {
                run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
            }
            Action::StopAgent(StopAgent {
                generation: agent.generation.cast_unsigned(),
            })
        }
        Lifecycle::Running | Lifecycle::Stopped | Lifecycle::Archived => return Ok(()),
    };
    command_log::append(tx, worker, agent.id.0, None, action)
}

/// Drops an archived agent's pending input, cancels its work and removes it from its tasks.
pub fn release_archived_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    if tx.get::<actors::Actor>(agent.id)?.status == ActorStatus::Active {
        actors::set_status(tx, agent.id, ActorStatus::Archived)?;
    }
    for input in inputs::list_pending_for_agent(tx, agent.id)? {
        inputs::advance(tx, initiator, &input, InputState::Dropped)?;
    }
    for item in work_items::list_unfinished_for_agent(tx, agent.id)? {
        run_control::withdraw(tx, initiator, &item, WorkState::Canceled)?;
    }
    for task in tasks::list_needing_actor(tx, agent.id)? {
        remove_from_task(tx, initiator, &task, agent.id)?;
    }
    Ok(())
}

/// Removes an actor from a task, as its reviewer or else as its assignee.
pub fn remove_from_task(tx: &Tx, initiator: Initiator, task: &Task, actor: ActorId) -> Result<()> {
    if task.reviewer == Some(actor) {
        tasks::set_reviewer(tx, initiator, task.id, None)
    } else {
        tasks::unassign(tx, initiator, task.id)
    }
}

pub fn clean_up_finished_work_item(tx: &Tx, initiator: Initiator, item: &WorkItem) -> Result<()> {
    waits::clear(tx, item.id)?;
    secrets::delete_grants(tx, item.id)?;
    for question in questions::list_open_for_item(tx, item.id)? {
        questions::close(tx, initiator, &question, None)?;
    }
    Ok(())
}

/// Removes everyone who can no longer see a project from its tasks, and fences their runs there.
pub fn cancel_work_without_project_access(
    tx: &Tx,
    initiator: Initiator,
    project: &Project,
) -> Result<()> {
    if !project.private {
        return Ok(());
    }
    for actor in projects::list_non_members(tx, project)? {
        for task in tasks::list_needing_actor(tx, actor)?
            .iter()
            .filter(|task| task.project == project.id)
        {
            remove_from_task(tx, initiator, task, actor)?;
        }
        cancel_inaccessible_work(tx, initiator, actor)?;
    }
    Ok(())
}

pub fn cancel_work_without_conversation_access(
    tx: &Tx,
    initiator: Initiator,
    conversation: ConversationId,
) -> Result<()> {
    for item in work_items::list_unfinished_in_conversation(tx, conversation)? {
        cancel_inaccessible_work(tx, initiator, item.agent)?;
    }
    Ok(())
}

/// Drops an agent's pending input and cancels its work in the conversations that it cannot see.
fn cancel_inaccessible_work(tx: &Tx, initiator: Initiator, agent: ActorId) -> Result<()> {
    for input in inputs::list_pending_for_agent(tx, agent)? {
        if !visibility::can_see_conversation(tx, agent, input.conversation)? {
            inputs::advance(tx, initiator, &input, InputState::Dropped)?;
        }
    }
    for item in work_items::list_unfinished_for_agent(tx, agent)? {
        if !visibility::can_see_conversation(tx, agent, item.conversation)? {
            run_control::withdraw(tx, initiator, &item, WorkState::Canceled)?;
        }
    }
    Ok(())
}

/// A worker's owner decides what runs on it, so unsharing it also affects agents already there.
pub fn fail_agents_without_worker_access(
    tx: &Tx,
    initiator: Initiator,
    worker: &Worker,
) -> Result<()> {
    for agent in agents::list_on_worker(tx, worker.id)? {
        let transition = AgentTransition::Fail(format!(
            "Its owner may no longer place agents on the worker {}.",
            worker.name
        ));
        if !access::can_place_agents(agent.owner, worker)
            && agent.after(&transition) == Some(Lifecycle::Failed)
        {
            agents::apply(tx, initiator, agent.id, transition)?;
        }
    }
    Ok(())
}

/// No report will ever come from a revoked worker, so the server ends its runs itself.
pub fn fence_revoked_worker(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    for run in runs::list_live_on_worker(tx, worker.id)? {
        exit::fence(tx, initiator, run.id)?;
    }
    for agent in agents::list_on_worker(tx, worker.id)? {
        let transition = AgentTransition::Fail(format!(
            "Its worker {} was revoked. Move it to another.",
            worker.name
        ));
        if agent.can(&transition) {
            agents::apply(tx, initiator, agent.id, transition)?;
        }
    }
    tx.run_reactions_without_dispatch()?;
    command_log::drop_for_worker(tx, worker.id)
}
