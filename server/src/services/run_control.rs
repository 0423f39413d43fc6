//! The commands that the server sends to a run, together with their effects on the run's state.

use std::time::Duration;

use belay_protocol::api::WorkState;
use belay_protocol::ids::{InputId, RunId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals;
use crate::db::runs::inputs::{self, InputState, PendingInput};
use crate::db::runs::work_items::{self, WorkItem};
use crate::db::runs::{self, Run, RunState, RunTransition};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::domain_events::Initiator;
use crate::services::prompt_format;
use crate::store::Tx;

/// How long a concluded run may take to end its turn and exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);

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

/// Sends a pending input to a run, as a batch of its own.
pub fn deliver(tx: &Tx, run: &Run, input: &PendingInput) -> Result<()> {
    inputs::assign_to_run(tx, input.id, run.id, input.id)?;
    send_text(
        tx,
        run,
        input.id,
        prompt_format::format_mid_run_input(input, run),
    )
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
    for input in inputs::list_pending_for_agent(tx, item.agent)? {
        if input.conversation == item.conversation {
            inputs::advance(tx, initiator, &input, InputState::Dropped)?;
        }
    }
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
