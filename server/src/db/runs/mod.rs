//! Runs: a run is one launch of a CLI for one work item. [`apply`] is the only writer of its state.
//!
//! The work item's next state is often known before the CLI has exited. The run keeps it as its
//! outcome, and applies it to the item when the run ends.

pub mod inputs;
pub mod sessions;
pub mod waits;
pub mod work_items;

use belay_protocol::api::{Effort, Order, WorkState};
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, RunId, TaskId, WorkItemId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use belay_protocol::worker::{ModelInUse, Resources};

use self::work_items::WorkItem;
use crate::Result;
use crate::db::agents;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Scope, Tx, record};

string_enum! {
    RunState {
        Working = "working",
        /// The outcome is known, and the CLI may finish its turn.
        Concluded = "concluded",
        /// The run is fenced: its token is no longer valid, and its CLI is being stopped.
        Stopping = "stopping",
        Ended = "ended",
    }
}

string_enum! {
    /// How a run in a task's folder differs from ordinary work. See `services::run_modes`.
    RunMode {
        Normal = "normal",
        /// The task's implementation plan is not approved yet.
        ReadOnly = "read_only",
        /// The run answers a message about a completed task. It counts as a run of that task,
        /// although its work item has no task.
        FollowUp = "follow_up",
    }
}

