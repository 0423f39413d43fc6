//! Queries that join the tables of several areas. Nothing here writes.

pub mod activity_lists;
pub mod audit_trail;
pub mod cascades;
pub mod conversations;
pub mod id_lookups;
pub mod inbox;
pub mod member_resources;
pub mod memory;
pub mod prompt_history;
pub mod report;
pub mod scheduling;
pub mod search_results;
pub mod server_stats;
pub mod spending;
pub mod task_lists;
pub mod team_candidates;
pub mod team_members;
pub mod usage_report;
pub mod visibility;
pub mod visible_events;
pub mod wait_cycles;
pub mod work_item_waits;
