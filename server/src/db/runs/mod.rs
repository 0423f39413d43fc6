//! Runs: one launch of a CLI for one work item. [`apply`] is the only writer of their state.
//!
//! What becomes of the item is often known before the CLI has exited. It is kept as the run's fate until then.

pub mod inputs;
pub mod sessions;
pub mod waits;
pub mod work_items;

use belay_protocol::api::WorkState;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, OrgId, RunId, TaskId, WorkItemId, WorkerId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;

use self::work_items::Item;
use crate::Result;
use crate::db::agents;
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx, record};

string_enum! {
    RunState {
        Working = "working",
        /// Its fate is known, and its CLI may finish the turn.
        Concluded = "concluded",
        /// It is fenced: its token is dead, and its CLI is being stopped.
        Stopping = "stopping",
        Ended = "ended",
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
        conversation: ConversationId,
        task: Option<TaskId>,
        task_key: Option<String>,
        folder: String,
        state: RunState,
        fate: Option<WorkState>,
        /// It has had its one reminder to call a tool that ends the work.
        reminded: bool,
        /// It has posted in its conversation during this turn.
        posted: bool,
        step_tool: Option<String>,
        step_text: Option<String>,
        last_output_at: Option<Time>,
        /// For how long it has printed nothing, by the watchdog's count.
        quiet_seconds: u32,
        started_at: Time,
        ended_at: Option<Time>,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Conclude(WorkState),
    Stop(WorkState),
    /// Without a fate by now, the item is queued again.
    End,
}

impl Run {
    pub fn holds_token(&self) -> bool {
        matches!(self.state, RunState::Working | RunState::Concluded)
    }

    /// Whether its item will be over once it ends.
    pub fn ends_item(&self) -> bool {
        self.fate.is_some_and(work_items::is_final)
    }

    fn after(&self, change: Change) -> (RunState, WorkState) {
        use {Change::*, RunState::*};
        let (state, wanted) = match (self.state, change) {
            (_, End) | (Ended, _) => (Ended, WorkState::Queued),
            (Stopping, Conclude(fate)) | (_, Stop(fate)) => (Stopping, fate),
            (Working | Concluded, Conclude(fate)) => (Concluded, fate),
        };
        // A later error undoes no outcome, but an outcome does replace a pause.
        let fate = match self.fate {
            Some(fate) if work_items::is_final(fate) || !work_items::is_final(wanted) => fate,
            _ => wanted,
        };
        (state, fate)
    }
}

pub fn start(tx: &Tx, initiator: Initiator, item: &Item, worker: WorkerId, runtime: &str) -> Result<Run> {
    let run = Run {
        id: RunId::random(),
        org: item.org,
        agent: item.agent,
        item: item.id,
        worker,
        runtime: runtime.to_owned(),
        conversation: item.conversation,
        task: item.task,
        task_key: item.task_key.clone(),
        folder: item.folder.clone(),
        state: RunState::Working,
        fate: None,
        reminded: false,
        posted: false,
        step_tool: None,
        step_text: None,
        last_output_at: None,
        quiet_seconds: 0,
        started_at: tx.now,
        ended_at: None,
    };
    tx.insert(&run)?;
    work_items::move_to(tx, initiator, item.id, WorkState::Active)?;
    let (agent, task, conversation) = (agents::name(tx, run.agent)?, run.task_key.clone(), run.conversation);
    tx.publish(
        initiator,
        run.org,
        Scope::Conversation(conversation),
        Event::RunStarted { agent, run: run.id, task, conversation },
    );
    tx.emit(initiator, DomainEvent::RunStarted(run.id));
    Ok(run)
}

/// Returns the run if its state changed. Ending a run gives its item its fate.
pub fn apply(tx: &Tx, initiator: Initiator, id: RunId, change: Change) -> Result<Option<Run>> {
    let before: Run = tx.get(id)?;
    let (state, fate) = before.after(change);
    let ended_at = before.ended_at.or((state == RunState::Ended).then_some(tx.now));
    tx.execute("UPDATE runs SET state = ?, fate = ?, ended_at = ? WHERE id = ?", &[&state, &fate, &ended_at, &id])?;
    if state == before.state {
        return Ok(None);
    }
    let run = Run { state, fate: Some(fate), ended_at, ..before };
    if state == RunState::Ended {
        work_items::move_to(tx, initiator, run.item, fate)?;
        let (agent, task, conversation) = (agents::name(tx, run.agent)?, run.task_key.clone(), run.conversation);
        tx.publish(
            initiator,
            run.org,
            Scope::Conversation(conversation),
            Event::RunEnded { agent, run: id, task, conversation },
        );
        tx.emit(initiator, DomainEvent::RunEnded(id));
    }
    Ok(Some(run))
}

pub fn mark_reminded(tx: &Tx, id: RunId) -> Result<()> {
    tx.execute("UPDATE runs SET reminded = TRUE WHERE id = ?", &[&id]).map(drop)
}

pub fn set_posted(tx: &Tx, id: RunId, posted: bool) -> Result<()> {
    tx.execute("UPDATE runs SET posted = ? WHERE id = ?", &[&posted, &id]).map(drop)
}

pub fn set_step(tx: &Tx, id: RunId, tool: Option<&str>, text: Option<&str>) -> Result<()> {
    let sql = "UPDATE runs SET step_tool = ?, step_text = ?, last_output_at = ?, quiet_seconds = 0 WHERE id = ?";
    tx.execute(sql, &[&tool, &text, &tx.now, &id]).map(drop)
}

pub fn count_quiet(tx: &Tx, id: RunId, seconds: u32) -> Result<()> {
    tx.execute("UPDATE runs SET quiet_seconds = quiet_seconds + ? WHERE id = ?", &[&seconds, &id]).map(drop)
}

pub fn find(db: &Db, id: RunId) -> Result<Option<Run>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn live_of(db: &Db, agent: ActorId) -> Result<Option<Run>> {
    db.find("WHERE agent = ? AND state != 'ended'", &[&agent])
}

pub fn live_on(db: &Db, worker: WorkerId) -> Result<Vec<Run>> {
    db.all("WHERE worker = ? AND state != 'ended'", &[&worker])
}

pub fn live_in(db: &Db, conversation: ConversationId) -> Result<Vec<Run>> {
    db.all("WHERE conversation = ? AND state != 'ended'", &[&conversation])
}

pub fn count_live_on(db: &Db, worker: WorkerId) -> Result<u32> {
    db.value("SELECT count(*) FROM runs WHERE worker = ? AND state != 'ended'", &[&worker])
}

pub fn in_folder(db: &Db, worker: WorkerId, folder: &str) -> Result<Option<Run>> {
    db.find("WHERE worker = ? AND folder = ? AND state != 'ended'", &[&worker, &folder])
}
