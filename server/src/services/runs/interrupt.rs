//! A person stops an agent's turn, and not the agent.

use std::time::Duration;

use belay_protocol::api::{MessageKind, WorkState};
use belay_protocol::worker::Interrupt;
use belay_protocol::worker::command::Action;

use crate::db::agents::Agent;
use crate::db::conversations::messages::{self, Parsed};
use crate::db::runs::inputs::{self, InputState};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::db::{approvals, runs};
use crate::domain_events::Initiator;
use crate::services::messaging::posting;
use crate::services::run_control;
use crate::store::Tx;
use crate::{Error, Result};

/// A CLI that has not ended its turn by then is stopped like any other process.
const PATIENCE: Duration = Duration::from_secs(5);

/// What follows depends on what the person has said. With a message on its way, the work goes on from that message.
/// Without one, a conversation is over, and a task waits to be told what to do.
pub fn interrupt(tx: &Tx, initiator: Initiator, person: &str, agent: &Agent) -> Result<()> {
    let idle = || Error::conflict(format!("{} is not running a turn.", agent.name));
    let run = runs::live_of(tx, agent.id)?.filter(runs::Run::holds_token).ok_or_else(idle)?;
    let given = inputs::with_run(tx, run.id)?;
    // The brief's own messages are what is being interrupted.
    let redirected = given.iter().any(|input| input.state == InputState::Queued && input.carrier == Some(input.id));

    let fate = match run.fate {
        Some(fate) => fate,
        None if redirected => WorkState::Queued,
        None if run.task.is_some() => WorkState::WaitingInput,
        None => WorkState::Canceled,
    };
    if run.fate.is_none() && fate == WorkState::WaitingInput {
        let body = format!("{person} interrupted this work. What should {} do next?", agent.name);
        let question =
            messages::append(tx, Initiator::System, run.conversation, MessageKind::Question, body, Parsed::default())?;
        posting::open_question(tx, initiator, &run, &question, vec!["Go on".to_owned()])?;
    } else {
        messages::notice(tx, initiator, run.conversation, format!("Interrupted {}.", agent.name))?;
    }
    if !redirected {
        // They would only start the same turn again. They stay in the thread, for a later run to read.
        given.iter().try_for_each(|input| inputs::advance(tx, initiator, input, InputState::Dropped))?;
    }

    let worker: Worker = tx.get(run.worker)?;
    if worker.runtimes.0.iter().any(|runtime| runtime.name == run.runtime && runtime.kind == "command") {
        return run_control::stop(tx, initiator, run.id, fate);
    }
    run_control::conclude(tx, initiator, run.id, fate)?;
    approvals::withdraw(tx, initiator, run.id, None)?;
    timers::set(tx, Timer::ForceExit(run.id), tx.now + PATIENCE)?;
    run_control::send(tx, &run, Action::Interrupt(Interrupt { run: run.id.to_string() }))
}
