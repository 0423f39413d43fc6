//! Failover: decides when work moves off an offline or draining worker, and when a person is told
//! that work is stuck there.
//!
//! An offline worker may still be running its agents. Work that has started therefore moves only
//! when a user asks, or after the agent's own `failover_seconds`, and its old run is fenced first.

use std::time::Duration;

use belay_protocol::api::{InboxItemKind, Lifecycle, WorkKind, WorkState, WorkerStatus};
use belay_protocol::ids::{ActorId, OrgId, WorkItemId, WorkerId};
use belay_protocol::time::Time;

use super::{job_failover, placement};
use crate::Result;
use crate::db::agents::{self, Agent};
use crate::db::reads::scheduling;
use crate::db::runs::work_items::WorkItem;
use crate::db::runs::{self, Run};
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::db::workers::Worker;
use crate::db::{inbox, watchdog};
use crate::domain_events::Initiator;
use crate::services::runs::watchdog::format_duration;
use crate::services::{admission, inbox_audience};
use crate::store::{Db, Tx};

/// A worker that reconnects within this time, as after a restart, keeps even its unstarted work.
pub(super) const RECONNECT_GRACE: Duration = Duration::from_secs(5);

const INBOX_KIND: InboxItemKind = InboxItemKind::OfflineWorker;

/// Reconciles the agents and tasks that a change to one worker may affect. With `None`, reconciles
/// those of every offline or draining worker.
pub fn reconcile_org(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    changed_worker: Option<WorkerId>,
) -> Result<()> {
    let offline_before = tx.now - RECONNECT_GRACE;
    for agent in scheduling::list_failover_candidates(tx, org, changed_worker, offline_before)? {
        if tx.is_over_budget() {
            timers::set(tx, Timer::AgentFailover(agent), tx.now)?;
        } else {
            reconcile_agent(tx, initiator, agent)?;
        }
    }
    job_failover::reconcile_jobs(tx, initiator, org, changed_worker)
}

/// Handles an agent that has work on an offline or draining worker: opens an inbox item once the
/// worker has been offline for too long, moves the work that may move, and sets a timer for
/// whatever is not due yet.
pub fn reconcile_agent(tx: &Tx, initiator: Initiator, id: ActorId) -> Result<()> {
    let close_inbox_item = || inbox::upsert_or_close(tx, initiator, INBOX_KIND, id.0, None);
    let agent: Agent = tx.get(id)?;
    if !matches!(agent.lifecycle, Lifecycle::Starting | Lifecycle::Running) {
        return close_inbox_item();
    }
    let worker = match admission::find_agent_worker(tx, &agent)? {
        Some(worker) if worker.status == WorkerStatus::Offline || worker.draining => worker,
        _ => return close_inbox_item(),
    };
    let items = scheduling::list_failover_items(tx, id)?;
    // Two kinds of item are not stuck on the worker: a parked one, and one whose outcome is already
    // decided and whose run only has to exit.
    let ending_item = runs::find_live_for_agent(tx, id)?
        .filter(Run::ends_item)
        .map(|run| run.item);
    let is_stuck =
        |item: &&WorkItem| item.state != WorkState::WaitingInput && Some(item.id) != ending_item;
    let Some(stuck_item) = items.iter().find(is_stuck) else {
        return close_inbox_item();
    };

    let mut inbox_item = None;
    let mut check_times = Vec::new();
    if worker.status == WorkerStatus::Offline {
        let deadline = OfflineDeadline::load(tx, &worker)?;
        if deadline.expires_at <= tx.now {
            inbox_item = Some(stuck_agent_inbox_item(
                tx, &agent, &worker, stuck_item, &deadline,
            )?);
        } else {
            check_times.push(deadline.expires_at);
        }
    }
    inbox::upsert_or_close(tx, initiator, INBOX_KIND, id.0, inbox_item)?;

    check_times.extend(fail_over(tx, &agent, &worker, &items, ending_item)?);
    if let Some(next_check) = check_times.into_iter().min() {
        timers::set(tx, Timer::AgentFailover(id), next_check)?;
    }
    Ok(())
}

