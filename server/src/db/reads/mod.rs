//! Queries that join the tables of several areas. Nothing here writes.

pub mod conversations;
pub mod inbox;
pub mod memory;
pub mod prompt_history;
pub mod scheduling;
pub mod visibility;
pub mod wait_cycles;
