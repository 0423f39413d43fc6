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
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::waits;
use crate::db::runs::work_items::{self, Item};
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::db::{runs, secrets};
use crate::services::authz::access;
use crate::services::run_control;
use crate::services::runs::exit;
use crate::store::Tx;

pub fn the_worker_follows_the_lifecycle(tx: &Tx, agent: &Agent) -> Result<()> {
    let Some(worker) = agent.worker else { return Ok(()) };
    let action = match agent.lifecycle {
        Lifecycle::Starting => Action::StartAgent(run_control::start_order(agent)),
        Lifecycle::Stopping | Lifecycle::Failed => {
            if let Some(run) = runs::live_of(tx, agent.id)? {
                run_control::stop(tx, run.id, WorkState::Queued)?;
            }
            Action::StopAgent(StopAgent { generation: agent.generation.cast_unsigned() })
        }
        Lifecycle::Running | Lifecycle::Stopped | Lifecycle::Archived => return Ok(()),
    };
    command_log::append(tx, worker, agent.id.0, None, action)
}

pub fn an_archived_agent_lets_go_of_its_work(tx: &Tx, agent: &Agent) -> Result<()> {
    if tx.get::<actors::Actor>(agent.id)?.status == ActorStatus::Active {
        actors::set_status(tx, agent.id, ActorStatus::Archived)?;
    }
    for input in inputs::owed_to(tx, agent.id)? {
        inputs::advance(tx, &input, InputState::Dropped)?;
    }
    for item in work_items::unfinished_of(tx, agent.id)? {
        run_control::withdraw(tx, &item, WorkState::Canceled)?;
    }
    tasks::needing(tx, agent.id)?.iter().try_for_each(|task| relieve(tx, task, agent.id))
}

/// Takes an actor off a task that still needs them.
pub fn relieve(tx: &Tx, task: &Task, actor: ActorId) -> Result<()> {
    if task.reviewer == Some(actor) { tasks::set_reviewer(tx, task.id, None) } else { tasks::hand_back(tx, task.id) }
}

pub fn a_finished_item_waits_for_nothing(tx: &Tx, item: &Item) -> Result<()> {
    waits::clear(tx, item.id)?;
    secrets::forget_given(tx, item.id)?;
    questions::open_of(tx, item.id)?.iter().try_for_each(|question| questions::close(tx, question, None))
}

/// Whoever can no longer see a project is taken off its tasks, and their runs there are fenced.
pub fn work_ends_with_access_to_a_project(tx: &Tx, project: &Project) -> Result<()> {
    if !project.private {
        return Ok(());
    }
    let outsiders: Vec<ActorId> = tx.values(
        "SELECT id FROM actors WHERE org = ? AND id NOT IN (SELECT actor FROM project_members WHERE project = ?)",
        &[&project.org, &project.id],
    )?;
    for actor in outsiders {
        for task in tasks::needing(tx, actor)?.iter().filter(|task| task.project == project.id) {
            relieve(tx, task, actor)?;
        }
        end_unseen_work(tx, actor)?;
    }
    Ok(())
}

pub fn work_ends_with_access(tx: &Tx, conversation: ConversationId) -> Result<()> {
    work_items::unfinished_in(tx, conversation)?.iter().try_for_each(|item| end_unseen_work(tx, item.agent))
}

fn end_unseen_work(tx: &Tx, agent: ActorId) -> Result<()> {
    for input in inputs::owed_to(tx, agent)? {
        if !access::sees_conversation(tx, agent, input.conversation)? {
            inputs::advance(tx, &input, InputState::Dropped)?;
        }
    }
    for item in work_items::unfinished_of(tx, agent)? {
        if !access::sees_conversation(tx, agent, item.conversation)? {
            run_control::withdraw(tx, &item, WorkState::Canceled)?;
        }
    }
    Ok(())
}

/// The machine's owner decides what runs there, also after the fact.
pub fn agents_need_leave_to_stay(tx: &Tx, worker: &Worker) -> Result<()> {
    for agent in agents::on_worker(tx, worker.id)? {
        let change = Change::Fail(format!("Its owner may no longer place agents on the worker {}.", worker.name));
        if !access::places_on(agent.owner, worker) && agent.after(&change) == Some(Lifecycle::Failed) {
            agents::apply(tx, agent.id, change)?;
        }
    }
    Ok(())
}

/// No report will ever come from a revoked worker, so the server ends its runs itself.
pub fn revoking_fences_the_runs(tx: &Tx, worker: &Worker) -> Result<()> {
    for run in runs::live_on(tx, worker.id)? {
        exit::fence(tx, run.id)?;
    }
    for agent in agents::on_worker(tx, worker.id)? {
        let change = Change::Fail(format!("Its worker {} was revoked. Move it to another.", worker.name));
        if agent.can(&change) {
            agents::apply(tx, agent.id, change)?;
        }
    }
    tx.settle_facts()?;
    command_log::drop_for_worker(tx, worker.id)
}
