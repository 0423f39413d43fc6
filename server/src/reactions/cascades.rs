//! Cascades: changes to any number of records, such as removing an archived agent from its tasks.
//!
//! A cascade changes one record at a time. When its write has used up its budget, a timer continues
//! it in a later write, so other writes do not wait for it and a restart does not lose it. Anything
//! may happen in between, so each step reads the current state.

use belay_protocol::api::WorkState;
use belay_protocol::ids::{
    ActorId, ConversationId, InboxItemId, InputId, JobId, ProjectId, RunId, TaskId, WakeBudgetId,
    WorkItemId,
};
use uuid::Uuid;

use super::{agents, inbox, task_links};
use crate::Result;
use crate::db::conversations::wake_budgets::WakeBudget;
use crate::db::reads::cascades::find_next;
use crate::db::runs::inputs::{self, InputState, PendingInput};
use crate::db::runs::{Run, RunState};
use crate::db::tasks::{self, Task};
use crate::db::teams;
use crate::db::timers::{self, Timer};
use crate::domain_events::{Cascade, Initiator, ReleaseDecision};
use crate::services::jobs::kinds::cleanup;
use crate::services::messaging::delivery;
use crate::services::run_control;
use crate::services::spending::budgets;
use crate::store::Tx;

pub fn start(tx: &Tx, initiator: Initiator, cascade: Cascade) -> Result<()> {
    continue_after(tx, initiator, cascade, None)
}

/// Continues at the record `next`, for which an earlier write had no budget left.
pub fn resume(tx: &Tx, initiator: Initiator, cascade: Cascade, next: Uuid) -> Result<()> {
    tx.set_operation("cascade");
    step(tx, initiator, cascade, next)?;
    continue_after(tx, initiator, cascade, Some(next))
}

fn continue_after(
    tx: &Tx,
    initiator: Initiator,
    cascade: Cascade,
    mut position: Option<Uuid>,
) -> Result<()> {
    while let Some(next) = find_next(tx, cascade, position)? {
        if tx.is_over_budget() {
            return timers::set(tx, Timer::Cascade(cascade, initiator, next), tx.now);
        }
        step(tx, initiator, cascade, next)?;
        position = Some(next);
    }
    finish(tx, initiator, cascade)
}

fn step(tx: &Tx, initiator: Initiator, cascade: Cascade, id: Uuid) -> Result<()> {
    use Cascade::*;
    match cascade {
        UpdateWaiters(_) => super::tasks::reconcile_work_items(tx, initiator, &tx.get(TaskId(id))?),
        CancelSubtasks(parent) => task_links::cancel_subtask(tx, parent, TaskId(id)),

        ReleaseNonMembers(project) => {
            agents::release_if_not_member(tx, initiator, ActorId(id), project)
        }
        ReleaseTasks(actor) => start(tx, initiator, ReleaseTasksInProject(actor, ProjectId(id))),
        ReleaseTasksInProject(actor, _) => {
            agents::release_task(tx, initiator, actor, &tx.get(TaskId(id))?)
        }
        ReleaseTurns(_) => agents::release_work_item(tx, initiator, &tx.get(WorkItemId(id))?),
        ReleaseInputs(agent) => agents::release_inputs(tx, initiator, agent, ConversationId(id)),
        DropInputs(..) | DropUnsentInputs(..) => {
            inputs::advance(tx, initiator, &tx.get(InputId(id))?, InputState::Dropped)
        }
        RemoveTeam(team) => tasks::remove_team(tx, initiator, TaskId(id), team),

        ReleaseHeldTasks(budget, decision) => {
            release_held_task(tx, initiator, budget, decision, &tx.get(TaskId(id))?)
        }
        ReleaseHeldInputs(_, decision) => {
            release_held_input(tx, initiator, decision, &tx.get(InputId(id))?)
        }
        CloseReadMentions(person, conversation) => {
            inbox::close_mention_if_read(tx, initiator, person, conversation, InboxItemId(id))
        }

        StopRuns(_) => stop_run(tx, initiator, &tx.get(RunId(id))?),
        CheckAgentBudgets(org) => budgets::reconcile(tx, budgets::Spender::agent(org, ActorId(id))),
        CheckTaskBudgets(org, _) => budgets::reconcile_task_if_charged(tx, org, TaskId(id)),
        DeleteFolders(_) => cleanup::make_due(tx, JobId(id)),
    }
}

fn finish(tx: &Tx, initiator: Initiator, cascade: Cascade) -> Result<()> {
    match cascade {
        Cascade::RemoveTeam(team) => teams::purge(tx, team),
        // A message that arrived meanwhile has not been routed.
        Cascade::DropInputs(agent, conversation)
        | Cascade::DropUnsentInputs(agent, conversation)
            if agents::may_work_in(tx, agent, conversation)? =>
        {
            delivery::route(tx, initiator, agent, conversation)
        }
        _ => Ok(()),
    }
}

/// A budget that has run out again holds what is left until the next decision.
fn is_holding_again(tx: &Tx, budget: WakeBudgetId) -> Result<bool> {
    Ok(tx.get::<WakeBudget>(budget)?.holding)
}

fn release_held_task(
    tx: &Tx,
    initiator: Initiator,
    budget: WakeBudgetId,
    decision: ReleaseDecision,
    task: &Task,
) -> Result<()> {
    let is_held = task.held_by_wake_budget && task.wake_budget == Some(budget);
    if !is_held || is_holding_again(tx, budget)? {
        return Ok(());
    }
    match decision {
        ReleaseDecision::Renew => tasks::set_wake_budget(tx, initiator, task, budget, false),
        ReleaseDecision::End => tasks::assign(tx, initiator, task.id, None),
    }
}

fn release_held_input(
    tx: &Tx,
    initiator: Initiator,
    decision: ReleaseDecision,
    input: &PendingInput,
) -> Result<()> {
    if input.state != InputState::Held || is_holding_again(tx, input.wake_budget)? {
        return Ok(());
    }
    if decision == ReleaseDecision::End {
        return inputs::advance(tx, initiator, input, InputState::Dropped);
    }
    inputs::advance(tx, initiator, input, InputState::Queued)?;
    delivery::route(tx, initiator, input.agent, input.conversation)
}

/// Stops a run and queues its work again. A run that has already reported its outcome is left to
/// finish its turn.
fn stop_run(tx: &Tx, initiator: Initiator, run: &Run) -> Result<()> {
    if run.state == RunState::Working {
        run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
    }
    Ok(())
}
