//! Decides what happens to a work item when its run ends a turn or exits. Failures go to
//! [`super::retry`].

use belay_protocol::api::{MessageKind, WorkKind, WorkState};
use belay_protocol::ids::{InputId, RunId};
use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::{Closed, TurnEnded};

use super::{follow_ups, host_access, plan_first, retry};
use crate::Result;
use crate::db::reads::{visibility, work_item_waits};
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run, RunMode, RunState, inputs};
use crate::db::tasks;
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::timers::{self, Timer};
use crate::db::workers::command_log;
use crate::domain_events::Initiator;
use crate::services::automation::reminders;
use crate::services::messaging::{delivery, posting};
use crate::services::revisions::merge_approval;
use crate::services::{prompts, run_control};
use crate::store::Tx;

/// Handles a worker's report that a CLI has ended its turn.
pub fn handle_turn_end(tx: &Tx, run: &Run, turn: TurnEnded) -> Result<()> {
    let item: WorkItem = tx.get(run.item)?;
    match (run.state, &turn.failure) {
        // Stopping the run also ends any commands that the CLI left running, and prevents the turn
        // that queued input would start.
        (RunState::Concluded, _) if turn.interrupted => {
            run_control::stop(tx, Initiator::System, run.id, WorkState::Queued)
        }
        (RunState::Working, None) => handle_turn_without_outcome(tx, run, &item, &turn),
        (RunState::Working, Some(failure)) => {
            retry::handle_failure(tx, Initiator::System, run, failure)
        }
        (RunState::Concluded, failure) => {
            if item.task.is_none() && failure.is_none() {
                post_final_text(tx, run, &turn.text)?;
            }
            run_control::finish(tx, run)
        }
        (RunState::Stopping | RunState::Ended, _) => Ok(()),
    }
}

/// Handles a successful turn in which the agent called no tool that ends or parks its work.
fn handle_turn_without_outcome(
    tx: &Tx,
    run: &Run,
    item: &WorkItem,
    turn: &TurnEnded,
) -> Result<()> {
    // The CLI may take another turn, by itself or for a message that is being delivered.
    let continues = turn.background || !inputs::list_sent_to_run(tx, run.id)?.is_empty();
    // A conversation needs no parking: the decision about a host starts a new turn there.
    let awaits_host = item.task.is_some()
        && host_access::agent_wait_reason(tx, item.conversation, item.agent)?.is_some();
    let is_waiting = awaits_host || is_still_waiting(tx, item)?;
    if plan_first::is_planning(run) && !continues && !is_waiting && !turn.text.trim().is_empty() {
        plan_first::propose(tx, run, &turn.text)?;
        return run_control::finish(tx, run);
    }
    if item.task.is_none() || !turn.background {
        post_final_text(tx, run, &turn.text)?;
    }
    if continues {
        return Ok(());
    }
    if is_waiting {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::WaitingInput)?;
    } else if item.task.is_none() {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::Done)?;
    } else if run.reminded {
        run_control::conclude(tx, Initiator::System, run.id, WorkState::Failed)?;
        let reason = "The agent ended two turns without saying whether the work is done.";
        runs::set_end_reason(tx, run.id, reason)?;
        retry::fail_attempt(tx, Initiator::System, item, reason)?;
    } else {
        runs::mark_reminded(tx, run.id)?;
        let reminder = if plan_first::is_planning(run) {
            prompts::MISSING_PLAN_REMINDER.to_owned()
        } else {
            prompts::unfinished_work_reminder(item)
        };
        return run_control::send_text(tx, run, InputId::new(), reminder);
    }
    run_control::finish(tx, run)
}

/// Whether the item still has an open question or approval, an awaited task or a reminder. That
/// happens when a parked item is woken by something else.
fn is_still_waiting(tx: &Tx, item: &WorkItem) -> Result<bool> {
    Ok(work_item_waits::has_any(tx, item.id)? || reminders::find_awaited(tx, item)?.is_some())
}

fn is_reply(tx: &Tx, run: &Run) -> Result<bool> {
    Ok(tx.get::<WorkItem>(run.item)?.task.is_none())
}

/// Posts the last text of a turn, so that a person sees it. Outside a task, a message that the
/// agent posted during the turn is its reply, and the last text is left out.
fn post_final_text(tx: &Tx, run: &Run, text: &str) -> Result<()> {
    let already_replied = run.posted && is_reply(tx, run)?;
    if !already_replied && !text.trim().is_empty() {
        let author = tx.get(run.agent)?;
        let conversation = tx.get(run.conversation)?;
        posting::post(
            tx,
            &author,
            &conversation,
            MessageKind::Text,
            truncate(text, MAX_TEXT_BYTES).to_owned(),
        )?;
    }
    runs::set_posted(tx, run.id, false)
}

