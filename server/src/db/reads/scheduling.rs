//! The scheduler's queries across workers, agents, work items and team queues.

use belay_protocol::api::Permission;
use belay_protocol::ids::{ActorId, OrgId, TaskId, WorkerId};
use belay_protocol::time::Time;

use super::visibility;
use crate::Result;
use crate::db::workers::Worker;
use crate::store::Db;

/// The workers that can take a new agent, those with the fewest agents per slot first.
pub fn list_available_workers(
    db: &Db,
    org: OrgId,
    except: Option<WorkerId>,
) -> Result<Vec<Worker>> {
    db.all(
        "WHERE org = ? AND status = 'online' AND NOT draining AND slots > 0 AND id IS NOT ?
         ORDER BY (SELECT count(*) FROM agents WHERE worker = workers.id) * 1.0 / slots, name",
        &[&org, &except],
    )
}

/// The agents with active or queued work that failover has to reconcile.
///
/// With no `changed_worker`, these are the agents of all offline or draining workers. Otherwise
/// they are that worker's agents, and the agents that could move to it: those that are placed by
/// labels on a worker that is draining or went offline by `offline_before`.
///
/// After a server restart this runs once for every worker. So it starts from the workers, and skips
/// those that went offline only a moment ago, whose agents have timers.
pub fn list_failover_candidates(
    db: &Db,
    org: OrgId,
    changed_worker: Option<WorkerId>,
    offline_before: Time,
) -> Result<Vec<ActorId>> {
    db.values(
        "SELECT a.id FROM workers w CROSS JOIN agents a ON a.worker = w.id WHERE w.org = ?1
         AND (w.id = ?2 OR w.draining
            OR (w.status = 'offline' AND (?2 IS NULL OR w.status_since <= ?3)))
         AND (w.id = ?2 OR ?2 IS NULL OR a.worker_labels != '[]')
         AND (EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'active')
            OR EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'queued'))",
        &[&org, &changed_worker, &offline_before],
    )
}

/// Whether a started agent of a worker has queued work, and runs with `auto` under `cap`.
pub fn has_queued_auto_work(db: &Db, worker: WorkerId, cap: Permission) -> Result<bool> {
    if cap < Permission::Auto {
        return Ok(false);
    }
    db.value(
        "SELECT EXISTS (SELECT 1 FROM agents a WHERE a.worker = ?1
            AND (a.permission = 'auto' OR (a.permission = 'all' AND ?2 = 'auto'))
            AND a.lifecycle IN ('starting', 'running')
            AND EXISTS (SELECT 1 FROM work_items WHERE agent = a.id AND state = 'queued'))",
        &[&worker, &cap],
    )
}

/// The most urgent task in the queues of an agent's teams that it can see and does not review,
/// after the first `skip` of them.
pub fn find_next_team_task(db: &Db, agent: ActorId, skip: u32) -> Result<Option<TaskId>> {
    let sql = format!(
        "SELECT q.task FROM team_agents m
         JOIN team_queue q ON q.team = m.team JOIN tasks t ON t.id = q.task
         WHERE m.agent = ?1 AND t.reviewer IS NOT ?1 AND {}
         ORDER BY q.rank, q.task LIMIT 1 OFFSET ?2",
        visibility::project_visible("t.project")
    );
    db.maybe_value(&sql, &[&agent, &skip])
}
