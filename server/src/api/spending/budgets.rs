//! Setting, listing and deleting budgets.

use belay_protocol::api::{
    self, BudgetFilter, BudgetName, BudgetPeriod, BudgetScope, BudgetUnit, Done, NewBudget, Page,
};
use belay_protocol::ids::{ActorId, BudgetId, TaskId};
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::paging::PageRequest;
use crate::db::spending::budgets::{self, Budget};
use crate::db::spending::ledger;
use crate::db::tasks::Task;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::services::spending::budgets::Spender;
use crate::services::spending::unpriced;
use crate::store::{Db, Scope, Tx};
use crate::{Error, Result};

/// In stored units. JSON represents every whole number up to this one exactly.
const MAX_AMOUNT: f64 = 1e15;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListBudgets>(list);
    registry.command::<api::SetBudget>(set);
    registry.command::<api::DeleteBudget>(delete);
}

fn list(db: &Db, caller: &Caller, input: BudgetFilter) -> Result<Page<api::Budget>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    budgets::list_visible(db, caller.org(), caller.id(), input.scope, &page)?
        .into_page(|budget| view(db, caller, budget))
}

fn set(tx: &Tx, caller: &Caller, input: NewBudget) -> Result<api::Budget> {
    let NewBudget { scope, unit, .. } = input;
    let subject = match (scope, input.name) {
        (BudgetScope::Organization, None) => Some(caller.org().0),
        (BudgetScope::Organization, Some(_)) => {
            return Err(Error::invalid_input(
                "The organization's budget takes no `name`.",
            ));
        }
        (BudgetScope::Agent, Some(name)) => Some(resolve::agent(tx, caller, &name)?.id.0),
        (BudgetScope::Task, Some(key)) => Some(resolve::task(tx, caller, &key)?.id.0),
        (BudgetScope::Agent | BudgetScope::Task, None) => None,
    };
    let amount = to_stored_amount(input.limit, unit)?;
    let period = input.period.unwrap_or(match (scope, unit) {
        (BudgetScope::Task, _) => BudgetPeriod::Total,
        (_, BudgetUnit::Wakes) => BudgetPeriod::Day,
        _ => BudgetPeriod::Month,
    });
    let budget = Budget {
        id: BudgetId::new(),
        org: caller.org(),
        scope,
        subject: subject.map(|id| id.into_bytes()),
        unit,
        period,
        amount,
    };
    require_can_change(tx, caller, &budget)?;
    if !caller.actor.is_admin()
        && budgets::find_matching(tx, &budget, None)?
            .is_some_and(|default| budget.amount > default.amount)
    {
        return Err(Error::forbidden(format!(
            "Only an admin may exceed the default budget for each {scope}."
        )));
    }
    let event_scope = event_scope(tx, &budget)?;
    let budget = budgets::set(tx, caller.initiator(), budget, event_scope)?;
    view(tx, caller, budget)
}

fn to_stored_amount(limit: f64, unit: BudgetUnit) -> Result<i64> {
    let scale = budgets::stored_per_unit(unit);
    let amount = (limit * scale).round();
    if !(1.0..=MAX_AMOUNT).contains(&amount) || (unit != BudgetUnit::Usd && amount != limit) {
        let expected = if unit == BudgetUnit::Usd {
            "an amount"
        } else {
            "a whole number"
        };
        let max = MAX_AMOUNT / scale;
        return Err(Error::invalid_input(format!(
            "`limit` must be {expected} above 0, and at most {max}."
        )));
    }
    Ok(amount as i64)
}

fn delete(tx: &Tx, caller: &Caller, input: BudgetName) -> Result<Done> {
    let budget = budgets::find_visible(tx, caller.org(), caller.id(), input.budget)?;
    let budget = budget.ok_or_else(|| resolve::not_found("budget", &input.budget.to_string()))?;
    require_can_change(tx, caller, &budget)?;
    budgets::delete(tx, caller.initiator(), &budget, event_scope(tx, &budget)?)?;
    Ok(Done {})
}

/// A task's budget is as private as the task.
fn event_scope(db: &Db, budget: &Budget) -> Result<Scope> {
    Ok(
        match Spender::for_budget(budget).map(|spender| (spender.scope, spender.id)) {
            Some((BudgetScope::Task, id)) => Scope::Project(db.get::<Task>(TaskId(id))?.project),
            _ => Scope::Org,
        },
    )
}

fn require_can_change(db: &Db, caller: &Caller, budget: &Budget) -> Result<()> {
    let (owner, owner_phrase) =
        match Spender::for_budget(budget).map(|spender| (spender.scope, spender.id)) {
            Some((BudgetScope::Agent, id)) => (
                Some(db.get::<Agent>(ActorId(id))?.owner),
                "the agent's owner or ",
            ),
            Some((BudgetScope::Task, id)) => (
                Some(db.get::<Task>(TaskId(id))?.creator),
                "the task's creator or ",
            ),
            _ => (None, ""),
        };
    if caller.actor.is_admin() || owner == Some(caller.id()) {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "Only {owner_phrase}an admin may change this budget."
    )))
}

fn view(db: &Db, caller: &Caller, budget: Budget) -> Result<api::Budget> {
    let now = Time::now();
    let spender = Spender::for_budget(&budget);
    let scale = budgets::stored_per_unit(budget.unit);
    let spent = spender
        .map(|spender| ledger::spent_in_period(db, spender.id, budget.unit, budget.period, now))
        .transpose()?;
    Ok(api::Budget {
        id: budget.id,
        scope: budget.scope,
        name: spender
            .map(|spender| spender.name(db))
            .transpose()?
            .flatten(),
        unit: budget.unit,
        period: budget.period,
        limit: budget.amount as f64 / scale,
        spent: spent.map(|spent| spent as f64 / scale),
        level: spent.map(|spent| budget.level(spent)),
        renews_at: ledger::renews_at(budget.period, now),
        unpriced_agents: unpriced::agents_not_limited_by(db, &budget)?,
        editable: access::is_allowed(require_can_change(db, caller, &budget))?,
    })
}
