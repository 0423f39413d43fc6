//! What bounds spending: budgets and the ledger that they are read against, and the two kinds of pause.

pub mod budgets;
pub mod ledger;
pub mod org_pauses;
pub mod provider_pauses;
pub mod usage;
