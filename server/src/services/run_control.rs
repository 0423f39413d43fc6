//! The commands that the server sends to a run, together with their effects on the run's state.

use std::time::Duration;

use belay_protocol::api::WorkState;
use belay_protocol::ids::{ActorId, ConversationId, InputId, RunId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals;
use crate::db::runs::inputs::{self, PendingInput};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState, RunTransition};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::domain_events::{Cascade, DomainEvent, Initiator};
use crate::services::prompt_format;
use crate::store::{Db, Tx};

/// How long a concluded run may take to end its turn and exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A batch of inputs takes no further input once it has this much text, which keeps its command
/// within one frame.
const MAX_BATCH_BYTES: usize = 128 * 1024;
const MAX_BATCH_INPUTS: usize = 500;
/// A run gets no further batch while it has this many that its model has not seen, or this many
/// inputs that it has not saved. The rest of a backlog waits on the server.
const MAX_UNSEEN_BATCHES: u32 = 32;
const MAX_UNSAVED_INPUTS: u32 = 1000;

/// Queues a command on the lane of the run's agent.
pub fn send(tx: &Tx, run: &Run, action: Action) -> Result<()> {
    command_log::append(tx, run.worker, run.agent.0, Some(run.id), action)
}

/// Sends text to a run without storing it as a pending input, so no later run gets it again.
pub fn send_text(tx: &Tx, run: &Run, id: InputId, text: String) -> Result<()> {
    let input = Some(wire::Input {
        id: id.to_string(),
        text,
    });
    send(
        tx,
        run,
        Action::Deliver(wire::Deliver {
            run: run.id.to_string(),
            input,
        }),
    )
}

/// The oldest of an agent's unsent inputs in a conversation that fit in one batch, with their text.
pub fn next_input_batch(
    db: &Db,
    agent: ActorId,
    conversation: ConversationId,
) -> Result<Vec<PendingInput>> {
    let mut batch: Vec<PendingInput> = Vec::new();
    let mut bytes = 0;
    while bytes < MAX_BATCH_BYTES && batch.len() < MAX_BATCH_INPUTS {
        let after = batch.last().map(|input| input.id);
        let Some(mut input) = inputs::find_next_unsent(db, agent, conversation, after)? else {
            break;
        };
        if let Some(message) = input.message
            && input.text.is_empty()
        {
            input.text = prompt_format::format_message(db, &db.get(message)?)?;
        }
        bytes += input.text.len();
        batch.push(input);
    }
    Ok(batch)
}

/// Sends pending inputs of one conversation to a run, as a batch that has the first one's id.
pub fn deliver(tx: &Tx, run: &Run, batch: &[PendingInput]) -> Result<()> {
    let Some(first) = batch.first() else {
        return Ok(());
    };
    let mut texts = Vec::new();
    for input in batch {
        inputs::assign_to_run(tx, input.id, run.id, first.id)?;
        texts.push(input.text.as_str());
    }
    let text = prompt_format::format_mid_run_input(&texts.join("\n\n"), first.conversation, run);
    send_text(tx, run, first.id, text)
}

/// Sends a working run the next batch of its conversation's inputs, if it has room for one. Call it
/// again whenever the run has saved a batch.
pub fn deliver_pending(tx: &Tx, run: &Run) -> Result<()> {
    if run.state != RunState::Working
        || inputs::find_next_unsent(tx, run.agent, run.conversation, None)?.is_none()
    {
        return Ok(());
    }
    if tx.is_over_budget() {
        return timers::set_once(tx, Timer::Deliver(run.id), tx.now);
    }
    let in_flight = inputs::count_in_flight(tx, run.id)?;
    if in_flight.unseen_batches >= MAX_UNSEEN_BATCHES || in_flight.inputs >= MAX_UNSAVED_INPUTS {
        return Ok(());
    }
    deliver(tx, run, &next_input_batch(tx, run.agent, run.conversation)?)
}

/// Records a run's outcome, and gives its CLI time to end the current turn.
pub fn conclude(tx: &Tx, initiator: Initiator, run: RunId, outcome: WorkState) -> Result<()> {
    if let Some(run) = runs::apply(tx, initiator, run, RunTransition::Conclude(outcome))?
        && run.state == RunState::Concluded
    {
        start_exit_timer(tx, run.id)?;
    }
    Ok(())
}

/// Starts, or restarts, the timer that stops a concluded run if it does not exit by itself.
pub fn start_exit_timer(tx: &Tx, run: RunId) -> Result<()> {
    timers::set(tx, Timer::ForceExit(run), tx.now + EXIT_TIMEOUT)
}

/// Like [`start_exit_timer`], but leaves a running timer alone.
pub fn ensure_exit_timer(tx: &Tx, run: RunId) -> Result<()> {
    timers::set_once(tx, Timer::ForceExit(run), tx.now + EXIT_TIMEOUT)
}

/// Tells a CLI whose turn has ended that no more input will come, so that it exits.
pub fn finish(tx: &Tx, run: &Run) -> Result<()> {
    send(
        tx,
        run,
        Action::FinishRun(wire::FinishRun {
            run: run.id.to_string(),
        }),
    )
}

/// Fences a run immediately, and tells its worker to stop it.
pub fn stop(tx: &Tx, initiator: Initiator, run: RunId, outcome: WorkState) -> Result<()> {
    let Some(run) = runs::apply(tx, initiator, run, RunTransition::Stop(outcome))? else {
        return Ok(());
    };
    approvals::withdraw(tx, initiator, run.id, None)?;
    send(
        tx,
        &run,
        Action::StopRun(wire::StopRun {
            run: run.id.to_string(),
        }),
    )
}

/// Ends an unfinished work item as canceled or superseded. An active item stays active until its
/// run has exited.
pub fn withdraw(tx: &Tx, initiator: Initiator, item: &WorkItem, outcome: WorkState) -> Result<()> {
    match runs::find_live_for_agent(tx, item.agent)? {
        Some(run) if run.item == item.id => stop(tx, initiator, run.id, outcome),
        _ => work_items::set_state(tx, initiator, item.id, outcome),
    }
}

/// Cancels a work item and drops its pending inputs, which would otherwise queue it again.
pub fn abandon(tx: &Tx, initiator: Initiator, item: &WorkItem) -> Result<()> {
    let cascade = Cascade::DropInputs(item.agent, item.conversation);
    tx.emit(initiator, DomainEvent::CascadeRequested(cascade));
    withdraw(tx, initiator, item, WorkState::Canceled)
}

pub fn start_agent_command(agent: &Agent) -> wire::StartAgent {
    wire::StartAgent {
        agent: agent.id.to_string(),
        name: agent.name.clone(),
        runtime: agent.runtime.clone(),
        generation: agent.generation.cast_unsigned(),
    }
}
