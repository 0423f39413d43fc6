//! Interrupts an agent's current turn at a person's request. The agent itself keeps running.

use std::time::Duration;

use belay_protocol::api::{MessageKind, WorkState};
use belay_protocol::worker::Interrupt;
use belay_protocol::worker::command::Action;

use crate::db::agents::Agent;
use crate::db::approvals;
use crate::db::conversations::messages::{self, ParsedBody};
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::{self, Run, RunMode};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::domain_events::Initiator;
use crate::services::messaging::posting;
use crate::services::run_control;
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// A CLI that has not ended its turn after this long is stopped like any other process.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(5);

/// The kind of runtime that runs a plain program. It has no turns, so it can only be stopped.
const COMMAND_RUNTIME_KIND: &str = "command";

/// Interrupts the agent's live run. If a new message is being delivered, the work continues from
/// that message. Otherwise a task waits for instructions, and other work is canceled.
pub fn interrupt(tx: &Tx, initiator: Initiator, person_name: &str, agent: &Agent) -> Result<()> {
    let Some(run) = runs::find_live_for_agent(tx, agent.id)?.filter(Run::holds_token) else {
        return Err(Error::conflict(format!(
            "{} is not running a turn.",
            agent.name
        )));
    };
    let run_inputs = inputs::list_sent_to_run(tx, run.id)?;
    // A message that was sent to the live run is a batch of its own. The other inputs were part of
    // the first prompt, so they started the turn that is being interrupted.
    let has_new_message = run_inputs
        .iter()
        .any(|input| input.state == InputState::Queued && input.batch_id == Some(input.id));

    let outcome = match run.outcome {
        Some(outcome) => outcome,
        None if has_new_message => WorkState::Queued,
        None if run.task.is_some() && run.mode != RunMode::FollowUp => WorkState::WaitingInput,
        None => WorkState::Canceled,
    };
    if run.outcome.is_none() && outcome == WorkState::WaitingInput {
        let body = format!(
            "{person_name} interrupted this work. What should {} do next?",
            agent.name
        );
        let question = messages::append(
            tx,
            Initiator::System,
            run.conversation,
            MessageKind::Question,
            body,
            ParsedBody::default(),
        )?;
        posting::open_question(tx, initiator, &run, &question, vec!["Go on".to_owned()])?;
    } else {
        messages::append_notice(
            tx,
            initiator,
            run.conversation,
            format!("Interrupted {}.", agent.name),
        )?;
    }
    if !has_new_message {
        // Pending inputs would start the same turn again. Their messages stay in the thread, where
        // a later run can read them.
        for input in &run_inputs {
            inputs::advance(tx, initiator, input, InputState::Dropped)?;
        }
    }

    if uses_command_runtime(tx, &run)? {
        return run_control::stop(tx, initiator, run.id, outcome);
    }
    run_control::conclude(tx, initiator, run.id, outcome)?;
    approvals::withdraw(tx, initiator, run.id, None)?;
    timers::set(tx, Timer::ForceExit(run.id), tx.now + INTERRUPT_TIMEOUT)?;
    run_control::send(
        tx,
        &run,
        Action::Interrupt(Interrupt {
            run: run.id.to_string(),
        }),
    )
}

pub(super) fn uses_command_runtime(db: &Db, run: &Run) -> Result<bool> {
    let worker: Worker = db.get(run.worker)?;
    Ok(worker
        .runtimes
        .0
        .iter()
        .any(|runtime| runtime.name == run.runtime && runtime.kind == COMMAND_RUNTIME_KIND))
}
