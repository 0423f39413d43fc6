//! Agents and their lifecycle. [`apply`] is the only writer of the lifecycle.

pub mod agent_config;

use belay_protocol::api::{Effort, Lifecycle, Order, Permission};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, TeamId, WorkerId};
use belay_protocol::time::Time;

use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Json, Scope, Tx, record};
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
        effort: Option<Effort>,
        permission: Permission,
        lifecycle: Lifecycle,
        /// Increases with each lifecycle change, so that a worker's ack of an older command can be
        /// recognized.
        generation: i64,
        /// Why the agent failed, while its lifecycle is `failed`.
        failure: Option<String>,
        created_at: Time,
        /// The name of the role that the agent was created from.
        made_from: Option<String>,
        /// The elastic team that made the agent. The team may have been deleted since.
        team: Option<TeamId>,
        /// The version of that team's settings that the agent has.
        team_version: i64,
        instructions: String,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentTransition {
    Start,
    /// The worker has confirmed that the runtime starts.
    Started,
    Stop,
    Stopped,
    Fail(String),
    /// The agent starts again on this worker.
    Move(WorkerId),
    Archive,
}

/// The lifecycle table. Returns `None` for an illegal transition. Repeating a request is harmless.
fn next_lifecycle(from: Lifecycle, transition: &AgentTransition) -> Option<Lifecycle> {
    use Lifecycle::*;
    Some(match (from, transition) {
        (Stopped | Failed | Stopping | Starting, AgentTransition::Start) => Starting,
        (Stopped | Failed | Stopping | Starting | Running, AgentTransition::Move(_)) => Starting,
        (Running, AgentTransition::Start) | (Starting, AgentTransition::Started) => Running,
        (Starting | Running | Stopping, AgentTransition::Stop) => Stopping,
        (Stopped | Failed, AgentTransition::Stop)
        | (Stopping, AgentTransition::Stopped | AgentTransition::Fail(_)) => Stopped,
        (Starting | Running, AgentTransition::Fail(_)) => Failed,
        (Stopped | Failed | Archived, AgentTransition::Archive) => Archived,
        _ => return None,
    })
}

impl Agent {
    /// The lifecycle after a transition, or `None` if the transition is illegal.
    pub fn after(&self, transition: &AgentTransition) -> Option<Lifecycle> {
        next_lifecycle(self.lifecycle, transition)
    }

    /// Whether a transition is legal and would change the lifecycle.
    pub fn can(&self, transition: &AgentTransition) -> bool {
        self.after(transition)
            .is_some_and(|to| to != self.lifecycle)
    }
}

/// Which of an organization's agents to list. Deleted agents are never listed.
pub struct AgentQuery {
    pub org: OrgId,
    pub worker: Option<WorkerId>,
    pub include_archived: bool,
}

pub fn create(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    tx.insert(agent)?;
    tx.publish(
        initiator,
        agent.org,
        Scope::Org,
        Event::AgentCreated {
            agent: agent.name.clone(),
        },
    );
    Ok(())
}

pub fn find(db: &Db, actor: ActorId) -> Result<Option<Agent>> {
    db.find("WHERE id = ?", &[&actor])
}

/// The newest agent with this name. Any older one has been deleted.
pub fn by_name(db: &Db, org: OrgId, name: &str) -> Result<Option<Agent>> {
    db.find(
        "WHERE org = ? AND name = ? ORDER BY created_at DESC",
        &[&org, &name],
    )
}

pub fn list(db: &Db, query: &AgentQuery, page: &PageRequest<String>) -> Result<RecordPage<Agent>> {
    let mut filter = Filter::with_first(query.org)
        .and("org = ?1 AND (SELECT status FROM actors WHERE actors.id = agents.id) != 'removed'")
        .and_if("worker = ?v", query.worker);
    if !query.include_archived {
        filter = filter.and_with("lifecycle != ?v", Lifecycle::Archived);
    }
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |agent: &Agent| agent.name.clone()),
    )
}

pub fn list_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all("WHERE worker = ?", &[&worker])
}

/// The agents whose start or stop the worker has not confirmed yet.
pub fn list_unconfirmed_on_worker(db: &Db, worker: WorkerId) -> Result<Vec<Agent>> {
    db.all(
        "WHERE worker = ? AND lifecycle IN ('starting', 'stopping')",
        &[&worker],
    )
}

