//! A *lane* is the worker's unit of execution for one agent or one job: a folder under `lanes/`,
//! one supervisor with its journal, and the async tasks around them. It runs one process at a time,
//! and no lane waits for another, except for a free slot.
//!
//! - `commands` executes the server's commands, and uses `launch` to start processes.
//! - `journal_tailer` keeps a supervisor attached and writes to the CLI, with or without a link.
//! - `reporter` sends the journal's events to the server at the server's pace, and trims the
//!   journal.
//!
//! The last two each `replay` the journal on their own, so output that waits for the server stays
//! on disk and not in memory. They share only `state`.

mod active_launch;
mod bridge_check;
mod checkpoint;
mod command_order;
mod commands;
#[cfg(test)]
mod compatibility_tests;
mod confinement;
mod journal_tailer;
mod launch;
mod replay;
#[cfg(test)]
mod replay_tests;
mod reporter;
mod sandbox_reports;
mod sanitize;
mod state;

use std::sync::Arc;

use tokio_util::sync::DropGuard;

pub use self::state::Lane;
use crate::worker_state::WorkerState;

/// The lane's tasks run until the guard is dropped.
pub fn open(id: String, worker: &Arc<WorkerState>) -> (Arc<Lane>, DropGuard) {
    let lane = Arc::new(Lane::new(id, worker));
    lane.spawn(journal_tailer::run(lane.clone()));
    lane.spawn(reporter::run(lane.clone()));
    let guard = lane.closed.clone().drop_guard();
    (lane, guard)
}
