//! The contexts. Each alone writes its tables and raises their events, and none imports another.
//! Who may do what, and what follows from an event, is decided in `app`.

pub mod activity;
pub mod agents;
pub mod approvals;
pub mod conversations;
pub mod events;
pub mod files;
pub mod identity;
pub mod inbox;
pub mod issues;
pub mod jobs;
pub mod memory;
pub mod notifications;
pub mod paging;
pub mod projects;
pub mod reads;
pub mod repositories;
pub mod roles;
pub mod runs;
pub mod schedules;
pub mod search;
pub mod secrets;
pub mod skills;
pub mod spending;
pub mod tasks;
pub mod teams;
pub mod timers;
pub mod triggers;
pub mod watchdog;
pub mod workers;
