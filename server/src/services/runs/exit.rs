//! What the end of a turn, a failure or an exit means for the work.

use std::time::Duration;

use belay_protocol::api::{MessageKind, ProviderPauseCause, TaskState, WaitingReason, WorkKind, WorkState};
use belay_protocol::ids::{InputId, RunId};
use belay_protocol::limits::{TEXT_BYTES, clip};
use belay_protocol::time::Time;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{Closed, Failure, TurnEnded};

use super::output;
use crate::Result;
use crate::backoff::doubled;
use crate::db::activity;
use crate::db::agents::{self, Agent};
use crate::db::conversations::{messages, questions};
use crate::db::reads::visibility;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::work_items::{self, Item};
use crate::db::runs::{self, Run, RunState, sessions, waits};
use crate::db::tasks::lifecycle::Change;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::domain_events::Initiator;
use crate::services::automation::reminders;
use crate::services::messaging::{delivery, posting};
use crate::services::spending::providers::{self, Refusal};
use crate::services::{prompts, run_control};
use crate::store::Tx;

/// After this many faults in a row, the agent fails.
const MOST_FAULTS: u32 = 5;
/// After this many the work goes to a person: about six hours of an outage, or work that alone sets off refusals.
const MOST_PROVIDER_ERRORS: u32 = 30;
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// Work whose probe was refused lets other work probe first, in case the provider refuses only this.
const YIELD: Duration = Duration::from_secs(1);
/// A run that lasted this long made progress, so its setback is not one in a row.
const PROGRESS: Duration = Duration::from_secs(10 * 60);

/// `first`, doubled for each further time.
pub fn backoff(first: Duration, times: u32) -> Duration {
    doubled(first, times.saturating_sub(1), LONGEST_BACKOFF)
}

pub fn fault(message: impl Into<String>) -> Failure {
    Failure { class: Class::Fault.into(), message: message.into(), resets_at: None }
}

pub fn turn_ended(tx: &Tx, run: &Run, turn: TurnEnded) -> Result<()> {
    let item: Item = tx.get(run.item)?;
    match (run.state, turn.failure) {
        // Stopping it also ends the commands that a CLI leaves running, and the turn that queued input would start.
        (RunState::Concluded, _) if turn.interrupted => {
            return run_control::stop(tx, Initiator::System, run.id, WorkState::Queued);
        }
        (RunState::Working, None) => {}
        (RunState::Working, Some(failure)) => return failed(tx, Initiator::System, run, &failure),
        (RunState::Concluded, failure) => {
            if item.task.is_none() && failure.is_none() {
                last_words(tx, run, &turn.text)?;
            }
            return run_control::finish(tx, run);
        }
        (RunState::Stopping | RunState::Ended, _) => return Ok(()),
    }

    if item.task.is_none() || !turn.background {
        last_words(tx, run, &turn.text)?;
    }
    if turn.background || !inputs::with_run(tx, run.id)?.is_empty() {
        // The CLI takes another turn: by itself, or for a message that is on its way.
        return Ok(());
    }
    if still_waits(tx, &item)? {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::WaitingInput)?;
    } else if item.task.is_none() {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::Done)?;
    } else if run.reminded {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::Failed)?;
        attempt_failed(
            tx,
            Initiator::System,
            &item,
            "The agent ended two turns without saying whether the work is done.",
        )?;
    } else {
        runs::mark_reminded(tx, run.id)?;
        return run_control::tell(tx, run, InputId::random(), prompts::reminder(&item));
    }
    run_control::finish(tx, run)
}

/// An item that was woken by something else has what it parked for still before it.
fn still_waits(tx: &Tx, item: &Item) -> Result<bool> {
    Ok(!questions::open_of(tx, item.id)?.is_empty()
        || !waits::of(tx, item.id)?.is_empty()
        || reminders::awaited_by(tx, item)?.is_some())
}

