//! Applies what a worker says happened: receipts of commands, and reports from journals.

use belay_protocol::api::{Lifecycle, Step, WorkKind, WorkState};
use belay_protocol::ids::{InputId, RunId};
use belay_protocol::time::Time;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::{InputProgress, Receipt, Report, RunEvent, Stored};

use crate::api::runs::views as run_views;
use crate::db::agents::{self, Agent};
use crate::db::repositories::changes;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::{self, Run, RunState, sessions, work_items};
use crate::db::spending::usage;
use crate::db::workers::{Worker, command_log, journals};
use crate::db::{approvals, jobs};
use crate::domain_events::Initiator;
use crate::metrics::METRICS;
use crate::services::memory::reflection;
use crate::services::messaging::delivery;
use crate::services::runs::{approval_requests, context_usage, exit, output};
use crate::services::spending::budgets;
use crate::store::{Db, Tx};
use crate::{Error, Result, services};

/// Applies one thing that a worker said. What cannot apply is logged and passed over, since the worker would only
/// say it again for ever. Only a failure of storage is worth a retry.
fn tolerating(tx: &Tx, worker: &Worker, apply: impl FnOnce() -> Result<()>) -> Result<()> {
    match tx.savepoint(|| apply().and_then(|()| tx.run_reactions_without_dispatch())) {
        Err(error) if !error.is_transient() => {
            tracing::warn!(worker = worker.name, "passed over a report: {error:#}");
            Ok(())
        }
        result => result,
    }
}

pub fn receipt(tx: &Tx, worker: &Worker, receipt: Receipt) -> Result<()> {
    let Ok(id) = receipt.command.parse() else { return Ok(()) };
    let Some(logged) = command_log::acknowledge(tx, worker.id, id)? else { return Ok(()) };
    tolerating(tx, worker, || {
        let command = logged.command()?;
        let (generation, change) = match (command.action, receipt.failure, logged.run) {
            (Some(Action::StartAgent(start)), None, _) => (start.generation, agents::Change::Started),
            (Some(Action::StartAgent(start)), Some(why), _) => (start.generation, agents::Change::Fail(why)),
            (Some(Action::StopAgent(stop)), _, _) => (stop.generation, agents::Change::Stopped),
            (Some(Action::Launch(_)), Some(why), Some(run)) => {
                return exit::exited(tx, Initiator::System, run, How::Failed(exit::fault(why)));
            }
            (Some(Action::Launch(_)), None, Some(run)) => {
                let Run { id, task_key, started_at, .. } = tx.get(run)?;
                METRICS.dispatch.observe(tx.now.since(started_at).as_secs_f64());
                tracing::info!(run_id = %id, task = task_key, worker = worker.name, "a run has started");
                return Ok(());
            }
            (Some(action @ (Action::StartJob(_) | Action::StopJob(_))), failure, _) => {
                return services::jobs::receipt(tx, worker, &command.lane, &action, failure);
            }
            _ => return Ok(()),
        };
        let agent: Agent = tx.get(command.lane.parse::<belay_protocol::ids::ActorId>().ok())?;
        let awaited = matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Stopping);
        if awaited && agent.generation.cast_unsigned() == generation {
            agents::apply(tx, Initiator::System, agent.id, change)?;
        }
        Ok(())
    })
}

/// Stores a report's effects and its cursor together. Returns the acknowledgement, and the steps that changed.
pub fn report(tx: &Tx, worker: &Worker, report: Report, steps: &mut Vec<Step>) -> Result<Stored> {
    let stored = journals::stored_through(tx, worker.id, &report.journal)?;
    let mut events = report.events.into_iter().filter(|event| event.position > stored).peekable();
    if let Some(job) = jobs::own(tx, worker.id, &report.lane)? {
        tolerating(tx, worker, || services::jobs::report(tx, &job, events.by_ref().collect()))?;
    }
    while let Some(event) = events.next() {
        if !matches!(event.what, Some(What::Activity(_))) {
            tolerating(tx, worker, || apply(tx, &own_run(tx, worker, &event.run)?, event))?;
            continue;
        }
        let mut lines = vec![event];
        while let Some(next) =
            events.next_if(|next| next.run == lines[0].run && matches!(next.what, Some(What::Activity(_))))
        {
            lines.push(next);
        }
        tolerating(tx, worker, || {
            let run = own_run(tx, worker, &lines[0].run)?;
            output::store(tx, Initiator::System, &run, lines)?;
            steps.extend(runs::live_of(tx, run.agent)?.map(|run| run_views::step(tx, &run)).transpose()?);
            Ok(())
        })?;
    }
    let through = report.through.max(stored);
    journals::advance(tx, worker.id, &report.journal, through)?;
    Ok(Stored { lane: report.lane, journal: report.journal, through })
}

/// A worker's token speaks only for its own runs.
pub fn own_run(db: &Db, worker: &Worker, id: &str) -> Result<Run> {
    let run = id.parse::<RunId>().ok().map(|id| runs::find(db, id)).transpose()?.flatten();
    run.filter(|run| run.worker == worker.id).ok_or_else(|| Error::not_found(format!("It has no run {id}.")))
}

fn apply(tx: &Tx, run: &Run, event: RunEvent) -> Result<()> {
    match event.what {
        // A late report from a fenced run changes no work, but what it used still counts.
        Some(What::Usage(used)) => {
            usage::add(tx, run.org, &output::source(run), &used)?;
            reflection::charge(tx, run, &used)?;
            budgets::charge_usage(tx, run, &used)
        }
        _ if run.state == RunState::Ended => Ok(()),
        Some(What::Session(session)) => sessions::remember(tx, run, &session.id),
        Some(What::Context(context)) => context_usage::reported(tx, run, Time::from_millis(event.at), &context),
        Some(What::Input(progress)) => input_progress(tx, run, &progress),
        Some(What::ApprovalRequested(request)) => approval_requests::requested(tx, run, request),
        Some(What::ApprovalWithdrawn(request)) => approvals::withdraw(tx, Initiator::System, run.id, Some(&request.id)),
        Some(What::CheckedOut(made)) => match run.task.filter(|_| made.branch.is_some()) {
            Some(task) => changes::edit(tx, Initiator::System, &tx.get(task)?, |it| {
                (it.branch, it.base) = (made.branch, Some(made.base))
            }),
            None => Ok(()),
        },
        Some(What::TurnEnded(turn)) => exit::turn_ended(tx, run, turn),
        Some(What::Ended(ended)) => {
            tracing::info!(run_id = %run.id, task = run.task_key, "a run has ended");
            let unknown = || How::Failed(exit::fault("The run ended in a way that this server does not know."));
            exit::exited(tx, Initiator::System, run.id, ended.how.unwrap_or_else(unknown))
        }
        Some(What::Activity(_)) | None => Ok(()),
    }
}

fn input_progress(tx: &Tx, run: &Run, progress: &InputProgress) -> Result<()> {
    let carrier = progress.input.parse::<InputId>().ok();
    let to = if progress.stage() == Stage::Saved { InputState::Saved } else { InputState::Delivered };
    for input in inputs::with_run(tx, run.id)?.iter().filter(|input| input.carrier == carrier) {
        inputs::advance(tx, Initiator::System, input, to)?;
        // A message that was delivered ahead of its place leaves its own item with nothing to do.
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
