//! Setting, listing and deleting budgets.

use belay_protocol::api::{
    self, BudgetFilter, BudgetName, BudgetPeriod, BudgetScope, BudgetUnit, Done, NewBudget, Order, Page,
};
use belay_protocol::ids::{ActorId, BudgetId, TaskId};
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::agents::Agent;
use crate::db::paging::{PageRequest, Sort};
use crate::db::reads::visibility;
use crate::db::spending::budgets::{self, Budget};
use crate::db::spending::ledger;
use crate::db::tasks::Task;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::services::spending::budgets::Spender;
use crate::store::{Db, Filter, Scope, Tx};
use crate::{Error, Result};

/// In stored units. Every whole number up to here is exact in JSON.
const LARGEST_AMOUNT: f64 = 1e15;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListBudgets>(list);
    registry.command::<api::SetBudget>(set);
    registry.command::<api::DeleteBudget>(delete);
}

fn visible_to(caller: &Caller) -> Filter {
    Filter::with_first(caller.id()).and_with("org = ?v", caller.org()).and(&format!(
        "scope != 'task' OR subject IS NULL OR {}",
        visibility::project_visible("(SELECT project FROM tasks WHERE tasks.id = budgets.subject)")
    ))
}

fn list(db: &Db, caller: &Caller, input: BudgetFilter) -> Result<Page<api::Budget>> {
    let filter = visible_to(caller).and_if("scope = ?v", input.scope);
    let oldest_first = Sort::by("id", Order::Asc, |budget: &Budget| budget.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, oldest_first)?
        .into_page(|budget| view(db, caller, budget))
}

fn set(tx: &Tx, caller: &Caller, input: NewBudget) -> Result<api::Budget> {
    let NewBudget { scope, unit, .. } = input;
    let subject = match (scope, input.name) {
        (BudgetScope::Organization, None) => Some(caller.org().0),
        (BudgetScope::Organization, Some(_)) => {
            return Err(Error::invalid_input("The organization's budget takes no `name`."));
        }
        (BudgetScope::Agent, Some(name)) => Some(resolve::agent(tx, caller, &name)?.id.0),
        (BudgetScope::Task, Some(key)) => Some(resolve::task(tx, caller, &key)?.id.0),
        (BudgetScope::Agent | BudgetScope::Task, None) => None,
    };
    let amount = (input.limit * budgets::scale(unit)).round();
    if !(1.0..=LARGEST_AMOUNT).contains(&amount) || (unit != BudgetUnit::Usd && amount != input.limit) {
        let (what, most) = (if unit == BudgetUnit::Usd { "an amount" } else { "a whole number" }, LARGEST_AMOUNT);
        let most = most / budgets::scale(unit);
        return Err(Error::invalid_input(format!("`limit` must be {what} above 0, and at most {most}.")));
    }
    let period = input.period.unwrap_or(match (scope, unit) {
        (BudgetScope::Task, _) => BudgetPeriod::Total,
        (_, BudgetUnit::Wakes) => BudgetPeriod::Day,
        _ => BudgetPeriod::Month,
    });
    let (id, subject) = (BudgetId::random(), subject.map(|id| id.into_bytes()));
    let budget = Budget { id, org: caller.org(), scope, subject, unit, period, amount: amount as i64 };
    may_change(tx, caller, &budget)?;
    if !caller.actor.is_admin()
        && budgets::counterpart(tx, &budget, None)?.is_some_and(|default| budget.amount > default.amount)
    {
        return Err(Error::forbidden(format!("Only an admin may go above the budget that each {scope} has.")));
    }
    let seen_by = seen_by(tx, &budget)?;
    view(tx, caller, budgets::set(tx, caller.initiator(), budget, seen_by)?)
}

fn delete(tx: &Tx, caller: &Caller, input: BudgetName) -> Result<Done> {
    let filter = visible_to(caller).and_with("id = ?v", input.budget);
    let budget = tx.find(filter.clause(), &filter.params())?;
    let budget = budget.ok_or_else(|| resolve::missing("budget", &input.budget.to_string()))?;
    may_change(tx, caller, &budget)?;
    budgets::delete(tx, caller.initiator(), &budget, seen_by(tx, &budget)?).map(|()| Done {})
}

/// A task's budget is as private as the task.
fn seen_by(db: &Db, budget: &Budget) -> Result<Scope> {
    Ok(match Spender::of(budget).map(|spender| (spender.scope, spender.id)) {
        Some((BudgetScope::Task, id)) => Scope::Project(db.get::<Task>(TaskId(id))?.project),
        _ => Scope::Org,
    })
}

fn may_change(db: &Db, caller: &Caller, budget: &Budget) -> Result<()> {
    let (keeper, who) = match Spender::of(budget).map(|spender| (spender.scope, spender.id)) {
        Some((BudgetScope::Agent, id)) => (Some(db.get::<Agent>(ActorId(id))?.owner), "the agent's owner or "),
        Some((BudgetScope::Task, id)) => (Some(db.get::<Task>(TaskId(id))?.creator), "the task's creator or "),
        _ => (None, ""),
    };
    if caller.actor.is_admin() || keeper == Some(caller.id()) {
        return Ok(());
    }
    Err(Error::forbidden(format!("Only {who}an admin may change this budget.")))
}

fn view(db: &Db, caller: &Caller, budget: Budget) -> Result<api::Budget> {
    let (now, spender, scale) = (Time::now(), Spender::of(&budget), budgets::scale(budget.unit));
    let spent = spender.map(|it| ledger::spent(db, it.id, budget.unit, budget.period, now)).transpose()?;
    Ok(api::Budget {
        id: budget.id,
        scope: budget.scope,
        name: spender.map(|spender| spender.name(db)).transpose()?.flatten(),
        unit: budget.unit,
        period: budget.period,
        limit: budget.amount as f64 / scale,
        spent: spent.map(|spent| spent as f64 / scale),
        level: spent.map(|spent| budget.level(spent)),
        renews_at: ledger::renews_at(budget.period, now),
        editable: access::allowed(may_change(db, caller, &budget))?,
    })
}
