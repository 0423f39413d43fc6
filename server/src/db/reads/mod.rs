//! Queries that join the tables of several areas. Nothing here writes.

pub mod conversations;
pub mod id_lookups;
pub mod inbox;
pub mod member_resources;
pub mod memory;
pub mod prompt_history;
pub mod scheduling;
pub mod task_lists;
pub mod visibility;
pub mod wait_cycles;
