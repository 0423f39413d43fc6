//! Placement: chooses a worker for an agent, and moves an agent from one worker to another.

use belay_protocol::api::{Permission, Runtime, WorkerStatus};
use belay_protocol::capabilities::Capability;
use belay_protocol::ids::{ActorId, OrgId, WorkerId};
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use super::job_failover;
use crate::Result;
use crate::db::agents::{self, Agent, AgentTransition};
use crate::db::reads::scheduling;
use crate::db::runs::{self, work_items};
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::runs::exit;
use crate::services::{admission, sandbox};
use crate::store::{Db, Tx};

/// What an agent needs of a worker.
pub struct Needs<'a> {
    pub runtime: &'a str,
    pub labels: &'a [String],
    pub permission: Permission,
    /// It has work that must be sandboxed, whatever its permission.
    pub has_sandboxed_work: bool,
}

impl<'a> Needs<'a> {
    pub fn of(db: &Db, agent: &'a Agent) -> Result<Self> {
        let mut has_sandboxed_work = false;
        for item in work_items::list_unfinished_for_agent(db, agent.id)? {
            has_sandboxed_work = has_sandboxed_work || sandbox::item_requires(db, &item)?;
        }
        Ok(Self {
            runtime: &agent.runtime,
            labels: &agent.worker_labels.0,
            permission: agent.permission,
            has_sandboxed_work,
        })
    }

    pub fn includes_sandbox(&self) -> bool {
        self.permission == Permission::Auto || self.has_sandboxed_work
    }

    fn are_met_by(&self, worker: &Worker) -> bool {
        let needs_sandbox =
            self.includes_sandbox() || sandbox::permission_requires(self.permission, worker);
        let is_ready =
            |runtime: &Runtime| runtime.name == self.runtime && runtime.problem.is_none();
        let has_label = |label: &String| worker.labels.0.contains(label);
        (!needs_sandbox || worker.has(Capability::Sandbox))
            && self.labels.iter().all(has_label)
            && worker.runtimes.0.iter().any(is_ready)
    }
}

/// The least loaded worker that `owner` may use, and that meets the needs.
pub fn choose(
    db: &Db,
    org: OrgId,
    owner: ActorId,
    needs: &Needs,
    except: Option<WorkerId>,
) -> Result<Option<Worker>> {
    let candidates = scheduling::list_available_workers(db, org, except)?;
    Ok(candidates
        .into_iter()
        .find(|worker| access::can_place_agents(owner, worker) && needs.are_met_by(worker)))
}

/// The best worker for an agent, other than the one that it is on.
pub fn choose_other_worker(db: &Db, agent: &Agent) -> Result<Option<Worker>> {
    let needs = Needs::of(db, agent)?;
    choose(db, agent.org, agent.owner, &needs, agent.worker)
}

/// Moves an agent to another worker and starts it there. Its run is fenced immediately, and the old
/// worker stops the agent as soon as it can.
pub fn relocate(tx: &Tx, initiator: Initiator, agent: &Agent, to: WorkerId) -> Result<()> {
    if let Some(run) = runs::find_live_for_agent(tx, agent.id)? {
        exit::fence(tx, initiator, run.id)?;
    }
    if let Some(old_worker) = admission::find_agent_worker(tx, agent)?
        && old_worker.status != WorkerStatus::Revoked
    {
        // The ack will name an old generation, so it will not change the agent.
        let stop = StopAgent {
            generation: agent.generation.cast_unsigned(),
        };
        command_log::append(tx, old_worker.id, agent.id.0, None, Action::StopAgent(stop))?;
        tx.request_dispatch(old_worker.id);
    }
    agents::apply(tx, initiator, agent.id, AgentTransition::Move(to))?;
    if let Some(old_worker) = admission::find_agent_worker(tx, agent)?
        && old_worker.status == WorkerStatus::Offline
    {
        job_failover::reconcile_jobs(tx, initiator, agent.org, Some(old_worker.id))?;
    }
    Ok(())
}