record! {
    Run in "runs" {
        id: RunId,
        org: OrgId,
        agent: ActorId,
        item: WorkItemId,
        worker: WorkerId,
        runtime: String,
        /// The model that the launch asked for.
        model: Option<String>,
        /// The effort that the launch asked for.
        effort: Option<Effort>,
        /// Set once the CLI has said what it uses. Empty if it named no model.
        reported_model: Option<String>,
        reported_effort: Option<String>,
        conversation: ConversationId,
        task: Option<TaskId>,
        task_key: Option<String>,
        folder: String,
        state: RunState,
        mode: RunMode,
        /// The outcome: the state that the work item gets when the run ends.
        outcome as "fate": Option<WorkState>,
        /// Whether the run has had its one reminder to call a tool that ends the work.
        reminded: bool,
        /// Whether the run has posted in its conversation during this turn.
        posted: bool,
        step_tool: Option<String>,
        step_text: Option<String>,
        last_output_at: Option<Time>,
        /// The time since the last output or the stop, as the watchdog counts it.
        quiet_seconds: u32,
        started_at: Time,
        ended_at: Option<Time>,
        sandboxed: bool,
        /// Why the run ended, if its outcome does not say enough.
        end_reason: Option<String>,
        peak_memory_bytes: Option<i64>,
        cpu_ms: Option<i64>,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum RunTransition {
    Conclude(WorkState),
    Stop(WorkState),
    /// If the run has no outcome yet, its work item is queued again.
    End,
}

impl Run {
    /// Whether the run may still call the API.
    pub fn holds_token(&self) -> bool {
        matches!(self.state, RunState::Working | RunState::Concluded)
    }

    /// The effort that the launch asked for, if the CLI has said that it uses another or none.
    pub fn unapplied_effort(&self) -> Option<Effort> {
        let is_applied = self.reported_effort.as_deref() == self.effort.map(Effort::as_str);
        if self.reported_model.is_none() || is_applied {
            return None;
        }
        self.effort
    }

    /// Whether the work item will be in a final state once the run ends.
    pub fn ends_item(&self) -> bool {
        self.outcome.is_some_and(work_items::is_final)
    }
}

/// The lifecycle table: a run's state and outcome after a transition.
fn next_state_and_outcome(
    state: RunState,
    outcome: Option<WorkState>,
    transition: RunTransition,
) -> (RunState, WorkState) {
    use {RunState::*, RunTransition::*};
    let (state, requested) = match (state, transition) {
        (_, End) | (Ended, _) => (Ended, WorkState::Queued),
        (Stopping, Conclude(requested)) | (_, Stop(requested)) => (Stopping, requested),
        (Working | Concluded, Conclude(requested)) => (Concluded, requested),
    };
    // The first outcome stays, except that a final one replaces parking or queueing again.
    let outcome = match outcome {
        Some(earlier) if work_items::is_final(earlier) || !work_items::is_final(requested) => {
            earlier
        }
        _ => requested,
    };
    (state, outcome)
}

pub fn start(
    tx: &Tx,
    initiator: Initiator,
    item: &WorkItem,
    worker: WorkerId,
    runtime: &str,
    model: Option<String>,
    effort: Option<Effort>,
) -> Result<Run> {
    let run = Run {
        id: RunId::new(),
        org: item.org,
        agent: item.agent,
        item: item.id,
        worker,
        runtime: runtime.to_owned(),
        model,
        effort,
        reported_model: None,
        reported_effort: None,
        conversation: item.conversation,
        task: item.task,
        task_key: item.task_key.clone(),
        folder: item.folder.clone(),
        state: RunState::Working,
        mode: RunMode::Normal,
        outcome: None,
        reminded: false,
        posted: false,
        step_tool: None,
        step_text: None,
        last_output_at: None,
        quiet_seconds: 0,
        started_at: tx.now,
        ended_at: None,
        sandboxed: false,
        end_reason: None,
        peak_memory_bytes: None,
        cpu_ms: None,
    };
    tx.insert(&run)?;
    work_items::set_state(tx, initiator, item.id, WorkState::Active)?;
    let event = Event::RunStarted {
        agent: agents::name(tx, run.agent)?,
        run: run.id,
        task: run.task_key.clone(),
        conversation: run.conversation,
    };
    tx.publish(
        initiator,
        run.org,
        Scope::Conversation(run.conversation),
        event,
    );
    tx.emit(initiator, DomainEvent::RunStarted(run.id));
    Ok(run)
}

/// Applies a transition, and returns the run if its state changed. When a run ends, its work item
/// moves to the run's outcome.
pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    id: RunId,
    transition: RunTransition,
) -> Result<Option<Run>> {
    let before: Run = tx.get(id)?;
    let (state, outcome) = next_state_and_outcome(before.state, before.outcome, transition);
    let ended_at = match before.ended_at {
        None if state == RunState::Ended => Some(tx.now),
        unchanged => unchanged,
    };
    tx.execute(
        "UPDATE runs SET state = ?, fate = ?, ended_at = ? WHERE id = ?",
        &[&state, &outcome, &ended_at, &id],
    )?;
    if state == RunState::Stopping && before.state != state {
        tx.execute("UPDATE runs SET quiet_seconds = 0 WHERE id = ?", &[&id])?;
    }
    if state != RunState::Ended && (state, Some(outcome)) != (before.state, before.outcome) {
        tx.emit(initiator, DomainEvent::RunOutcomeChanged(id));
    }
    if state == before.state {
        return Ok(None);
    }
    let run = Run {
        state,
        outcome: Some(outcome),
        ended_at,
        ..before
    };
    if state == RunState::Ended {
        work_items::set_state(tx, initiator, run.item, outcome)?;
        let event = Event::RunEnded {
            agent: agents::name(tx, run.agent)?,
            run: id,
            task: run.task_key.clone(),
            conversation: run.conversation,
        };
        tx.publish(
            initiator,
            run.org,
            Scope::Conversation(run.conversation),
            event,
        );
        tx.emit(initiator, DomainEvent::RunEnded(id));
    }
    Ok(Some(run))
}

pub fn mark_reminded(tx: &Tx, id: RunId) -> Result<()> {
    tx.execute("UPDATE runs SET reminded = TRUE WHERE id = ?", &[&id])?;
    Ok(())
}

/// Stores the run's mode and its task.
pub fn set_mode(tx: &Tx, run: &Run) -> Result<()> {
    tx.execute(
        "UPDATE runs SET mode = ?, task = ?, task_key = ? WHERE id = ?",
        &[&run.mode, &run.task, &run.task_key, &run.id],
    )?;
    Ok(())
}

pub fn mark_sandboxed(tx: &Tx, id: RunId) -> Result<()> {
    tx.execute("UPDATE runs SET sandboxed = TRUE WHERE id = ?", &[&id])?;
    Ok(())
}

/// The first reason stays.
pub fn set_end_reason(tx: &Tx, id: RunId, reason: &str) -> Result<()> {
    let sql = "UPDATE runs SET end_reason = ? WHERE id = ? AND end_reason IS NULL";
    tx.execute(sql, &[&reason, &id])?;
    Ok(())
}

pub fn set_resources(tx: &Tx, id: RunId, resources: &Resources) -> Result<()> {
    let peak_memory_bytes = i64::try_from(resources.peak_memory_bytes).ok();
    let cpu_ms = i64::try_from(resources.cpu_ms).ok();
    let sql = "UPDATE runs SET peak_memory_bytes = ?, cpu_ms = ? WHERE id = ?";
    tx.execute(sql, &[&peak_memory_bytes, &cpu_ms, &id])?;
    Ok(())
}

pub fn set_model_in_use(tx: &Tx, id: RunId, used: &ModelInUse) -> Result<()> {
    let sql = "UPDATE runs SET reported_model = ?, reported_effort = ? WHERE id = ?";
    tx.execute(sql, &[&used.model, &used.effort, &id])?;
    Ok(())
}

pub fn set_posted(tx: &Tx, id: RunId, posted: bool) -> Result<()> {
    tx.execute("UPDATE runs SET posted = ? WHERE id = ?", &[&posted, &id])?;
    Ok(())
}

/// Records what the run is doing now, and resets its time without output.
pub fn set_step(tx: &Tx, id: RunId, tool: Option<&str>, text: Option<&str>) -> Result<()> {
    let sql = "UPDATE runs SET step_tool = ?, step_text = ?, last_output_at = ?, quiet_seconds = 0
               WHERE id = ?";
    tx.execute(sql, &[&tool, &text, &tx.now, &id])?;
    Ok(())
}

pub fn add_quiet_seconds(tx: &Tx, id: RunId, seconds: u32) -> Result<()> {
    tx.execute(
        "UPDATE runs SET quiet_seconds = quiet_seconds + ? WHERE id = ?",
        &[&seconds, &id],
    )?;
    Ok(())
}

pub fn find(db: &Db, id: RunId) -> Result<Option<Run>> {
    db.find("WHERE id = ?", &[&id])
}

/// Oldest first.
pub fn list_for_task(db: &Db, task: TaskId, page: &PageRequest<RunId>) -> Result<RecordPage<Run>> {
    let filter = Filter::with_first(task).and("task = ?1");
    page.list(db, filter, Sort::by("id", Order::Asc, |run: &Run| run.id))
}

/// A run is live until it has ended. An agent has at most one live run.
pub fn find_live_for_agent(db: &Db, agent: ActorId) -> Result<Option<Run>> {
    db.find("WHERE agent = ? AND state != 'ended'", &[&agent])
}

pub fn list_live_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Run>> {
    db.all("WHERE worker = ? AND state != 'ended'", &[&worker])
}

pub fn list_live_in_conversation(db: &Db, conversation: ConversationId) -> Result<Vec<Run>> {
    db.all(
        "WHERE conversation = ? AND state != 'ended'",
        &[&conversation],
    )
}

pub fn count_live_on_worker(db: &Db, worker: WorkerId) -> Result<u32> {
    db.value(
        "SELECT count(*) FROM runs WHERE worker = ? AND state != 'ended'",
        &[&worker],
    )
}

pub fn find_live_in_folder(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Run>> {
    db.find(
        "WHERE worker = ? AND folder = ? AND state != 'ended'",
        &[&worker, &folder],
    )
}

#[cfg(test)]
mod tests {
    use RunState::*;
    use RunTransition::*;
    use WorkState::{Canceled, Done, Failed, Queued, WaitingInput};

    use super::*;

    /// Applies the transitions to a new run.
    fn check(transitions: &[RunTransition], expected_state: RunState, expected_outcome: WorkState) {
        let mut state = Working;
        let mut outcome = None;
        for transition in transitions {
            let (next_state, next_outcome) = next_state_and_outcome(state, outcome, *transition);
            state = next_state;
            outcome = Some(next_outcome);
        }
        assert_eq!(
            (state, outcome),
            (expected_state, Some(expected_outcome)),
            "{transitions:?}"
        );
    }

    #[test]
    fn a_run_that_ends_without_an_outcome_queues_its_item_again() {
        check(&[End], Ended, Queued);
    }

    #[test]
    fn a_final_outcome_is_never_replaced() {
        check(&[Conclude(Done), End], Ended, Done);
        check(&[Conclude(Done), Conclude(WaitingInput)], Concluded, Done);
        check(&[Conclude(Done), Stop(Failed)], Stopping, Done);
        check(&[Stop(Canceled), Conclude(Done)], Stopping, Canceled);
    }

    #[test]
    fn only_a_final_outcome_replaces_parking() {
        check(&[Conclude(WaitingInput), Conclude(Done)], Concluded, Done);
        check(
            &[Conclude(WaitingInput), Stop(Canceled)],
            Stopping,
            Canceled,
        );
        check(
            &[Conclude(WaitingInput), Stop(Queued), End],
            Ended,
            WaitingInput,
        );
    }

    #[test]
    fn a_run_never_returns_to_an_earlier_state() {
        check(&[Stop(Queued), Conclude(Done)], Stopping, Done);
        check(&[End, Conclude(Done)], Ended, Queued);
        check(&[End, Stop(Failed)], Ended, Queued);
    }
}
