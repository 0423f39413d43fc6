//! Charges runs for what they use, and acts when a budget nears or reaches its limit.

use std::cmp::Reverse;

use belay_protocol::api::{
    BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit, InboxItemKind, Lifecycle, TaskState,
    Waiting, WaitingReason, WorkState,
};
use belay_protocol::ids::{ActorId, OrgId, TaskId};
use belay_protocol::time::Time;
use belay_protocol::worker as wire;
use uuid::Uuid;

use super::providers;
use crate::Result;
use crate::db::agents::Agent;
use crate::db::identity::actors;
use crate::db::inbox::{self, InboxItem};
use crate::db::reads::spending as spending_reads;
use crate::db::runs::{self, Run, RunState};
use crate::db::spending::budgets::{self, Budget, WARNING_PERCENT};
use crate::db::spending::ledger::{self, Charge};
use crate::db::spending::usage;
use crate::db::tasks::Task;
use crate::db::timers::{self, Timer};
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::services::{run_control, spending};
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
        Self {
            org,
            scope: BudgetScope::Organization,
            id: org.0,
        }
    }

    pub fn agent(org: OrgId, agent: ActorId) -> Self {
        Self {
            org,
            scope: BudgetScope::Agent,
            id: agent.0,
        }
    }

    pub fn task(org: OrgId, task: TaskId) -> Self {
        Self {
            org,
            scope: BudgetScope::Task,
            id: task.0,
        }
    }

    /// `None` for a default budget, which has no subject.
    pub fn for_budget(budget: &Budget) -> Option<Self> {
        budget.subject.map(|id| Self {
            org: budget.org,
            scope: budget.scope,
            id: Uuid::from_bytes(id),
        })
    }

    /// The spenders that are charged for the work of an agent.
    fn all_for_work(
        org: OrgId,
        agent: ActorId,
        task: Option<TaskId>,
    ) -> impl Iterator<Item = Self> {
        [Self::organization(org), Self::agent(org, agent)]
            .into_iter()
            .chain(task.map(|task| Self::task(org, task)))
    }

    /// The agent's name or the task's key. `None` for the organization.
    pub fn name(self, db: &Db) -> Result<Option<String>> {
        Ok(match self.scope {
            BudgetScope::Organization => None,
            BudgetScope::Agent => Some(actors::name(db, ActorId(self.id))?),
            BudgetScope::Task => Some(db.get::<Task>(TaskId(self.id))?.key()),
        })
    }
}

/// A budget that is nearly or fully spent.
struct BudgetAlert {
    budget: Budget,
    level: BudgetLevel,
    renews_at: Option<Time>,
}

/// Sorted by level, highest first, and then by period, longest first.
fn find_alerts(db: &Db, spender: Spender, now: Time) -> Result<Vec<BudgetAlert>> {
    let mut alerts = Vec::new();
    for budget in budgets::list_applicable(db, spender.org, spender.scope, spender.id)? {
        let level = budget.level(ledger::spent_in_period(
            db,
            spender.id,
            budget.unit,
            budget.period,
            now,
        )?);
        if level != BudgetLevel::Ok {
            alerts.push(BudgetAlert {
                renews_at: ledger::renews_at(budget.period, now),
                budget,
                level,
            });
        }
    }
    alerts.sort_by_key(|alert| Reverse((alert.level, alert.budget.period)));
    Ok(alerts)
}

impl BudgetAlert {
    /// The text omits the amount spent, so that the inbox item is not replaced on every charge.
    fn describe(&self, name: Option<&str>) -> String {
        let Budget {
            amount,
            unit,
            period,
            ..
        } = self.budget;
        let limit = match unit {
            BudgetUnit::Usd if amount % 10_000 == 0 => {
                format!("${:.2}", amount as f64 / budgets::stored_per_unit(unit))
            }
            BudgetUnit::Usd => format!("${}", amount as f64 / budgets::stored_per_unit(unit)),
            BudgetUnit::Tokens | BudgetUnit::Wakes => format!("{amount} {unit}"),
        };
        let per_period = if period == BudgetPeriod::Total {
            String::new()
        } else {
            format!(" a {period}")
        };
        let subject = name.unwrap_or("The organization");
        if self.level == BudgetLevel::Warning {
            return format!(
                "{subject} has used {WARNING_PERCENT}% of its budget of {limit}{per_period}."
            );
        }
        let renewal = self.renews_at.map(|at| {
            at.timestamp()
                .strftime(", or renews on %Y-%m-%d at 00:00 UTC")
        });
        let renewal = renewal.map(|text| text.to_string()).unwrap_or_default();
        format!(
            "{subject} has spent its budget of {limit}{per_period}. Its work waits until the budget is raised{renewal}."
        )
    }
}

pub fn blocked_reason(
    db: &Db,
    agent: &Agent,
    task: Option<TaskId>,
    now: Time,
) -> Result<Option<Waiting>> {
    for spender in Spender::all_for_work(agent.org, agent.id, task) {
        if let Some(alert) = find_alerts(db, spender, now)?
            .first()
            .filter(|alert| alert.level == BudgetLevel::Spent)
        {
            let name = spender.name(db)?;
            let detail = alert.describe(name.as_deref());
            return Ok(Some(Waiting {
                reason: WaitingReason::OverBudget,
                detail,
                on: name,
                until: alert.renews_at,
            }));
        }
    }
    Ok(None)
}

