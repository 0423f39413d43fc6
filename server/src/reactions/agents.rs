//! What follows from changes to agents, to their workers, and to what they may see.

use belay_protocol::api::{ActorStatus, Lifecycle, WorkState};
use belay_protocol::ids::{ActorId, ConversationId};
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::{self, Agent, Change};
use crate::db::conversations::questions;
use crate::db::identity::actors;
use crate::db::projects::Project;
use crate::db::reads::visibility;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::waits;
use crate::db::runs::work_items::{self, Item};
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::db::{runs, secrets};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::run_control;
use crate::services::runs::exit;
use crate::store::Tx;

pub fn send_lifecycle_command(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    let Some(worker) = agent.worker else { return Ok(()) };
    let action = match agent.lifecycle {
        Lifecycle::Starting => Action::StartAgent(run_control::start_order(agent)),
        Lifecycle::Stopping | Lifecycle::Failed => {
            if let Some(run) = runs::live_of(tx, agent.id)? {
                run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
            }
            Action::StopAgent(StopAgent { generation: agent.generation.cast_unsigned() })
        }
        Lifecycle::Running | Lifecycle::Stopped | Lifecycle::Archived => return Ok(()),
    };
    command_log::append(tx, worker, agent.id.0, None, action)
}

pub fn release_archived_agent(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    if tx.get::<actors::Actor>(agent.id)?.status == ActorStatus::Active {
        actors::set_status(tx, agent.id, ActorStatus::Archived)?;
    }
    for input in inputs::owed_to(tx, agent.id)? {
        inputs::advance(tx, initiator, &input, InputState::Dropped)?;
    }
    for item in work_items::unfinished_of(tx, agent.id)? {
        run_control::withdraw(tx, initiator, &item, WorkState::Canceled)?;
    }
    tasks::needing(tx, agent.id)?.iter().try_for_each(|task| relieve(tx, initiator, task, agent.id))
}

/// Takes an actor off a task that still needs them.
pub fn relieve(tx: &Tx, initiator: Initiator, task: &Task, actor: ActorId) -> Result<()> {
    if task.reviewer == Some(actor) {
        tasks::set_reviewer(tx, initiator, task.id, None)
    } else {
        tasks::hand_back(tx, initiator, task.id)
    }
}

pub fn clean_up_finished_work_item(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    waits::clear(tx, item.id)?;
    secrets::forget_given(tx, item.id)?;
    questions::open_of(tx, item.id)?.iter().try_for_each(|question| questions::close(tx, initiator, question, None))
}

/// Whoever can no longer see a project is taken off its tasks, and their runs there are fenced.
pub fn cancel_work_without_project_access(tx: &Tx, initiator: Initiator, project: &Project) -> Result<()> {
    if !project.private {
        return Ok(());
    }
    let outsiders: Vec<ActorId> = tx.values(
        "SELECT id FROM actors WHERE org = ? AND id NOT IN (SELECT actor FROM project_members WHERE project = ?)",
        &[&project.org, &project.id],
    )?;
    for actor in outsiders {
        for task in tasks::needing(tx, actor)?.iter().filter(|task| task.project == project.id) {
            relieve(tx, initiator, task, actor)?;
        }
        end_unseen_work(tx, initiator, actor)?;
    }
    Ok(())
}

pub fn cancel_work_without_conversation_access(
    tx: &Tx,
    initiator: Initiator,
    conversation: ConversationId,
) -> Result<()> {
    work_items::unfinished_in(tx, conversation)?.iter().try_for_each(|item| end_unseen_work(tx, initiator, item.agent))
}

fn end_unseen_work(tx: &Tx, initiator: Initiator, agent: ActorId) -> Result<()> {
    for input in inputs::owed_to(tx, agent)? {
        if !visibility::can_see_conversation(tx, agent, input.conversation)? {
            inputs::advance(tx, initiator, &input, InputState::Dropped)?;
        }
    }
    for item in work_items::unfinished_of(tx, agent)? {
        if !visibility::can_see_conversation(tx, agent, item.conversation)? {
            run_control::withdraw(tx, initiator, &item, WorkState::Canceled)?;
        }
    }
    Ok(())
}

/// The machine's owner decides what runs there, also after the fact.
pub fn fail_agents_without_worker_access(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    for agent in agents::on_worker(tx, worker.id)? {
        let change = Change::Fail(format!("Its owner may no longer place agents on the worker {}.", worker.name));
        if !access::places_on(agent.owner, worker) && agent.after(&change) == Some(Lifecycle::Failed) {
            agents::apply(tx, initiator, agent.id, change)?;
        }
    }
    Ok(())
}

/// No report will ever come from a revoked worker, so the server ends its runs itself.
pub fn fence_revoked_worker(tx: &Tx, initiator: Initiator, worker: &Worker) -> Result<()> {
    for run in runs::live_on(tx, worker.id)? {
        exit::fence(tx, initiator, run.id)?;
    }
    for agent in agents::on_worker(tx, worker.id)? {
        let change = Change::Fail(format!("Its worker {} was revoked. Move it to another.", worker.name));
        if agent.can(&change) {
            agents::apply(tx, initiator, agent.id, change)?;
        }
    }
    tx.run_reactions_without_dispatch()?;
    command_log::drop_for_worker(tx, worker.id)
}
