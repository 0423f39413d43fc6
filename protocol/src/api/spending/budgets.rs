//! Budgets: limits on tokens, cost or runs for the organization, an agent or a task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Done, Page};
use crate::ids::BudgetId;
use crate::time::Time;

operations! {
    /// Lists the budgets and the amount spent of each.
    ListBudgets "list_budgets": Get "/budgets" (BudgetFilter) -> Page<Budget>, for People;

    /// Sets a budget, replacing any budget with the same scope, name, unit and period. It takes
    /// effect immediately.
    SetBudget "set_budget": Put "/budgets" (NewBudget) -> Budget, for People;

    /// Deletes a budget. Work that the budget blocked continues.
    DeleteBudget "delete_budget": Delete "/budgets/{budget}" (BudgetName) -> Done, for People;
}

string_enum! {
    BudgetScope {
        Organization = "organization",
        Agent = "agent",
        Task = "task",
    }
}

string_enum! {
    BudgetUnit {
        /// Input, output and cached tokens together.
        Tokens = "tokens",
        Usd = "usd",
        /// Runs started.
        Wakes = "wakes",
    }
}

string_enum! {
    /// Periods use UTC. Weeks start on Monday.
    BudgetPeriod {
        Day = "day",
        Week = "week",
        Month = "month",
        Total = "total",
    }
}

string_enum! {
    BudgetLevel {
        Ok = "ok",
        /// At least 80% is spent.
        Warning = "warning",
        Spent = "spent",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBudget {
    pub scope: BudgetScope,
    /// The agent's name or the task's key. If omitted, the budget applies to each agent or task
    /// that has no such budget of its own.
    pub name: Option<String>,
    pub unit: BudgetUnit,
    pub limit: f64,
    /// By default `total` for a task, `day` for wakes, and otherwise `month`.
    pub period: Option<BudgetPeriod>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetName {
    pub budget: BudgetId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetFilter {
    pub scope: Option<BudgetScope>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    pub id: BudgetId,
    pub scope: BudgetScope,
    /// Null for an organization budget, and for a default budget that applies to each agent or
    /// task.
    pub name: Option<String>,
    pub unit: BudgetUnit,
    pub period: BudgetPeriod,
    pub limit: f64,
    /// Null, as is `level`, for a default budget that applies to each agent or task.
    pub spent: Option<f64>,
    pub level: Option<BudgetLevel>,
    pub renews_at: Option<Time>,
    /// The agents that this budget applies to but cannot limit, because it is in `usd` and they
    /// report no cost.
    #[serde(default)]
    pub unpriced_agents: Vec<String>,
    /// Whether the caller may change or delete the budget.
    pub editable: bool,
}