pub fn charge_usage(tx: &Tx, run: &Run, used: &wire::Usage) -> Result<()> {
    let tokens = usage::tokens(used);
    if tokens > 0 {
        providers::handle_success(tx, Initiator::System, run)?;
    }
    charge(
        tx,
        run,
        Charge {
            tokens,
            micro_usd: used.cost_micro_usd,
            wakes: 0,
        },
    )
}

pub fn charge_wake(tx: &Tx, run: &Run) -> Result<()> {
    charge(
        tx,
        run,
        Charge {
            wakes: 1,
            ..Charge::default()
        },
    )
}

fn charge(tx: &Tx, run: &Run, charge: Charge) -> Result<()> {
    for spender in Spender::all_for_work(run.org, run.agent, run.task) {
        ledger::add_charge(tx, spender.id, charge)?;
        reconcile(tx, spender)?;
    }
    Ok(())
}

/// Reconciles a spender's runs, inbox items and renewal timer with its budgets.
pub fn reconcile(tx: &Tx, spender: Spender) -> Result<()> {
    let alerts = find_alerts(tx, spender, tx.now)?;
    // The run that took the last wake may finish.
    if alerts
        .iter()
        .any(|alert| alert.level == BudgetLevel::Spent && alert.budget.unit != BudgetUnit::Wakes)
    {
        stop_runs(tx, spender)?;
    }
    if alerts.iter().any(|alert| alert.renews_at.is_some())
        && let Some(midnight) = ledger::renews_at(BudgetPeriod::Day, tx.now)
    {
        timers::set_once(tx, Timer::NewDay(spender.org), midnight)?;
    }
    let item = match alerts.first() {
        Some(alert) => build_inbox_item(tx, spender, alert)?,
        None => None,
    };
    for kind in [InboxItemKind::BudgetWarning, InboxItemKind::BudgetExhausted] {
        let item_of_kind = item.clone().filter(|item| item.kind == kind);
        inbox::upsert_or_close(tx, Initiator::System, kind, spender.id, item_of_kind)?;
    }
    Ok(())
}

/// Stops the runs that are charged to a spender, and queues their work again. A run that has
/// already reported its outcome is left to finish its turn.
fn stop_runs(tx: &Tx, spender: Spender) -> Result<()> {
    let live_runs = match spender.scope {
        BudgetScope::Organization => {
            request_cascade(tx, Cascade::StopRuns(spender.org));
            return Ok(());
        }
        BudgetScope::Agent => Vec::from_iter(runs::find_live_for_agent(tx, ActorId(spender.id))?),
        BudgetScope::Task => {
            let task: Task = tx.get(TaskId(spender.id))?;
            let mut live_runs = runs::list_live_in_conversation(tx, task.conversation)?;
            live_runs.retain(|run| run.task == Some(task.id));
            live_runs
        }
    };
    for run in live_runs {
        if run.state == RunState::Working {
            run_control::stop(tx, Initiator::System, run.id, WorkState::Queued)?;
        }
    }
    Ok(())
}

fn request_cascade(tx: &Tx, cascade: Cascade) {
    tx.emit(Initiator::System, DomainEvent::CascadeRequested(cascade));
}

/// `None` for a spender that has no more work to do.
fn build_inbox_item(tx: &Tx, spender: Spender, alert: &BudgetAlert) -> Result<Option<InboxItem>> {
    let kind = if alert.level == BudgetLevel::Spent {
        InboxItemKind::BudgetExhausted
    } else {
        InboxItemKind::BudgetWarning
    };
    let item = InboxItem::new(
        tx,
        spender.org,
        kind,
        spender.id,
        &alert.describe(spender.name(tx)?.as_deref()),
    );
    Ok(match spender.scope {
        BudgetScope::Organization => Some(item),
        BudgetScope::Agent => {
            let agent: Agent = tx.get(ActorId(spender.id))?;
            (agent.lifecycle != Lifecycle::Archived).then_some(InboxItem {
                agent: Some(agent.id),
                ..item
            })
        }
        BudgetScope::Task => {
            let task: Task = tx.get(TaskId(spender.id))?;
            let is_finished = match task.state {
                TaskState::Verified | TaskState::Canceled => true,
                TaskState::Completed => task.reviewer.is_none(),
                _ => false,
            };
            (!is_finished).then_some(InboxItem {
                conversation: Some(task.conversation),
                ..item
            })
        }
    })
}

/// Reconciles every spender of the organization, after a budget changes or a UTC day ends.
pub fn reconcile_org(tx: &Tx, org: OrgId) -> Result<()> {
    use TaskState::*;
    reconcile(tx, Spender::organization(org))?;
    request_cascade(tx, Cascade::CheckAgentBudgets(org));
    for state in [Running, Checking, Blocked, Completed, Open] {
        request_cascade(tx, Cascade::CheckTaskBudgets(org, state));
    }
    spending::request_dispatch_for_org(tx, org)
}

/// A task that has spent nothing is within every budget.
pub fn reconcile_task_if_charged(tx: &Tx, org: OrgId, task: TaskId) -> Result<()> {
    if spending_reads::is_charged(tx, task)? {
        reconcile(tx, Spender::task(org, task))?;
    }
    Ok(())
}
