//! Charges what runs use, and acts when a budget nears or reaches its limit.

use std::cmp::Reverse;

use belay_protocol::api::{
    AttentionKind, BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit, Lifecycle, TaskState, Waiting, WaitingReason,
};
use belay_protocol::ids::{ActorId, OrgId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use uuid::Uuid;

use super::providers;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors;
use crate::db::inbox::{self, Item};
use crate::db::runs::Run;
use crate::db::spending::budgets::{self, Budget, WARNING_PERCENT};
use crate::db::spending::ledger::{self, Charge};
use crate::db::spending::usage;
use crate::db::tasks::Task;
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::services::spending;
use crate::store::{Db, Tx};

/// An organization, an agent or a task.
#[derive(Clone, Copy)]
pub struct Spender {
    pub org: OrgId,
    pub scope: BudgetScope,
    pub id: Uuid,
}

impl Spender {
    pub fn organization(org: OrgId) -> Self {
        Self { org, scope: BudgetScope::Organization, id: org.0 }
    }

    pub fn agent(org: OrgId, agent: ActorId) -> Self {
        Self { org, scope: BudgetScope::Agent, id: agent.0 }
    }

    pub fn task(org: OrgId, task: TaskId) -> Self {
        Self { org, scope: BudgetScope::Task, id: task.0 }
    }

    pub fn of(budget: &Budget) -> Option<Self> {
        budget.subject.map(|id| Self { org: budget.org, scope: budget.scope, id: Uuid::from_bytes(id) })
    }

    /// Everyone who pays for a piece of work.
    fn all(org: OrgId, agent: ActorId, task: Option<TaskId>) -> impl Iterator<Item = Self> {
        [Self::organization(org), Self::agent(org, agent)].into_iter().chain(task.map(|task| Self::task(org, task)))
    }

    /// None for the organization.
    pub fn name(self, db: &Db) -> Result<Option<String>> {
        Ok(match self.scope {
            BudgetScope::Organization => None,
            BudgetScope::Agent => Some(actors::name(db, ActorId(self.id))?),
            BudgetScope::Task => Some(db.get::<Task>(TaskId(self.id))?.key()),
        })
    }
}

/// A budget that is nearly or wholly spent.
struct Strain {
    budget: Budget,
    level: BudgetLevel,
    renews_at: Option<Time>,
}

/// The worst first, and among equals the one that lasts longest.
fn strains(db: &Db, spender: Spender, now: Time) -> Result<Vec<Strain>> {
    let mut strains = Vec::new();
    for budget in budgets::binding(db, spender.org, spender.scope, spender.id)? {
        let level = budget.level(ledger::spent(db, spender.id, budget.unit, budget.period, now)?);
        if level != BudgetLevel::Ok {
            strains.push(Strain { renews_at: ledger::renews_at(budget.period, now), budget, level });
        }
    }
    strains.sort_by_key(|strain| Reverse((strain.level, strain.budget.period)));
    Ok(strains)
}

impl Strain {
    /// It holds no running figure, so that its attention item stays the same one.
    fn describe(&self, name: Option<&str>) -> String {
        let Budget { amount, unit, period, .. } = self.budget;
        let limit = match unit {
            BudgetUnit::Usd if amount % 10_000 == 0 => format!("${:.2}", amount as f64 / budgets::scale(unit)),
            BudgetUnit::Usd => format!("${}", amount as f64 / budgets::scale(unit)),
            BudgetUnit::Tokens | BudgetUnit::Wakes => format!("{amount} {unit}"),
        };
        let per = if period == BudgetPeriod::Total { String::new() } else { format!(" a {period}") };
        let who = name.unwrap_or("The organization");
        if self.level == BudgetLevel::Warning {
            return format!("{who} has used {WARNING_PERCENT}% of its budget of {limit}{per}.");
        }
        let renewal = self.renews_at.map(|at| at.timestamp().strftime(", or renews on %Y-%m-%d at 00:00 UTC"));
        let renewal = renewal.map(|text| text.to_string()).unwrap_or_default();
        format!("{who} has spent its budget of {limit}{per}. Its work waits until the budget is raised{renewal}.")
    }
}

pub fn gate(db: &Db, agent: &Agent, task: Option<TaskId>, now: Time) -> Result<Option<Waiting>> {
    for spender in Spender::all(agent.org, agent.id, task) {
        if let Some(strain) = strains(db, spender, now)?.first().filter(|it| it.level == BudgetLevel::Spent) {
            let on = spender.name(db)?;
            let detail = strain.describe(on.as_deref());
            return Ok(Some(Waiting { reason: WaitingReason::OverBudget, detail, on, until: strain.renews_at }));
        }
    }
    Ok(None)
}

pub fn charge_usage(tx: &Tx, run: &Run, used: &wire::Usage) -> Result<()> {
    let tokens = usage::tokens(used);
    if tokens > 0 {
        providers::served(tx, Initiator::System, run)?;
    }
    charge(tx, run, Charge { tokens, micro_usd: used.cost_micro_usd, wakes: 0 })
}

pub fn charge_wake(tx: &Tx, run: &Run) -> Result<()> {
    charge(tx, run, Charge { wakes: 1, ..Charge::default() })
}

fn charge(tx: &Tx, run: &Run, charge: Charge) -> Result<()> {
    Spender::all(run.org, run.agent, run.task).try_for_each(|spender| {
        ledger::charge(tx, spender.id, charge)?;
        review(tx, spender)
    })
}

/// Brings a spender's runs, attention items and timer in line with its budgets.
pub fn review(tx: &Tx, spender: Spender) -> Result<()> {
    let strains = strains(tx, spender, tx.now)?;
    // The run that took the last wake may finish.
    if strains.iter().any(|strain| strain.level == BudgetLevel::Spent && strain.budget.unit != BudgetUnit::Wakes) {
        spending::stop_runs(tx, Initiator::System, spender.org, |run| {
            Spender::all(run.org, run.agent, run.task).any(|payer| payer.id == spender.id)
        })?;
    }
    if strains.iter().any(|strain| strain.renews_at.is_some())
        && let Some(midnight) = ledger::renews_at(BudgetPeriod::Day, tx.now)
    {
        timers::set_once(tx, Timer::NewDay(spender.org), midnight)?;
    }
    let item = strains.first().map(|strain| attention_item(tx, spender, strain)).transpose()?.flatten();
    [AttentionKind::BudgetWarning, AttentionKind::BudgetSpent].into_iter().try_for_each(|kind| {
        inbox::keep(tx, Initiator::System, kind, spender.id, item.clone().filter(|item| item.kind == kind))
    })
}

/// None for a spender that has no more work to do.
fn attention_item(tx: &Tx, spender: Spender, strain: &Strain) -> Result<Option<Item>> {
    let kind =
        if strain.level == BudgetLevel::Spent { AttentionKind::BudgetSpent } else { AttentionKind::BudgetWarning };
    let item = Item::new(tx, spender.org, kind, spender.id, &strain.describe(spender.name(tx)?.as_deref()));
    Ok(match spender.scope {
        BudgetScope::Organization => Some(item),
        BudgetScope::Agent => {
            let agent: Agent = tx.get(ActorId(spender.id))?;
            (agent.lifecycle != Lifecycle::Archived).then_some(Item { agent: Some(agent.id), ..item })
        }
        BudgetScope::Task => {
            let task: Task = tx.get(TaskId(spender.id))?;
            let over = match task.state {
                TaskState::Verified | TaskState::Canceled => true,
                TaskState::Completed => task.reviewer.is_none(),
                _ => false,
            };
            (!over).then_some(Item { conversation: Some(task.conversation), ..item })
        }
    })
}

/// After a budget has changed, or a day has ended.
pub fn review_all(tx: &Tx, org: OrgId) -> Result<()> {
    let agents = tx.values("SELECT id FROM agents WHERE org = ? AND lifecycle != 'archived'", &[&org])?;
    let tasks = tx.values(
        "SELECT id FROM tasks WHERE org = ? AND state IN ('open', 'running', 'checking', 'blocked', 'completed')
         AND (state != 'completed' OR reviewer IS NOT NULL) AND EXISTS (SELECT 1 FROM ledger WHERE subject = tasks.id)",
        &[&org],
    )?;
    review(tx, Spender::organization(org))?;
    agents.into_iter().try_for_each(|agent| review(tx, Spender::agent(org, agent)))?;
    tasks.into_iter().try_for_each(|task| review(tx, Spender::task(org, task)))?;
    spending::look_for_work(tx, org)
}
