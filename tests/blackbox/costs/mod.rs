//! The cost of a request does not grow with what is stored. These tests count SQLite's steps, and the
//! benchmarks measure time.

mod backlogs;
mod cascades;
mod lists;
mod slow_queries;

use crate::support::*;

/// The steps that `act` causes in the writes of one operation.
async fn steps_of<T>(belay: &Belay, operation: &str, act: impl Future<Output = T>) -> f64 {
    let before = belay.write_steps(operation).await;
    act.await;
    let steps = belay.write_steps(operation).await - before;
    assert!(steps > 0.0, "`{operation}` did not write");
    steps
}

#[track_caller]
fn assert_no_growth(what: &str, small: f64, large: f64) {
    assert!(
        large < small * 1.2,
        "{what} grew from {small} to {large} steps"
    );
}

/// Starts `coder`, whose runs pause at the gate `paused`, and stops it.
async fn stopped_agent(belay: &Belay) -> Worker {
    let worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    worker
}
