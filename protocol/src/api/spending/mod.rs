//! Spending: usage reports, budgets and pauses.

pub(super) mod budgets;
pub(super) mod pauses;
pub(super) mod usage;

pub use budgets::*;
pub use pauses::*;
pub use usage::*;