/// Ends a run whose process has exited, and routes again the inputs that it did not save.
pub fn handle_exit(tx: &Tx, initiator: Initiator, id: RunId, outcome: Outcome) -> Result<()> {
    let run: Run = tx.get(id)?;
    match (run.state, outcome) {
        (RunState::Ended, _) => return Ok(()),
        (RunState::Working, Outcome::Succeeded(success)) => {
            handle_successful_exit(tx, initiator, &run, &success.text)?
        }
        (RunState::Working, Outcome::Failed(failure)) => {
            retry::handle_failure(tx, initiator, &run, &failure)?
        }
        (RunState::Working, Outcome::Closed(_) | Outcome::Job(_)) => {
            let failure = retry::fault("The run was stopped on its worker.");
            retry::handle_failure(tx, initiator, &run, &failure)?;
        }
        (RunState::Concluded, Outcome::Succeeded(success)) if is_reply(tx, &run)? => {
            post_final_text(tx, &run, &success.text)?;
        }
        (RunState::Concluded | RunState::Stopping, _) => {}
    }
    tx.run_reactions_without_dispatch()?;

    let mut conversations: Vec<_> = inputs::list_sent_to_run(tx, id)?
        .iter()
        .map(|input| input.conversation)
        .collect();
    conversations.push(run.conversation);
    conversations.dedup();
    inputs::unassign_from_run(tx, id)?;
    runs::apply(tx, initiator, id, runs::RunTransition::End)?;
    command_log::drop_for_run(tx, id)?;
    timers::clear(tx, Timer::ForceExit(id))?;
    for conversation in conversations {
        if visibility::has_conversation_access(tx, run.agent, conversation)? {
            delivery::route(tx, initiator, run.agent, conversation)?;
        }
    }
    Ok(())
}

/// A program that exits with status 0 completes or verifies its task, as a model would with a tool
/// call.
fn handle_successful_exit(tx: &Tx, initiator: Initiator, run: &Run, text: &str) -> Result<()> {
    let item: WorkItem = tx.get(run.item)?;
    if item.task.is_none() {
        post_final_text(tx, run, text)?;
    }
    if is_still_waiting(tx, &item)? {
        return run_control::conclude(tx, initiator, run.id, WorkState::WaitingInput);
    }
    if plan_first::is_planning(run) {
        return handle_printed_plan(tx, initiator, run, &item, text);
    }
    run_control::conclude(tx, initiator, run.id, WorkState::Done)?;

    let text = truncate(text, MAX_TEXT_BYTES);
    let summary = if text.trim().is_empty() {
        None
    } else {
        Some(text.to_owned())
    };
    if run.mode == RunMode::FollowUp {
        return follow_ups::record_output(tx, run, summary);
    }
    let Some(task) = item.task else { return Ok(()) };
    if item.kind == WorkKind::Review {
        return merge_approval::verify(tx, &tx.get(run.agent)?, &tx.get(task)?, summary);
    }
    let agent = Initiator::Actor(run.agent);
    tasks::apply(tx, agent, task, TaskTransition::Complete, summary)?;
    Ok(())
}

/// A program's output is its plan, unless a message has arrived that it could not read.
fn handle_printed_plan(
    tx: &Tx,
    initiator: Initiator,
    run: &Run,
    item: &WorkItem,
    text: &str,
) -> Result<()> {
    if text.trim().is_empty() {
        let reason = "The task needs an implementation plan first, and the command printed none.";
        run_control::conclude(tx, initiator, run.id, WorkState::Failed)?;
        runs::set_end_reason(tx, run.id, reason)?;
        return retry::fail_attempt(tx, initiator, item, reason);
    }
    if inputs::list_sent_to_run(tx, run.id)?.is_empty() {
        return plan_first::propose(tx, run, text);
    }
    post_final_text(tx, run, text)?;
    run_control::conclude(tx, initiator, run.id, WorkState::Queued)
}

/// Ends a run without waiting for its worker's report. The work item is queued again, unless the
/// run already has an outcome.
pub fn fence(tx: &Tx, initiator: Initiator, run: RunId) -> Result<()> {
    run_control::stop(tx, initiator, run, WorkState::Queued)?;
    handle_exit(tx, initiator, run, Outcome::Closed(Closed {}))
}
