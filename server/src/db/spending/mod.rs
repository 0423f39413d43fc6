//! Budgets, the ledger of what was spent, token usage, organization pauses and provider pauses.

pub mod budgets;
pub mod ledger;
pub mod org_pauses;
pub mod provider_pauses;
pub mod usage;
