//! Handlers that renew or end an exhausted wake budget.

use belay_protocol::api::{self, Done, WakeBudgetName};
use belay_protocol::ids::WakeBudgetId;

use crate::api::core::registry::Registry;
use crate::db::conversations::wake_budgets::{self, ReleaseDecision, WakeBudget};
use crate::db::runs::inputs::{self, InputState};
use crate::db::tasks;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::delivery;
use crate::services::resolve;
use crate::services::scheduler::team_queue;
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::RenewWakeBudget>(renew);
    registry.command::<api::EndWakeBudget>(end);
}

fn resolve_exhausted_budget(db: &Db, caller: &Caller, id: WakeBudgetId) -> Result<WakeBudget> {
    let budget = match wake_budgets::find(db, id)? {
        Some(budget) if resolve::can_open(db, caller, budget.conversation)? => budget,
        _ => return Err(resolve::not_found("wake budget", &id.to_string())),
    };
    if !budget.holding {
        return Err(Error::conflict(
            "That wake budget is not holding back any message or task.",
        ));
    }
    Ok(budget)
}

/// Refills the budget, and lets the tasks and inputs that it held back go ahead.
fn renew(tx: &Tx, caller: &Caller, input: WakeBudgetName) -> Result<Done> {
    let budget = resolve_exhausted_budget(tx, caller, input.chain)?;
    wake_budgets::release(tx, caller.initiator(), &budget, ReleaseDecision::Renew)?;
    for task in tasks::list_held_by_wake_budget(tx, budget.id)? {
        access::require_can_direct_if_agent(tx, &caller.actor, task.assignee)?;
        if let Some(team) = task.team {
            team_queue::require_can_direct(tx, &caller.actor, team)?;
        }
        tasks::set_wake_budget(tx, caller.initiator(), &task, budget.id, false)?;
    }
    for held in inputs::list_held_by_wake_budget(tx, budget.id)? {
        access::require_can_direct_if_agent(tx, &caller.actor, Some(held.agent))?;
        inputs::advance(tx, caller.initiator(), &held, InputState::Queued)?;
        delivery::route(tx, caller.initiator(), held.agent, held.conversation)?;
    }
    Ok(Done {})
}

/// Unassigns the tasks and drops the inputs that the budget held back.
fn end(tx: &Tx, caller: &Caller, input: WakeBudgetName) -> Result<Done> {
    let budget = resolve_exhausted_budget(tx, caller, input.chain)?;
    wake_budgets::release(tx, caller.initiator(), &budget, ReleaseDecision::End)?;
    for task in tasks::list_held_by_wake_budget(tx, budget.id)? {
        tasks::assign(tx, caller.initiator(), task.id, None)?;
    }
    for held in inputs::list_held_by_wake_budget(tx, budget.id)? {
        inputs::advance(tx, caller.initiator(), &held, InputState::Dropped)?;
    }
    Ok(Done {})
}
