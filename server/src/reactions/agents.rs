//! Reactions to changes in an agent's lifecycle, in its worker, and in what it may access.

use belay_protocol::api::{ActorStatus, Lifecycle, TaskState, WorkState};
use belay_protocol::ids::{ActorId, ConversationId, ProjectId};
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use super::cascades;
use crate::Result;
use crate::db::agents::{self, Agent, AgentTransition};
use crate::db::conversations::{messages, questions};
use crate::db::identity::actors;
use crate::db::projects::Project;
use crate::db::reads::{scheduling, visibility};
use crate::db::runs::waits;
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::db::{runs, secrets};
use crate::domain_events::{Cascade, Initiator};
use crate::services::authz::access;
use crate::services::run_control;
use crate::services::runs::exit;
use crate::services::scheduler::team_queue;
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
    release_conversations(tx, initiator, agent.id)?;
    team_queue::request_dispatch_for_teammates(tx, agent.id)?;
    cascades::start(tx, initiator, Cascade::ReleaseTasks(agent.id))
}

fn is_active(tx: &Tx, actor: ActorId) -> Result<bool> {
    Ok(tx.get::<actors::Actor>(actor)?.status == ActorStatus::Active)
}

pub fn may_work_in(tx: &Tx, actor: ActorId, conversation: ConversationId) -> Result<bool> {
    Ok(is_active(tx, actor)? && visibility::has_conversation_access(tx, actor, conversation)?)
}

/// Removes an actor from a task that it may no longer work on, as its reviewer or its assignee.
pub fn release_task(tx: &Tx, initiator: Initiator, actor: ActorId, task: &Task) -> Result<()> {
    if may_work_in(tx, actor, task.conversation)? {
        return Ok(());
    }
    for item in work_items::list_unfinished_in_conversation(tx, task.conversation)? {
        if item.agent == actor {
            run_control::withdraw(tx, initiator, &item, WorkState::Canceled)?;
        }
    }
    if task.reviewer == Some(actor) && task.needs_reviewer() {
        let name = actors::name(tx, actor)?;
        let notice = format!("{name} can no longer review this task, so it has no reviewer.");
        messages::append_notice(tx, initiator, task.conversation, notice)?;
        tasks::set_reviewer(tx, initiator, task.id, None)?;
    } else if task.assignee == Some(actor) && task.needs_assignee() {
        tasks::unassign(tx, initiator, task.id)?;
    }
    Ok(())
}

/// Cancels a work item whose agent may no longer work in its conversation.
pub fn release_work_item(tx: &Tx, initiator: Initiator, item: &WorkItem) -> Result<()> {
    if work_items::is_final(item.state) || may_work_in(tx, item.agent, item.conversation)? {
        return Ok(());
    }
    run_control::withdraw(tx, initiator, item, WorkState::Canceled)
}

/// Drops an agent's pending input in a conversation that it may no longer work in.
pub fn release_inputs(
    tx: &Tx,
    initiator: Initiator,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<()> {
    if may_work_in(tx, agent, conversation)? {
        return Ok(());
    }
    cascades::start(tx, initiator, Cascade::DropInputs(agent, conversation))
}

/// Ends an agent's run, turns and pending input in the conversations that it may no longer work in.
fn release_conversations(tx: &Tx, initiator: Initiator, agent: ActorId) -> Result<()> {
    if let Some(run) = runs::find_live_for_agent(tx, agent)? {
        release_work_item(tx, initiator, &tx.get(run.item)?)?;
    }
    cascades::start(tx, initiator, Cascade::ReleaseInputs(agent))?;
    cascades::start(tx, initiator, Cascade::ReleaseTurns(agent))
}

/// A finished task keeps an assignee or a reviewer who leaves. This removes them once the task needs
/// them again, and returns the task as it is then.
pub fn remove_departed_from_task(tx: &Tx, task: Task) -> Result<Task> {
    let needed = match task.state {
        TaskState::Open => [task.reviewer, task.assignee],
        TaskState::Checking | TaskState::Completed => [task.reviewer, None],
        _ => return Ok(task),
    };
    for actor in needed.into_iter().flatten() {
        release_task(tx, Initiator::System, actor, &task)?;
    }
    tx.get(task.id)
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
    // Runs do not wait for the cascade, because they could go on reading the project.
    for item in scheduling::list_active_items_of_non_members(tx, project)? {
        release_work_item(tx, initiator, &tx.get(item)?)?;
    }
    cascades::start(tx, initiator, Cascade::ReleaseNonMembers(project.id))
}

pub fn release_if_not_member(
    tx: &Tx,
    initiator: Initiator,
    actor: ActorId,
    project: ProjectId,
) -> Result<()> {
    if visibility::has_project_access(tx, actor, project)? {
        return Ok(());
    }
    release_conversations(tx, initiator, actor)?;
    cascades::start(
        tx,
        initiator,
        Cascade::ReleaseTasksInProject(actor, project),
    )
}

pub fn cancel_work_without_conversation_access(
    tx: &Tx,
    initiator: Initiator,
    conversation: ConversationId,
) -> Result<()> {
    for item in work_items::list_unfinished_in_conversation(tx, conversation)? {
        release_work_item(tx, initiator, &item)?;
        release_inputs(tx, initiator, item.agent, conversation)?;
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
