//! Agents, their queues of work items, their runs, and the messages that they are owed.

pub mod agent_config;

use belay_protocol::api::{Lifecycle, Permission};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, WorkerId};
use belay_protocol::time::Time;

use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Agent in "agents" {
        id: ActorId,
        org: OrgId,
        name: String,
        owner: ActorId,
        shared: bool,
        shared_with: Json<Vec<ActorId>>,
        worker: Option<WorkerId>,
        worker_labels: Json<Vec<String>>,
        failover_seconds: Option<u32>,
        runtime: String,
        model: Option<String>,
        permission: Permission,
        lifecycle: Lifecycle,
        /// Counts its changes of lifecycle, so that the receipt of an older command is known for one.
        generation: i64,
        failure: Option<String>,
        created_at: Time,
        /// The name of its role.
        made_from: Option<String>,
        instructions: String,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Start,
    /// The worker's receipt that the runtime really starts.
    Started,
    Stop,
    Stopped,
    Fail(String),
    /// It starts anew on this worker.
    Move(WorkerId),
    Archive,
}

impl Agent {
    /// The lifecycle after a change, if there is such a move. Asking twice is harmless.
    pub fn after(&self, change: &Change) -> Option<Lifecycle> {
        use Lifecycle::*;
        Some(match (self.lifecycle, change) {
            (Stopped | Failed | Stopping | Starting, Change::Start) => Starting,
            (Stopped | Failed | Stopping | Starting | Running, Change::Move(_)) => Starting,
            (Running, Change::Start) | (Starting, Change::Started) => Running,
            (Starting | Running | Stopping, Change::Stop) => Stopping,
            (Stopped | Failed, Change::Stop) | (Stopping, Change::Stopped | Change::Fail(_)) => Stopped,
            (Starting | Running, Change::Fail(_)) => Failed,
            (Stopped | Failed | Archived, Change::Archive) => Archived,
            _ => return None,
        })
    }

    /// Whether a change would move it.
    pub fn can(&self, change: &Change) -> bool {
        self.after(change).is_some_and(|to| to != self.lifecycle)
    }
}

pub fn create(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    tx.insert(agent)?;
    tx.publish(initiator, agent.org, Scope::Org, Event::AgentCreated { agent: agent.name.clone() });
    Ok(())
}

pub fn find(db: &Db, actor: ActorId) -> Result<Option<Agent>> {
    db.find("WHERE id = ?", &[&actor])
}

/// The newest agent of that name, which is the only one that is not deleted.
pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Agent>> {
    db.find("WHERE org = ? AND name = ? ORDER BY created_at DESC", &[&org, &name])
}

pub fn on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all("WHERE worker = ?", &[&worker])
}

pub fn starting_on(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all("WHERE worker = ? AND lifecycle = 'starting'", &[&worker])
}

/// Adds to the time that its start has taken, and returns the sum. The first span may have begun before the start
/// did, so it does not count.
pub fn count_starting(tx: &Tx, id: ActorId, seconds: u32) -> Result<u32> {
    tx.execute(
        "UPDATE agents SET starting_seconds = coalesce(starting_seconds + ?, 0) WHERE id = ?",
        &[&seconds, &id],
    )?;
    tx.value("SELECT starting_seconds FROM agents WHERE id = ?", &[&id])
}

pub(super) fn name(db: &Db, agent: ActorId) -> Result<String> {
    db.value("SELECT name FROM agents WHERE id = ?", &[&agent])
}

/// Stores the fields that can be edited.
pub fn edit(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    tx.execute(
        "UPDATE agents SET owner = ?, worker = ?, runtime = ?, model = ?, instructions = ?, permission = ?, shared = ?,
         shared_with = ?, worker_labels = ?, failover_seconds = ? WHERE id = ?",
        &[
            &agent.owner,
            &agent.worker,
            &agent.runtime,
            &agent.model,
            &agent.instructions,
            &agent.permission,
            &agent.shared,
            &agent.shared_with,
            &agent.worker_labels,
            &agent.failover_seconds,
            &agent.id,
        ],
    )?;
    tx.publish(initiator, agent.org, Scope::Org, Event::AgentUpdated { agent: agent.name.clone() });
    Ok(())
}

/// The only writer of an agent's lifecycle.
pub fn apply(tx: &Tx, initiator: Initiator, id: ActorId, change: Change) -> Result<()> {
    let agent: Agent = tx.get(id)?;
    let (name, from) = (&agent.name, agent.lifecycle);
    let to = agent.after(&change).ok_or_else(|| match change {
        Change::Archive => Error::new(Code::MustStopFirst, format!("{name} is {from}. Stop it first.")),
        _ => Error::new(Code::IllegalTransition, format!("{name} is {from}, so that cannot be done.")),
    })?;
    let worker = match change {
        Change::Move(worker) => Some(worker),
        _ if to == from => return Ok(()),
        _ => agent.worker.filter(|_| to != Lifecycle::Archived),
    };
    let failure = match change {
        Change::Fail(reason) if to == Lifecycle::Failed => Some(reason),
        _ => None,
    };
    tx.execute(
        "UPDATE agents SET lifecycle = ?, failure = ?, worker = ?, generation = generation + 1,
         starting_seconds = NULL WHERE id = ?",
        &[&to, &failure, &worker, &id],
    )?;
    tx.publish(initiator, agent.org, Scope::Org, Event::AgentLifecycleChanged { agent: agent.name, from, to });
    tx.emit(initiator, DomainEvent::AgentLifecycleChanged { agent: agent.id, to });
    Ok(())
}
