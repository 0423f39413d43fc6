//! Budgets: the limits themselves. How much of one is spent is read from the ledger, and stored nowhere.

use belay_protocol::api::{BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit};
use belay_protocol::events::Event;
use belay_protocol::ids::{BudgetId, OrgId};
use uuid::Uuid;

use crate::Result;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};

pub const WARNING_PERCENT: i64 = 80;

record! {
    Budget in "budgets" {
        id: BudgetId,
        org: OrgId,
        scope: BudgetScope,
        /// None for a default, which holds for each agent or task that has no budget of this unit and period.
        subject: Option<[u8; 16]>,
        unit: BudgetUnit,
        period: BudgetPeriod,
        amount: i64,
    }
}

impl Budget {
    pub fn level(&self, spent: i64) -> BudgetLevel {
        if spent >= self.amount {
            BudgetLevel::Spent
        } else if spent.saturating_mul(100) >= self.amount.saturating_mul(WARNING_PERCENT) {
            BudgetLevel::Warning
        } else {
            BudgetLevel::Ok
        }
    }
}

/// How many stored units make one of the unit that people use.
pub fn scale(unit: BudgetUnit) -> f64 {
    if unit == BudgetUnit::Usd { 1e6 } else { 1.0 }
}

/// The budget that `like` would replace if it had this subject.
pub fn counterpart(db: &Db, like: &Budget, subject: Option<[u8; 16]>) -> Result<Option<Budget>> {
    db.find(
        "WHERE org = ? AND scope = ? AND subject IS ? AND unit = ? AND period = ?",
        &[&like.org, &like.scope, &subject, &like.unit, &like.period],
    )
}

/// Returns it as it is stored: one that replaces another keeps that one's id.
pub fn set(tx: &Tx, initiator: Initiator, mut budget: Budget, seen_by: Scope) -> Result<Budget> {
    if let Some(earlier) = counterpart(tx, &budget, budget.subject)? {
        tx.execute("DELETE FROM budgets WHERE id = ?", &[&earlier.id])?;
        budget.id = earlier.id;
    }
    tx.insert(&budget)?;
    tx.publish(initiator, budget.org, seen_by, Event::BudgetSet { budget: budget.id });
    tx.emit(initiator, DomainEvent::BudgetsChanged(budget.org));
    Ok(budget)
}

pub fn delete(tx: &Tx, initiator: Initiator, budget: &Budget, seen_by: Scope) -> Result<()> {
    tx.execute("DELETE FROM budgets WHERE id = ?", &[&budget.id])?;
    tx.publish(initiator, budget.org, seen_by, Event::BudgetDeleted { budget: budget.id });
    tx.emit(initiator, DomainEvent::BudgetsChanged(budget.org));
    Ok(())
}

/// A subject's own budgets, and the defaults that none of them replaces.
pub fn binding(db: &Db, org: OrgId, scope: BudgetScope, subject: Uuid) -> Result<Vec<Budget>> {
    let mut budgets: Vec<Budget> = db.all(
        "WHERE org = ? AND scope = ? AND coalesce(subject, x'') IN (?, x'')",
        &[&org, &scope, subject.as_bytes()],
    )?;
    budgets.sort_by_key(|budget| (budget.unit, budget.period, budget.subject.is_none()));
    budgets.dedup_by_key(|budget| (budget.unit, budget.period));
    Ok(budgets)
}
