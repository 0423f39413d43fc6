//! Handlers that renew or end an exhausted wake budget.

use belay_protocol::api::{self, Done, WakeBudgetName};
use belay_protocol::ids::WakeBudgetId;

use crate::api::core::registry::Registry;
use crate::db::conversations::wake_budgets::{self, WakeBudget};
use crate::domain_events::ReleaseDecision;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{inbox_audience, resolve};
use crate::store::{Db, Tx};
use crate::{Error, Result};

pub fn register(registry: &mut Registry) {
    registry.command::<api::RenewWakeBudget>(renew);
    registry.command::<api::EndWakeBudget>(end);
}

fn resolve_exhausted_budget(db: &Db, caller: &Caller, id: WakeBudgetId) -> Result<WakeBudget> {
    let budget = match wake_budgets::find(db, id)? {
        Some(budget) if resolve::can_open(db, caller, budget.conversation)? => budget,
        Some(budget)
            if budget.org == caller.org()
                && inbox_audience::is_deserted(db, budget.conversation)? =>
        {
            budget
        }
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
    for actor in wake_budgets::list_held_actors(tx, budget.id)? {
        access::require_can_direct_if_agent(tx, &caller.actor, Some(actor))?;
    }
    for team in wake_budgets::list_held_teams(tx, budget.id)? {
        access::require_can_direct_team(tx, &caller.actor, team)?;
    }
    wake_budgets::release(tx, caller.initiator(), &budget, ReleaseDecision::Renew)?;
    Ok(Done {})
}

/// Unassigns the tasks and drops the inputs that the budget held back.
fn end(tx: &Tx, caller: &Caller, input: WakeBudgetName) -> Result<Done> {
    let budget = resolve_exhausted_budget(tx, caller, input.chain)?;
    wake_budgets::release(tx, caller.initiator(), &budget, ReleaseDecision::End)?;
    Ok(Done {})
}
