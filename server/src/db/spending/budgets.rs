//! Budget limits. The amount spent is not stored with a budget, but is read from the ledger.

use belay_protocol::api::{BudgetLevel, BudgetPeriod, BudgetScope, BudgetUnit, Order};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, BudgetId, OrgId};
use uuid::Uuid;

use crate::Result;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::db::reads::visibility;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Scope, Tx, record};

pub const WARNING_PERCENT: i64 = 80;

record! {
    Budget in "budgets" {
        id: BudgetId,
        org: OrgId,
        scope: BudgetScope,
        /// The id of the organization, agent or task. `None` for a default, which applies to each
        /// agent or task that has no budget of its own with this unit and period.
        subject: Option<[u8; 16]>,
        unit: BudgetUnit,
        period: BudgetPeriod,
        /// The limit, in stored units. See [`stored_per_unit`].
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

/// How many stored units make one unit of the API. Dollars are stored as millionths.
pub fn stored_per_unit(unit: BudgetUnit) -> f64 {
    if unit == BudgetUnit::Usd { 1e6 } else { 1.0 }
}

/// The budget of `subject` that has the same scope, unit and period as `template`.
pub fn find_matching(
    db: &Db,
    template: &Budget,
    subject: Option<[u8; 16]>,
) -> Result<Option<Budget>> {
    db.find(
        "WHERE org = ? AND scope = ? AND subject IS ? AND unit = ? AND period = ?",
        &[
            &template.org,
            &template.scope,
            &subject,
            &template.unit,
            &template.period,
        ],
    )
}

/// Returns the stored budget. A budget that replaces another takes over its id.
pub fn set(
    tx: &Tx,
    initiator: Initiator,
    mut budget: Budget,
    event_scope: Scope,
) -> Result<Budget> {
    if let Some(existing) = find_matching(tx, &budget, budget.subject)? {
        tx.execute("DELETE FROM budgets WHERE id = ?", &[&existing.id])?;
        budget.id = existing.id;
    }
    tx.insert(&budget)?;
    tx.publish(
        initiator,
        budget.org,
        event_scope,
        Event::BudgetSet { budget: budget.id },
    );
    tx.emit(initiator, DomainEvent::BudgetsChanged(budget.org));
    Ok(budget)
}

pub fn delete(tx: &Tx, initiator: Initiator, budget: &Budget, event_scope: Scope) -> Result<()> {
    tx.execute("DELETE FROM budgets WHERE id = ?", &[&budget.id])?;
    tx.publish(
        initiator,
        budget.org,
        event_scope,
        Event::BudgetDeleted { budget: budget.id },
    );
    tx.emit(initiator, DomainEvent::BudgetsChanged(budget.org));
    Ok(())
}

/// A subject's own budgets, and the defaults that none of them replaces.
pub fn list_applicable(
    db: &Db,
    org: OrgId,
    scope: BudgetScope,
    subject: Uuid,
) -> Result<Vec<Budget>> {
    let mut budgets: Vec<Budget> = db.all(
        "WHERE org = ? AND scope = ? AND coalesce(subject, x'') IN (?, x'')",
        &[&org, &scope, subject.as_bytes()],
    )?;
    budgets.sort_by_key(|budget| (budget.unit, budget.period, budget.subject.is_none()));
    budgets.dedup_by_key(|budget| (budget.unit, budget.period));
    Ok(budgets)
}

/// A task's budget is visible only to those who can see the task.
fn visible_to(org: OrgId, viewer: ActorId) -> Filter {
    let project_visible =
        visibility::project_visible("(SELECT project FROM tasks WHERE tasks.id = budgets.subject)");
    Filter::with_first(viewer)
        .and_with("org = ?v", org)
        .and(&format!(
            "scope != 'task' OR subject IS NULL OR {project_visible}"
        ))
}

pub fn find_visible(db: &Db, org: OrgId, viewer: ActorId, id: BudgetId) -> Result<Option<Budget>> {
    let filter = visible_to(org, viewer).and_with("id = ?v", id);
    db.find(filter.clause(), &filter.params())
}

/// Oldest first.
pub fn list_visible(
    db: &Db,
    org: OrgId,
    viewer: ActorId,
    scope: Option<BudgetScope>,
    page: &PageRequest<BudgetId>,
) -> Result<RecordPage<Budget>> {
    let filter = visible_to(org, viewer).and_if("scope = ?v", scope);
    page.list(
        db,
        filter,
        Sort::by("id", Order::Asc, |budget: &Budget| budget.id),
    )
}