/// Posts the end of a turn, so that a person sees it. In a conversation, what the agent posted itself is the reply.
fn last_words(tx: &Tx, run: &Run, text: &str) -> Result<()> {
    let replied = run.posted && run.task.is_none();
    if !replied && !text.trim().is_empty() {
        let (author, conversation) = (tx.get(run.agent)?, tx.get(run.conversation)?);
        posting::post(tx, &author, &conversation, MessageKind::Text, clip(text, TEXT_BYTES).to_owned())?;
    }
    runs::set_posted(tx, run.id, false)
}

/// Ends a run whose process is gone, and finds a place for what it was still owed.
pub fn exited(tx: &Tx, initiator: Initiator, id: RunId, how: How) -> Result<()> {
    let run: Run = tx.get(id)?;
    match (run.state, how) {
        (RunState::Ended, _) => return Ok(()),
        (RunState::Working, How::Succeeded(success)) => succeeded(tx, initiator, &run, success.text)?,
        (RunState::Working, How::Failed(failure)) => failed(tx, initiator, &run, &failure)?,
        (RunState::Working, How::Closed(_) | How::Job(_)) => {
            failed(tx, initiator, &run, &fault("The run was stopped on its worker."))?
        }
        (RunState::Concluded, How::Succeeded(success)) if run.task.is_none() => last_words(tx, &run, &success.text)?,
        (RunState::Concluded | RunState::Stopping, _) => {}
    }
    tx.run_reactions_without_dispatch()?;

    let mut conversations: Vec<_> = inputs::with_run(tx, id)?.iter().map(|input| input.conversation).collect();
    conversations.push(run.conversation);
    inputs::take_back(tx, id)?;
    runs::apply(tx, initiator, id, runs::Change::End)?;
    command_log::drop_for_run(tx, id)?;
    timers::clear(tx, Timer::ForceExit(id))?;
    for conversation in conversations {
        if visibility::can_see_conversation(tx, run.agent, conversation)? {
            delivery::route(tx, initiator, run.agent, conversation)?;
        }
    }
    Ok(())
}

/// A program's exit with 0 stands for the tool call that a model would make.
fn succeeded(tx: &Tx, initiator: Initiator, run: &Run, text: String) -> Result<()> {
    let item: Item = tx.get(run.item)?;
    if item.task.is_none() {
        last_words(tx, run, &text)?;
    }
    if still_waits(tx, &item)? {
        return run_control::conclude(tx, initiator, run.id, WorkState::WaitingInput);
    }
    run_control::conclude(tx, initiator, run.id, WorkState::Done)?;
    let Some(task) = item.task else { return Ok(()) };
    let change = if item.kind == WorkKind::Review { Change::Verify } else { Change::Complete };
    let summary = Some(clip(&text, TEXT_BYTES).to_owned()).filter(|text| !text.trim().is_empty());
    tasks::apply(tx, Initiator::Actor(run.agent), task, change, summary).map(drop)
}

fn failed(tx: &Tx, initiator: Initiator, run: &Run, failure: &Failure) -> Result<()> {
    let item: Item = tx.get(run.item)?;
    let message = clip(&failure.message, 8 * 1024);
    output::note_failure(tx, initiator, run, message)?;
    let setbacks = if tx.now.since(run.started_at) > PROGRESS { 1 } else { item.setbacks + 1 };
    let (most, pause) = match failure.class() {
        Class::Work => {
            run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
            return attempt_failed(tx, initiator, &item, message);
        }
        Class::Workspace => {
            run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
            return give_up(tx, initiator, &item, message);
        }
        Class::Login | Class::Limit => {
            let cause =
                if failure.class() == Class::Login { ProviderPauseCause::Login } else { ProviderPauseCause::Limit };
            match providers::refused(tx, initiator, run, cause, message, failure.resets_at.map(Time::from_millis))? {
                Refusal::First => (MOST_PROVIDER_ERRORS, Duration::ZERO),
                Refusal::Probe(next) => return set_back(tx, initiator, run, item.setbacks, next + YIELD),
                Refusal::Expected => return run_control::stop(tx, initiator, run.id, WorkState::Queued),
            }
        }
        Class::Fault | Class::SessionLost => (MOST_FAULTS, backoff(Duration::from_millis(250), setbacks)),
        Class::Provider => (MOST_PROVIDER_ERRORS, backoff(Duration::from_secs(5), setbacks)),
    };
    if failure.class() == Class::SessionLost {
        sessions::forget(tx, run)?;
    }
    if setbacks > most && matches!(failure.class(), Class::Fault | Class::SessionLost) {
        return crash_loop(tx, initiator, run, setbacks, message);
    }
    if setbacks > most {
        run_control::stop(tx, initiator, run.id, WorkState::Failed)?;
        return give_up(tx, initiator, &item, &format!("{setbacks} runs in a row were cut short. The last: {message}"));
    }
    set_back(tx, initiator, run, setbacks, tx.now + pause)
}

