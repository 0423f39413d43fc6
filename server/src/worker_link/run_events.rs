//! Passes each event from a run's journal to the service that handles it.

use belay_protocol::api::{WorkKind, WorkState};
use belay_protocol::ids::{InputId, RunId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{CheckedOut, Ended, InputProgress, RunEvent};

use crate::db::approvals;
use crate::db::repositories::changes;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::{self, Run, RunState, sessions, work_items};
use crate::db::spending::usage;
use crate::domain_events::Initiator;
use crate::services::memory::reflection;
use crate::services::messaging::delivery;
use crate::services::runs::retry;
use crate::services::runs::{approval_requests, context_usage, exit, output};
use crate::services::spending::budgets;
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
    let Some(payload) = event.what else {
        return Ok(());
    };
    match payload {
        // A late report from a fenced run changes no work, but its usage still counts.
        What::Usage(run_usage) => {
            usage::add(tx, run.org, &output::source(run), &run_usage)?;
            reflection::charge(tx, run, &run_usage)?;
            budgets::charge_usage(tx, run, &run_usage)
        }
        _ if run.state == RunState::Ended => Ok(()),
        What::Session(session) => sessions::remember(tx, run, &session.id),
        What::Context(context) => {
            context_usage::reported(tx, run, Time::from_millis(event.at), &context)
        }
        What::Input(progress) => apply_input_progress(tx, run, &progress),
        What::ApprovalRequested(request) => approval_requests::requested(tx, run, request),
        What::ApprovalWithdrawn(request) => {
            approvals::withdraw(tx, Initiator::System, run.id, Some(&request.id))
        }
        What::CheckedOut(checkout) => record_checkout(tx, run, checkout),
        What::TurnEnded(turn) => exit::turn_ended(tx, run, turn),
        What::Ended(ended) => apply_exit(tx, run, ended),
        What::Activity(_) => Ok(()),
    }
}

fn apply_input_progress(tx: &Tx, run: &Run, progress: &InputProgress) -> Result<()> {
    let batch_id = progress.input.parse::<InputId>().ok();
    let state = if progress.stage() == Stage::Saved {
        InputState::Saved
    } else {
        InputState::Delivered
    };
    for input in inputs::with_run(tx, run.id)?
        .iter()
        .filter(|input| input.carrier == batch_id)
    {
        inputs::advance(tx, Initiator::System, input, state)?;
        // A message that was delivered early, to a run in another conversation, may leave its own
        // work item with nothing to do.
        if input.conversation != run.conversation
            && inputs::unsent(tx, run.agent, input.conversation)?.is_empty()
            && let Some(item) = delivery::carrying_item(tx, run.agent, input.conversation)?
            && item.kind == WorkKind::Conversation
        {
            work_items::move_to(tx, Initiator::System, item.id, WorkState::Superseded)?;
        }
    }
    Ok(())
}

/// Stores the branch that the worker checked out for a task, and its base branch.
fn record_checkout(tx: &Tx, run: &Run, checkout: CheckedOut) -> Result<()> {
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
    let outcome = ended.how.unwrap_or_else(|| {
        How::Failed(retry::fault(
            "The run ended with an outcome that this server does not know.",
        ))
    });
    exit::exited(tx, Initiator::System, run.id, outcome)
}
