//! Builds the wait reasons that several modules report.

use belay_protocol::api::{Waiting, WaitingReason, WorkerStatus};
use belay_protocol::limits::truncate;
use belay_protocol::time::Time;

use crate::db::workers::Worker;

const MAX_QUOTED_BYTES: usize = 300;

/// A wait with no known end. `on` names what is waited for. The result is always `Some`, because
/// that is how callers say "blocked".
pub fn waiting(reason: WaitingReason, on: Option<&str>, detail: String) -> Option<Waiting> {
    Some(Waiting {
        reason,
        detail,
        on: on.map(str::to_owned),
        until: None,
    })
}

/// The first line of a text, short enough to quote in a wait reason.
pub fn first_line(text: Option<&str>) -> &str {
    let line = text
        .unwrap_or_default()
        .trim()
        .lines()
        .next()
        .unwrap_or_default();
    truncate(line, MAX_QUOTED_BYTES)
}

/// `None` if the worker is online.
pub fn offline(worker: &Worker) -> Option<Waiting> {
    if worker.status == WorkerStatus::Online {
        return None;
    }
    let detail = format!("The worker {} is offline.", worker.name);
    waiting(WaitingReason::WorkerOffline, Some(&worker.name), detail)
}

pub fn wake_budget_exhausted() -> Option<Waiting> {
    let detail =
        "Agents have reached the limit on waking each other. A person can let them continue.";
    waiting(WaitingReason::WakeBudgetExhausted, None, detail.to_owned())
}

pub fn retry_at(reason: WaitingReason, until: Time) -> Option<Waiting> {
    let detail = until
        .timestamp()
        .strftime("Retrying at %H:%M:%S UTC.")
        .to_string();
    Some(Waiting {
        reason,
        detail,
        on: None,
        until: Some(until),
    })
}
