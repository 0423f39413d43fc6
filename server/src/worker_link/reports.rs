//! Applies a worker's acks and journal reports exactly once.
//!
//! A worker resends an ack or a report until it knows that the server has stored it, so either may
//! arrive many times. Three rules make its effects happen once:
//!
//! 1. The effects commit in the same transaction as the record that they happened. For an ack, that
//!    is the command's removal from the log. For a report, it is the journal's cursor.
//! 2. An ack whose command is not in the log, and an event at or before the cursor, are ignored.
//! 3. An ack or event that can never be applied is skipped, but still recorded. See
//!    [`apply_or_skip`].

use belay_protocol::api::{Lifecycle, Step};
use belay_protocol::ids::{ActorId, RunId};
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Ack, Report, RunEvent, Stored};

use super::run_events::{self, require_worker_run};
use crate::api::runs::views as run_views;
use crate::db::agents::{self, Agent};
use crate::db::jobs;
use crate::db::runs::{self, Run};
use crate::db::workers::command_log::{self, LoggedCommand};
use crate::db::workers::{Worker, journals};
use crate::domain_events::Initiator;
use crate::metrics::METRICS;
use crate::services::runs::output_limits::{self, OutputLimits, Producer};
use crate::services::runs::retry;
use crate::services::runs::{exit, output};
use crate::store::Tx;
use crate::{Result, services};

/// Runs `apply` and its reactions in a savepoint, so that they take effect fully or not at all.
///
/// A transient error, such as a full disk, is returned. It fails the whole transaction, including
/// the cursor, and the worker sends the same frames again. Any other error is logged and skipped:
/// it would happen again on every resend, and block everything after it in the journal.
fn apply_or_skip(tx: &Tx, worker: &Worker, apply: impl FnOnce() -> Result<()>) -> Result<()> {
    let result = tx.savepoint(|| {
        apply()?;
        tx.run_reactions_without_dispatch()
    });
    match result {
        Err(error) if !error.is_transient() => {
            tracing::warn!(worker = worker.name, "skipped a report: {error:#}");
            Ok(())
        }
        result => result,
    }
}

/// Removes an acknowledged command from the log, and applies its success or failure.
pub fn apply_ack(tx: &Tx, worker: &Worker, ack: Ack) -> Result<()> {
    let Ok(id) = ack.command.parse() else {
        return Ok(());
    };
    let Some(logged) = command_log::acknowledge(tx, worker.id, id)? else {
        return Ok(());
    };
    apply_or_skip(tx, worker, || {
        apply_command_result(tx, worker, &logged, ack.failure)
    })
}

fn apply_command_result(
    tx: &Tx,
    worker: &Worker,
    logged: &LoggedCommand,
    failure: Option<String>,
) -> Result<()> {
    let command = logged.decode()?;
    match (command.action, logged.run) {
        (Some(Action::StartAgent(start)), _) => {
            let transition = match failure {
                Some(error) => agents::AgentTransition::Fail(error),
                None => agents::AgentTransition::Started,
            };
            apply_agent_transition(tx, &command.lane, start.generation, transition)
        }
        (Some(Action::StopAgent(stop)), _) => apply_agent_transition(
            tx,
            &command.lane,
            stop.generation,
            agents::AgentTransition::Stopped,
        ),
        (Some(Action::Launch(_)), Some(run)) => apply_launch_result(tx, worker, run, failure),
        (Some(action @ (Action::StartJob(_) | Action::StopJob(_))), _) => {
            services::jobs::apply_ack(tx, worker, &command.lane, &action, failure)
        }
        _ => Ok(()),
    }
}

/// Completes an agent's start or stop, unless a newer generation has replaced that request.
fn apply_agent_transition(
    tx: &Tx,
    lane: &str,
    generation: u64,
    transition: agents::AgentTransition,
) -> Result<()> {
    let agent: Agent = tx.get(lane.parse::<ActorId>().ok())?;
    let awaits_ack = matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Stopping);
    if awaits_ack && agent.generation.cast_unsigned() == generation {
        agents::apply(tx, Initiator::System, agent.id, transition)?;
    }
    Ok(())
}

fn apply_launch_result(
    tx: &Tx,
    worker: &Worker,
    run: RunId,
    failure: Option<String>,
) -> Result<()> {
    if let Some(error) = failure {
        return exit::handle_exit(
            tx,
            Initiator::System,
            run,
            Outcome::Failed(retry::fault(error)),
        );
    }
    let run: Run = tx.get(run)?;
    METRICS
        .dispatch
        .observe(tx.now.since(run.started_at).as_secs_f64());
    tracing::info!(run_id = %run.id, task = run.task_key, worker = worker.name, "a run has started");
    Ok(())
}

/// Applies the events of a report that are past the journal's cursor, and advances the cursor.
///
/// Returns the acknowledgement, which may be sent only after the commit. Adds the current step of
/// each run that has new activity to `changed_steps`.
pub fn apply_report(
    tx: &Tx,
    worker: &Worker,
    report: Report,
    limits: OutputLimits,
    changed_steps: &mut Vec<Step>,
) -> Result<Stored> {
    let cursor = journals::get_cursor(tx, worker.id, &report.journal)?;
    let mut events = report.events;
    events.retain(|event| event.position > cursor);
    match jobs::find_by_lane(tx, worker.id, &report.lane)? {
        Some(job) => apply_or_skip(tx, worker, || {
            let events = match Producer::from_job(tx, &job)? {
                Some(producer) => output_limits::admit(tx, &producer, limits, events)?,
                None => events,
            };
            services::jobs::apply_events(tx, &job, events)
        })?,
        None => apply_run_events(tx, worker, events, limits, changed_steps)?,
    }
    let through = report.through.max(cursor);
    journals::set_cursor(tx, worker.id, &report.journal, through)?;
    Ok(Stored {
        lane: report.lane,
        journal: report.journal,
        through,
    })
}

/// Applies each event by itself, except that consecutive activity of one run is stored as a batch.
fn apply_run_events(
    tx: &Tx,
    worker: &Worker,
    events: Vec<RunEvent>,
    limits: OutputLimits,
    changed_steps: &mut Vec<Step>,
) -> Result<()> {
    let mut events = events.into_iter().peekable();
    while let Some(event) = events.next() {
        if !is_activity(&event) {
            apply_or_skip(tx, worker, || {
                let run = require_worker_run(tx, worker.id, &event.run)?;
                run_events::apply(tx, &run, event)
            })?;
            continue;
        }
        let mut batch = vec![event];
        while let Some(next) = events.next_if(|next| next.run == batch[0].run && is_activity(next))
        {
            batch.push(next);
        }
        apply_or_skip(tx, worker, || {
            let run = require_worker_run(tx, worker.id, &batch[0].run)?;
            let batch = output_limits::admit(tx, &Producer::from_run(&run), limits, batch)?;
            if batch.is_empty() {
                return output::record_dropped(tx, Initiator::System, &run);
            }
            output::store(tx, Initiator::System, &run, batch)?;
            if let Some(live_run) = runs::find_live_for_agent(tx, run.agent)? {
                changed_steps.push(run_views::step(tx, &live_run)?);
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn is_activity(event: &RunEvent) -> bool {
    matches!(event.payload, Some(Payload::Activity(_)))
}
