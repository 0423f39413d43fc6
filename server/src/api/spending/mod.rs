//! API handlers for budgets, pauses and usage reports.

pub mod budgets;
pub mod pauses;
pub mod usage;
