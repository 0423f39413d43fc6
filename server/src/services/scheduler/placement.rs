//! Which worker an agent runs on, and what becomes of its work when that worker is away.
//!
//! Silence is not death. Work that has begun moves only on a person's word, or after the grace period that its
//! agent has opted into, and its old run is fenced first.

use std::time::Duration;

use belay_protocol::api::{Lifecycle, WorkKind, WorkState, WorkerStatus};
use belay_protocol::ids::{ActorId, OrgId, WorkerId};
use belay_protocol::time::Time;
use belay_protocol::worker::StopAgent;
use belay_protocol::worker::command::Action;

use crate::Result;
use crate::db::agents::{self, Agent, Change};
use crate::db::runs;
use crate::db::runs::work_items::Item;
use crate::db::tasks::{self, Task};
use crate::db::workers::{Worker, command_log};
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::runs::exit;
use crate::store::{Db, Tx};

/// A worker that is back within this time, as after a restart, keeps even the work that has not begun.
pub const BLINK: Duration = Duration::from_secs(5);

/// The least crowded worker that could run such an agent now.
pub fn choose(
    db: &Db,
    (org, owner): (OrgId, ActorId),
    runtime: &str,
    labels: &[String],
    except: Option<WorkerId>,
) -> Result<Option<Worker>> {
    let candidates: Vec<Worker> = db.all(
        "WHERE org = ? AND status = 'online' AND NOT draining AND slots > 0 AND id IS NOT ?
         ORDER BY (SELECT count(*) FROM agents WHERE worker = workers.id) * 1.0 / slots, name",
        &[&org, &except],
    )?;
    Ok(candidates.into_iter().find(|worker| {
        access::places_on(owner, worker)
            && labels.iter().all(|label| worker.labels.0.contains(label))
            && worker.runtimes.0.iter().any(|offered| offered.name == runtime && offered.problem.is_none())
    }))
}

pub fn elsewhere(db: &Db, agent: &Agent) -> Result<Option<Worker>> {
    choose(db, (agent.org, agent.owner), &agent.runtime, &agent.worker_labels.0, agent.worker)
}

/// Moves an agent and starts it. Its run is ended here and now, and its old worker stops it when it can.
pub fn relocate(tx: &Tx, initiator: Initiator, agent: &Agent, to: WorkerId) -> Result<()> {
    runs::live_of(tx, agent.id)?.map_or(Ok(()), |run| exit::fence(tx, initiator, run.id))?;
    if let Some(old) = agent.worker.map(|old| tx.get::<Worker>(old)).transpose()?
        && old.status != WorkerStatus::Revoked
    {
        // Its receipt names a generation that is over, and so changes nothing.
        let stop = StopAgent { generation: agent.generation.cast_unsigned() };
        command_log::append(tx, old.id, agent.id.0, None, Action::StopAgent(stop))?;
    }
    agents::apply(tx, initiator, agent.id, Change::Move(to))
}

/// Moves what may move off a worker that is offline or draining. Returns when to look again.
pub fn fail_over(tx: &Tx, agent: &Agent, worker: &Worker, items: &[Item]) -> Result<Option<Time>> {
    if !matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running) {
        return Ok(None);
    }
    let offline = worker.status == WorkerStatus::Offline;
    let unbegun_at = if offline { worker.status_since + BLINK } else { tx.now };
    let grace = agent.failover_seconds.filter(|_| offline);
    let begun_at = grace.map(|seconds| worker.status_since + Duration::from_secs(seconds.into()));

    let (mut agent_at, mut dues) = (Some(unbegun_at), Vec::new());
    let run = runs::live_of(tx, agent.id)?;
    for item in items {
        let task = item.task.map(|task| tx.get::<Task>(task)).transpose()?.filter(|_| item.kind == WorkKind::Task);
        let begun = item.state != WorkState::Queued || task.as_ref().is_some_and(|task| task.attempts > 0);
        let due = if begun { begun_at } else { Some(unbegun_at) };
        let over = run.as_ref().is_some_and(|run| run.item == item.id && run.ends_item());
        match task.filter(|task| task.team.is_some() && !over) {
            Some(task) if due.is_some_and(|due| due <= tx.now) => tasks::hand_back(tx, Initiator::System, task.id)?,
            Some(_) => dues.extend(due),
            None => {}
        }
        agent_at = agent_at.zip(due).map(|(agent_at, due)| agent_at.max(due));
    }
    match agent_at.filter(|_| !agent.worker_labels.0.is_empty()) {
        // With nowhere to go it stays, and is looked at again when a worker comes.
        Some(due) if due <= tx.now => {
            if let Some(to) = elsewhere(tx, agent)? {
                tx.run_reactions_without_dispatch()?;
                if let Some(agent) = agents::find(tx, agent.id)?.filter(|now| now.worker == Some(worker.id)) {
                    relocate(tx, Initiator::System, &agent, to.id)?;
                }
            }
        }
        due => dues.extend(due),
    }
    Ok(dues.into_iter().min())
}