/// The fault lies with the agent or its machine, and not with the work, which waits for the agent to start again.
fn crash_loop(tx: &Tx, initiator: Initiator, run: &Run, crashes: u32, message: &str) -> Result<()> {
    let words = activity::last_words(tx, run.agent, run.conversation)?;
    let words = words.map(|words| format!("Its last words: {} ", clip(words.trim(), 300))).unwrap_or_default();
    let what = format!("{crashes} runs in a row were cut short.");
    let whole = format!("{what} {words}{message}");
    work_items::set_back(tx, run.item, 0, None)?;
    run_control::stop(tx, initiator, run.id, WorkState::Queued)?;
    let agent: Agent = tx.get(run.agent)?;
    messages::notice(tx, initiator, run.conversation, format!("{} has failed. {whole}", agent.name))?;
    // Everyone can read why an agent failed, so what it said in a private place stays in that thread.
    let change = agents::Change::Fail(if visibility::is_public(tx, run.conversation)? { whole } else { what });
    if agent.can(&change) { agents::apply(tx, initiator, agent.id, change) } else { Ok(()) }
}

fn set_back(tx: &Tx, initiator: Initiator, run: &Run, setbacks: u32, until: Time) -> Result<()> {
    work_items::set_back(tx, run.item, setbacks, Some((WaitingReason::Retry, until)))?;
    timers::set(tx, Timer::Release(run.item), until)?;
    run_control::stop(tx, initiator, run.id, WorkState::Queued)
}

fn attempt_failed(tx: &Tx, initiator: Initiator, item: &Item, why: &str) -> Result<()> {
    match (item.kind, item.task) {
        (WorkKind::Task, Some(task)) => tasks::apply(tx, initiator, task, Change::Fail, Some(why.to_owned())).map(drop),
        _ => give_up(tx, initiator, item, why),
    }
}

/// Hands work that cannot go on to a person.
fn give_up(tx: &Tx, initiator: Initiator, item: &Item, why: &str) -> Result<()> {
    let agent: Agent = tx.get(item.agent)?;
    let task = item.task.map(|task| tx.get::<Task>(task)).transpose()?;
    if let Some(task) = task.as_ref().filter(|task| task.state == TaskState::Running) {
        return tasks::apply(tx, initiator, task.id, Change::Block, Some(why.to_owned())).map(drop);
    }
    // What it was given would only fail it again.
    let given = runs::live_of(tx, agent.id)?.map(|run| inputs::with_run(tx, run.id)).transpose()?.unwrap_or_default();
    for input in given.iter().filter(|input| input.conversation == item.conversation) {
        inputs::advance(tx, initiator, input, InputState::Dropped)?;
    }
    let what = match item.kind {
        WorkKind::Task | WorkKind::Review => "review this",
        WorkKind::Conversation => "answer",
        WorkKind::Reflection => "reflect",
    };
    messages::notice(tx, initiator, item.conversation, format!("{} could not {what}. {why}", agent.name))
}

/// Ends a run without waiting for a report. Its item is queued again, unless its fate was already known.
pub fn fence(tx: &Tx, initiator: Initiator, run: RunId) -> Result<()> {
    run_control::stop(tx, initiator, run, WorkState::Queued)?;
    exited(tx, initiator, run, How::Closed(Closed {}))
}
