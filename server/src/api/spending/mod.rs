//! TODO

pub mod budgets;
pub mod pauses;
pub mod usage;
