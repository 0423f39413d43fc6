//! Passes each event from a run's journal to the service that handles it.

use belay_protocol::api::{WorkKind, WorkState};
use belay_protocol::ids::{InputId, RunId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{CheckedOut, Ended, InputProgress, RunEvent};

use crate::db::approvals;
use crate::db::conversations::checkouts;
use crate::db::repositories::changes;
use crate::db::repositories::pauses::RepositoryUse;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::{self, Run, RunState, sessions, work_items};
use crate::db::spending::usage;
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause;
use crate::services::memory::reflection;
use crate::services::messaging::delivery;
use crate::services::runs::retry;
use crate::services::runs::{approval_requests, context_usage, exit, host_access, output};
use crate::services::spending::budgets;
use crate::services::{models, run_control};
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// The run with this id, if it is on this worker. A worker may report only on its own runs.
pub fn find_worker_run(db: &Db, worker: WorkerId, id: &str) -> Result<Option<Run>> {
    let Ok(id) = id.parse::<RunId>() else {
        return Ok(None);
    };
    Ok(runs::find(db, id)?.filter(|run| run.worker == worker))
}

pub fn require_worker_run(db: &Db, worker: WorkerId, id: &str) -> Result<Run> {
    find_worker_run(db, worker, id)?
        .ok_or_else(|| Error::not_found(format!("The worker has no run {id}.")))
}

/// Applies any event but activity, which `reports` stores in batches.
pub fn apply(tx: &Tx, run: &Run, event: RunEvent) -> Result<()> {
    let Some(payload) = event.payload else {
        return Ok(());
    };
    if let Payload::Ended(ended) = &payload
        && let Some(resources) = &ended.resources
    {
        runs::set_resources(tx, run.id, resources)?;
    }
    match payload {
        // A late report from a fenced run changes no work, but its usage still counts.
        Payload::Usage(run_usage) => {
            usage::add(tx, run.org, &output::source(run), &run_usage)?;
            reflection::charge(tx, run, &run_usage)?;
            budgets::charge_usage(tx, run, &run_usage)
        }
        _ if run.state == RunState::Ended => Ok(()),
        Payload::Session(session) => sessions::save(tx, run, &session.id),
        Payload::Context(context) => {
            context_usage::record(tx, run, Time::from_millis(event.at), &context)
        }
        Payload::ModelInUse(used) => models::record_in_use(tx, run, &used),
        Payload::Input(progress) => apply_input_progress(tx, run, &progress),
        Payload::ApprovalRequested(request) => approval_requests::handle_request(tx, run, request),
        Payload::ApprovalWithdrawn(request) => {
            approvals::withdraw(tx, Initiator::System, run.id, Some(&request.id))
        }
        Payload::CheckedOut(checkout) => record_checkout(tx, run, checkout),
        Payload::TurnEnded(turn) => exit::handle_turn_end(tx, run, turn),
        Payload::Ended(ended) => apply_exit(tx, run, ended),
        Payload::HostAccess(access) => host_access::handle_run_event(tx, run, &access),
        Payload::Activity(_) => Ok(()),
    }
}

fn apply_input_progress(tx: &Tx, run: &Run, progress: &InputProgress) -> Result<()> {
    let batch_id = progress.input.parse::<InputId>().ok();
    let state = if progress.stage() == Stage::Saved {
        InputState::Saved
    } else {
        InputState::Delivered
    };
    for input in &inputs::list_batch(tx, run.id, batch_id)? {
        inputs::advance(tx, Initiator::System, input, state)?;
        // A message that was delivered early, to a run in another conversation, may leave its own
        // work item with nothing to do.
        if input.conversation != run.conversation
            && inputs::find_next_unsent(tx, run.agent, input.conversation, None)?.is_none()
            && let Some(item) = delivery::find_carrying_item(tx, run.agent, input.conversation)?
            && item.kind == WorkKind::Conversation
        {
            work_items::set_state(tx, Initiator::System, item.id, WorkState::Superseded)?;
        }
    }
    if state == InputState::Saved {
        run_control::deliver_pending(tx, run)?;
    }
    Ok(())
}

/// Stores the branch that the worker checked out for a task, and its base branch.
fn record_checkout(tx: &Tx, run: &Run, checkout: CheckedOut) -> Result<()> {
    if checkout.fetched
        && let Some(project) = checkouts::find_project(tx, &tx.get(run.conversation)?)?
    {
        repository_pause::record_success(tx, project, run.worker, RepositoryUse::Checkout)?;
    }
    let (Some(task), Some(branch)) = (run.task, checkout.branch) else {
        return Ok(());
    };
    changes::update(tx, Initiator::System, &tx.get(task)?, |changes| {
        changes.branch = Some(branch);
        changes.base = Some(checkout.base);
    })
}

fn apply_exit(tx: &Tx, run: &Run, ended: Ended) -> Result<()> {
    tracing::info!(run_id = %run.id, task = run.task_key, "a run has ended");
    let outcome = ended.outcome.unwrap_or_else(|| {
        Outcome::Failed(retry::fault(
            "The run ended with an outcome that this server does not know.",
        ))
    });
    exit::handle_exit(tx, Initiator::System, run.id, outcome)
}
