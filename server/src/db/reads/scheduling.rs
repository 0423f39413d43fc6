//! The scheduler's queries across workers, agents, work items and tasks.

use belay_protocol::api::Permission;
use belay_protocol::ids::{ActorId, OrgId, WorkItemId, WorkerId};
use belay_protocol::time::Time;

use crate::Result;
use crate::db::projects::Project;
use crate::db::runs::work_items::{self, WorkItem};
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
/// labels or by a team on a worker that is draining or went offline by `offline_before`.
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
         AND (w.id = ?2 OR ?2 IS NULL OR a.worker_labels != '[]' OR a.team IS NOT NULL)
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

/// The work items that decide an agent's failover, in place of its whole queue: the active item, the
/// first queued one, a parked one, one whose task has started, and those of the tasks that it has
/// claimed from teams.
pub fn list_failover_items(db: &Db, agent: ActorId) -> Result<Vec<WorkItem>> {
    db.all(
        "WHERE id IN (
            SELECT id FROM work_items WHERE agent = ?1 AND state = 'active'
            UNION SELECT (SELECT id FROM work_items WHERE agent = ?1 AND state = 'queued' ORDER BY rank, id)
            UNION SELECT (SELECT id FROM work_items WHERE agent = ?1 AND state = 'waiting_input')
            UNION SELECT (SELECT i.id FROM tasks t INDEXED BY tasks_started
                CROSS JOIN work_items i INDEXED BY work_items_unfinished ON i.conversation = t.conversation
                WHERE t.assignee = ?1 AND t.attempts > 0 AND t.state IN ('open', 'running')
                AND i.agent = ?1 AND i.kind = 'task' AND i.state IN ('queued', 'active', 'waiting_input'))
            UNION SELECT i.id FROM tasks t INDEXED BY tasks_claimed
                CROSS JOIN work_items i INDEXED BY work_items_unfinished ON i.conversation = t.conversation
                WHERE t.assignee = ?1 AND t.team IS NOT NULL AND t.state IN ('open', 'running')
                AND i.agent = ?1 AND i.kind = 'task' AND i.state IN ('queued', 'active', 'waiting_input')
         ) ORDER BY state != 'active', rank, id",
        &[&agent],
    )
}

/// Queued items that between them need every capability that an agent's queue needs: the first of
/// each project, those with no task, and those whose task has a checkout of its own.
pub fn list_queue_samples(db: &Db, agent: ActorId) -> Result<Vec<WorkItem>> {
    let mut samples = db.all(
        "WHERE id IN (
            SELECT id FROM work_items INDEXED BY work_items_without_task
            WHERE agent = ?1 AND task IS NULL AND state IN ('queued', 'waiting_input')
            UNION SELECT i.id FROM tasks t INDEXED BY tasks_with_own_checkout
            CROSS JOIN work_items i INDEXED BY work_items_unfinished ON i.conversation = t.conversation
            WHERE (t.from_branch IS NOT NULL OR t.reverts IS NOT NULL)
            AND t.state NOT IN ('verified', 'canceled')
            AND i.agent = ?1 AND i.state IN ('queued', 'active', 'waiting_input')
         ) AND +state = 'queued'",
        &[&agent],
    )?;
    for project in work_items::list_queued_projects(db, agent)? {
        samples.extend(db.find::<WorkItem>(
            "WHERE agent = ? AND project = ? AND state = 'queued' ORDER BY rank, id",
            &[&agent, &project],
        )?);
    }
    Ok(samples)
}

/// The active work items in a project's threads whose agents are not members of the project.
pub fn list_active_items_of_non_members(db: &Db, project: &Project) -> Result<Vec<WorkItemId>> {
    db.values(
        "SELECT r.item FROM runs r CROSS JOIN conversations c ON c.id = r.conversation
         WHERE r.org = ?1 AND r.state != 'ended' AND c.project = ?2
         AND NOT EXISTS (SELECT 1 FROM project_members WHERE project = ?2 AND actor = r.agent)",
        &[&project.org, &project.id],
    )
}
