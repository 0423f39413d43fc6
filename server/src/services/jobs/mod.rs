//! Jobs: plain commands that a worker runs to submit, merge and clean up the work of agents.
//!
//! [`reconcile`] queues the jobs that a task needs, `start` sends them to a worker, and `reports`
//! ends them. [`watchdog`] has their deadlines. These modules treat all jobs alike: whatever depends
//! on the kind is in [`kinds`].

pub mod kinds;
pub mod merge_queue;
mod queue;
pub mod reconcile;
mod reports;
mod retry;
pub mod spec;
mod start;
pub mod warm;
pub mod watchdog;

pub use self::queue::{find_blocking_job, handle_due_timer};
pub use self::reports::{abandon_on_worker, apply_ack, apply_events, end_lost_jobs, wanted_lanes};
pub use self::start::{awaited_capabilities, start_due_jobs, task_wait_reason};
