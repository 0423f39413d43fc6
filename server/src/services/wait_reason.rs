//! The reasons for waiting that several parts give.

use belay_protocol::api::{Waiting, WaitingReason, WorkerStatus};
use belay_protocol::time::Time;

use crate::db::workers::Worker;

pub fn waiting(reason: WaitingReason, on: Option<&str>, detail: String) -> Option<Waiting> {
    Some(Waiting { reason, detail, on: on.map(str::to_owned), until: None })
}

pub fn first_line(text: &Option<String>) -> &str {
    belay_protocol::limits::clip(text.as_deref().unwrap_or_default().trim().lines().next().unwrap_or_default(), 300)
}

pub fn offline(worker: &Worker) -> Option<Waiting> {
    if worker.status == WorkerStatus::Online {
        return None;
    }
    waiting(WaitingReason::WorkerOffline, Some(&worker.name), format!("The worker {} is offline.", worker.name))
}

pub fn chain_spent() -> Option<Waiting> {
    let detail = "Agents have woken each other as often as they may. A person can let them go on.";
    waiting(WaitingReason::ChainSpent, None, detail.to_owned())
}

pub fn retry(reason: WaitingReason, until: Time) -> Option<Waiting> {
    let detail = until.timestamp().strftime("It is tried again at %H:%M:%S UTC.").to_string();
    Some(Waiting { reason, detail, on: None, until: Some(until) })
}
