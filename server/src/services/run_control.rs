//! What the server tells a run, together with what that does to the run's state.

use std::time::Duration;

use belay_protocol::api::WorkState;
use belay_protocol::ids::{InputId, RunId};
use belay_protocol::worker as wire;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::Agent;
use crate::db::approvals;
use crate::db::runs::inputs::{self, Input};
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{self, Change, Run, RunState};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::domain_events::Initiator;
use crate::services::prompt_format;
use crate::store::Tx;

/// How long a concluded run may take to end its turn and exit.
const GRACE: Duration = Duration::from_secs(60);

pub fn send(tx: &Tx, run: &Run, action: Action) -> Result<()> {
    command_log::append(tx, run.worker, run.agent.0, Some(run.id), action)
}

/// Gives a run text that is not owed, so that it is not repeated in a later run.
pub fn tell(tx: &Tx, run: &Run, id: InputId, text: String) -> Result<()> {
    let input = Some(wire::Input { id: id.to_string(), text });
    send(tx, run, Action::Deliver(wire::Deliver { run: run.id.to_string(), input }))
}

pub fn deliver(tx: &Tx, run: &Run, input: &Input) -> Result<()> {
    inputs::hand_to(tx, input.id, run.id, input.id)?;
    tell(tx, run, input.id, prompt_format::interjection(input, run))
}

/// Settles a run's fate, and lets its CLI end the turn in its own time.
pub fn conclude(tx: &Tx, initiator: Initiator, run: RunId, fate: WorkState) -> Result<()> {
    match runs::apply(tx, initiator, run, Change::Conclude(fate))? {
        Some(run) if run.state == RunState::Concluded => start_grace(tx, run.id),
        _ => Ok(()),
    }
}

pub fn start_grace(tx: &Tx, run: RunId) -> Result<()> {
    timers::set(tx, Timer::ForceExit(run), tx.now + GRACE)
}

/// Tells a CLI whose turn has ended that there is nothing more.
pub fn finish(tx: &Tx, run: &Run) -> Result<()> {
    send(tx, run, Action::FinishRun(wire::FinishRun { run: run.id.to_string() }))
}

/// Fences a run at once, and has its worker stop it.
pub fn stop(tx: &Tx, initiator: Initiator, run: RunId, fate: WorkState) -> Result<()> {
    match runs::apply(tx, initiator, run, Change::Stop(fate))? {
        Some(run) => {
            approvals::withdraw(tx, initiator, run.id, None)?;
            send(tx, &run, Action::StopRun(wire::StopRun { run: run.id.to_string() }))
        }
        None => Ok(()),
    }
}

/// Ends an unfinished item as canceled or superseded. An active one stays active until its run has exited.
pub fn withdraw(tx: &Tx, initiator: Initiator, item: &Item, fate: WorkState) -> Result<()> {
    match runs::live_of(tx, item.agent)?.filter(|run| run.item == item.id) {
        Some(run) => stop(tx, initiator, run.id, fate),
        None => work_items::move_to(tx, initiator, item.id, fate),
    }
}

/// Cancels an item together with the messages that it was to answer, which would only queue it again.
pub fn abandon(tx: &Tx, initiator: Initiator, item: &Item) -> Result<()> {
    for input in inputs::owed_to(tx, item.agent)?.iter().filter(|input| input.conversation == item.conversation) {
        inputs::advance(tx, initiator, input, inputs::InputState::Dropped)?;
    }
    withdraw(tx, initiator, item, WorkState::Canceled)
}

pub fn start_order(agent: &Agent) -> wire::StartAgent {
    wire::StartAgent {
        agent: agent.id.to_string(),
        name: agent.name.clone(),
        runtime: agent.runtime.clone(),
        generation: agent.generation.cast_unsigned(),
    }
}