/// How long a worker may be offline before a person is told.
pub(super) struct OfflineDeadline {
    pub seconds: u32,
    pub expires_at: Time,
}

impl OfflineDeadline {
    pub fn load(db: &Db, worker: &Worker) -> Result<Self> {
        let seconds = watchdog::get_or_default(db, worker.org)?.offline_seconds;
        Ok(Self {
            seconds,
            expires_at: worker.status_since + Duration::from_secs(seconds.into()),
        })
    }
}

fn stuck_agent_inbox_item(
    tx: &Tx,
    agent: &Agent,
    worker: &Worker,
    item: &WorkItem,
    deadline: &OfflineDeadline,
) -> Result<inbox::InboxItem> {
    let work = match &item.task_key {
        Some(key) if item.kind != WorkKind::Conversation => key,
        _ => "a conversation",
    };
    let summary = format!(
        "The worker {} has been offline for {}, and {} has {work} on it.",
        worker.name,
        format_duration(deadline.seconds),
        agent.name
    );
    Ok(inbox::InboxItem {
        conversation: inbox_audience::for_held_up_agent(
            tx,
            agent.id,
            item.conversation,
            item.task,
        )?,
        agent: Some(agent.id),
        ..inbox::InboxItem::new(tx, agent.org, INBOX_KIND, agent.id.0, &summary)
    })
}

/// Returns team tasks to their team's queue, and moves an agent that is placed by labels or by an
/// elastic team to another worker, each when its time has come. Returns the next time at which something may move.
fn fail_over(
    tx: &Tx,
    agent: &Agent,
    worker: &Worker,
    items: &[WorkItem],
    ending_item: Option<WorkItemId>,
) -> Result<Option<Time>> {
    // When work may move. `None` means never.
    let mut unstarted_moves_at = tx.now;
    let mut started_moves_at = None;
    if worker.status == WorkerStatus::Offline {
        unstarted_moves_at = worker.status_since + RECONNECT_GRACE;
        started_moves_at = agent
            .failover_seconds
            .map(|seconds| worker.status_since + Duration::from_secs(seconds.into()));
    }

    // The agent moves only when all of its items may.
    let mut agent_moves_at = Some(unstarted_moves_at);
    let mut check_times = Vec::new();
    for item in items {
        let task: Option<Task> = match item.task {
            Some(task) if item.kind == WorkKind::Task => Some(tx.get(task)?),
            _ => None,
        };
        let has_started =
            item.state != WorkState::Queued || task.as_ref().is_some_and(|task| task.attempts > 0);
        let item_moves_at = if has_started {
            started_moves_at
        } else {
            Some(unstarted_moves_at)
        };
        let Some(item_moves_at) = item_moves_at else {
            agent_moves_at = None;
            continue;
        };
        agent_moves_at = agent_moves_at.map(|at| at.max(item_moves_at));

        if let Some(task) = task
            && task.team.is_some()
            && Some(item.id) != ending_item
        {
            if item_moves_at <= tx.now {
                tasks::unassign(tx, Initiator::System, task.id)?;
            } else {
                check_times.push(item_moves_at);
            }
        }
    }

    if (!agent.worker_labels.0.is_empty() || agent.team.is_some())
        && let Some(agent_moves_at) = agent_moves_at
    {
        if agent_moves_at <= tx.now {
            move_agent_off(tx, agent, worker)?;
        } else {
            check_times.push(agent_moves_at);
        }
    }
    Ok(check_times.into_iter().min())
}

/// If no other worker fits, the agent stays, and is reconciled again when a worker comes online.
fn move_agent_off(tx: &Tx, agent: &Agent, worker: &Worker) -> Result<()> {
    let Some(target) = placement::choose_other_worker(tx, agent)? else {
        return Ok(());
    };
    // The reactions to the tasks that were just returned may have moved the agent already.
    tx.run_reactions_without_dispatch()?;
    if let Some(agent) = agents::find(tx, agent.id)?
        && agent.worker == Some(worker.id)
    {
        placement::relocate(tx, Initiator::System, &agent, target.id)?;
    }
    Ok(())
}
