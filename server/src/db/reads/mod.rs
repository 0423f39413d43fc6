//! Queries that join the tables of several areas. Nothing here writes.

pub mod prompt_history;
pub mod scheduling;
pub mod visibility;
pub mod wait_cycles;