/// Adds to the time that the agent has spent starting or stopping, and returns the total. The first
/// interval is not counted, because it may have begun earlier.
pub fn add_unconfirmed_seconds(tx: &Tx, id: ActorId, seconds: u32) -> Result<u32> {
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
pub fn update(tx: &Tx, initiator: Initiator, agent: &Agent) -> Result<()> {
    tx.execute(
        "UPDATE agents SET owner = ?, worker = ?, runtime = ?, model = ?, effort = ?, instructions = ?,
         permission = ?, shared = ?, shared_with = ?, worker_labels = ?, failover_seconds = ?,
         made_from = ?, team_version = ?
         WHERE id = ?",
        &[
            &agent.owner,
            &agent.worker,
            &agent.runtime,
            &agent.model,
            &agent.effort,
            &agent.instructions,
            &agent.permission,
            &agent.shared,
            &agent.shared_with,
            &agent.worker_labels,
            &agent.failover_seconds,
            &agent.made_from,
            &agent.team_version,
            &agent.id,
        ],
    )?;
    tx.publish(
        initiator,
        agent.org,
        Scope::Org,
        Event::AgentUpdated {
            agent: agent.name.clone(),
        },
    );
    Ok(())
}

/// Applies a lifecycle transition. An archived agent loses its worker.
pub fn apply(
    tx: &Tx,
    initiator: Initiator,
    id: ActorId,
    transition: AgentTransition,
) -> Result<()> {
    let agent: Agent = tx.get(id)?;
    let from = agent.lifecycle;
    let Some(to) = agent.after(&transition) else {
        let name = &agent.name;
        return Err(match transition {
            AgentTransition::Archive => Error::new(
                Code::MustStopFirst,
                format!("{name} is {from}. Stop it first."),
            ),
            _ => Error::new(
                Code::IllegalTransition,
                format!("{name} is {from}, so that cannot be done."),
            ),
        });
    };
    let worker = match transition {
        AgentTransition::Move(worker) => Some(worker),
        _ if to == from => return Ok(()),
        _ if to == Lifecycle::Archived => None,
        _ => agent.worker,
    };
    let failure = match transition {
        AgentTransition::Fail(reason) if to == Lifecycle::Failed => Some(reason),
        _ => None,
    };
    tx.execute(
        "UPDATE agents SET lifecycle = ?, failure = ?, worker = ?, generation = generation + 1,
         starting_seconds = NULL WHERE id = ?",
        &[&to, &failure, &worker, &id],
    )?;
    tx.publish(
        initiator,
        agent.org,
        Scope::Org,
        Event::AgentLifecycleChanged {
            agent: agent.name,
            from,
            to,
        },
    );
    tx.emit(
        initiator,
        DomainEvent::AgentLifecycleChanged {
            agent: agent.id,
            to,
        },
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use Lifecycle::*;

    use super::*;

    /// `legal` lists every lifecycle in which the transition is allowed, with its result.
    fn check(transition: AgentTransition, legal: &[(Lifecycle, Lifecycle)]) {
        for from in [Stopped, Starting, Running, Stopping, Failed, Archived] {
            let expected = legal
                .iter()
                .find(|(start, _)| *start == from)
                .map(|(_, to)| *to);
            assert_eq!(
                next_lifecycle(from, &transition),
                expected,
                "{transition:?} when {from}"
            );
        }
    }

    #[test]
    fn an_agent_runs_only_after_its_worker_confirms_the_start() {
        let restarts = [Stopped, Starting, Stopping, Failed].map(|from| (from, Starting));
        check(
            AgentTransition::Start,
            &[&restarts[..], &[(Running, Running)]].concat(),
        );
        check(
            AgentTransition::Move(WorkerId::new()),
            &[&restarts[..], &[(Running, Starting)]].concat(),
        );
        check(AgentTransition::Started, &[(Starting, Running)]);
    }

    #[test]
    fn a_live_agent_stops_only_after_its_worker_confirms_the_stop() {
        check(
            AgentTransition::Stop,
            &[
                (Starting, Stopping),
                (Running, Stopping),
                (Stopping, Stopping),
                (Stopped, Stopped),
                (Failed, Stopped),
            ],
        );
        check(AgentTransition::Stopped, &[(Stopping, Stopped)]);
    }

    #[test]
    fn a_failure_while_stopping_counts_as_a_stop() {
        check(
            AgentTransition::Fail("crash".to_owned()),
            &[(Starting, Failed), (Running, Failed), (Stopping, Stopped)],
        );
    }

    #[test]
    fn an_agent_must_stop_before_it_is_archived() {
        check(
            AgentTransition::Archive,
            &[
                (Stopped, Archived),
                (Failed, Archived),
                (Archived, Archived),
            ],
        );
    }
}
