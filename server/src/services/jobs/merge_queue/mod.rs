//! The merge queue: one for each project and base branch.
//!
//! `entries` keeps a queue in line with its tasks. `advance` gives the pure `planner` a snapshot of
//! a queue, and carries out its steps on the workers that `routes` allows. `candidates` builds the
//! jobs, and `results` applies what they report. `status` says what each entry waits for.
//!
//! A worker pushes a candidate that passes itself, naming the tip that it expects, and leaves out
//! whatever has landed meanwhile. So it is safe to run any candidates at the same time, and to give
//! the work of a silent worker to another.

mod advance;
mod candidates;
mod entries;
mod planner;
pub(super) mod results;
mod routes;
pub mod status;

pub use self::advance::{advance_queues, handle_project_change};
pub use self::entries::sync_entry;
pub use self::routes::{awaited_capabilities, waits_for_home};
