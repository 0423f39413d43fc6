//! Placement: chooses a worker for an agent, and moves an agent from one worker to another.

use belay_protocol::api::WorkerStatus;
use belay_protocol::ids::{ActorId, OrgId, WorkerId};
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::{self, Agent, AgentTransition};
use crate::db::reads::scheduling;
use crate::db::runs;
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::admission;
use crate::services::authz::access;
use crate::services::runs::exit;
use crate::store::{Db, Tx};

/// The least loaded worker that `owner` may use, and that has the runtime and all of the labels.
pub fn choose(
    db: &Db,
    org: OrgId,
    owner: ActorId,
    runtime: &str,
    labels: &[String],
    except: Option<WorkerId>,
) -> Result<Option<Worker>> {
    let candidates = scheduling::list_available_workers(db, org, except)?;
    Ok(candidates.into_iter().find(|worker| {
        access::can_place_agents(owner, worker)
            && labels.iter().all(|label| worker.labels.0.contains(label))
            && worker
                .runtimes
                .0
                .iter()
                .any(|offered| offered.name == runtime && offered.problem.is_none())
    }))
}

/// The best worker for an agent, other than the one that it is on.
pub fn choose_other_worker(db: &Db, agent: &Agent) -> Result<Option<Worker>> {
    choose(
        db,
        agent.org,
        agent.owner,
        &agent.runtime,
        &agent.worker_labels.0,
        agent.worker,
    )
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
    agents::apply(tx, initiator, agent.id, AgentTransition::Move(to))
}
