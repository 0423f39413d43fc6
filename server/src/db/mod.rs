//! The database layer, with one module for each area. Each module alone writes its tables and
//! publishes their events. [`reads`] holds the queries that join areas, and [`paging`] the cursor
//! paging that lists share.
//!
//! Nothing here authorizes a caller (see `services::authz`) or decides what follows from an event
//! (see `reactions`).

pub mod activity;
pub mod agents;
pub mod approvals;
pub mod backlogs;
pub mod clock;
pub mod conversations;
pub mod database_file;
pub mod events;
pub mod files;
pub mod identity;
pub mod inbox;
pub mod issues;
pub mod jobs;
pub mod memory;
pub mod notifications;
pub mod output_totals;
pub mod paging;
pub mod projects;
pub mod reads;
pub mod repositories;
pub mod roles;
pub mod runs;
pub mod sandboxed_folders;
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
