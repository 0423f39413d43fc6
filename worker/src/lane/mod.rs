//! A lane: one supervisor with its journal, and the tasks around it. No lane waits for another.
//!
//! - `commands` does what the server asks, with `launch` for whatever starts a program.
//! - `follow` keeps a supervisor attached and feeds the CLI, with or without a link.
//! - `report` sends the journal's events to the server, at the server's pace, and lets the journal go.
//!
//! The last two each `replay` the journal, so output that waits for the server lies on disk alone.
//! They meet only in `state`.

mod checkpoint;
mod commands;
#[cfg(test)]
mod compatibility_tests;
mod follow;
mod launch;
mod outgoing;
mod pending;
mod replay;
#[cfg(test)]
mod replay_tests;
mod report;
mod state;

use std::sync::Arc;

use tokio_util::sync::DropGuard;

pub use self::state::Lane;
use crate::machine::Machine;

/// The lane's tasks run until the guard is dropped.
pub fn open(id: String, machine: &Arc<Machine>) -> (Arc<Lane>, DropGuard) {
    let lane = Arc::new(Lane::new(id, machine));
    lane.spawn(follow::follow(lane.clone()));
    lane.spawn(report::report(lane.clone()));
    let guard = lane.closed.clone().drop_guard();
    (lane, guard)
}
